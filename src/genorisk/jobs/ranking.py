"""`validate` with several scores: one cohort for them all, and their ranking."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from genorisk.cohort import Cohort
from genorisk.errors import InputError, examples
from genorisk.formats.genotypes.genotype_files import files_of
from genorisk.formats.model import model_file
from genorisk.formats.model.training_record import read_record
from genorisk.formats.text import rounded, write_table
from genorisk.inputs.external import OWN_PEOPLE_REMEDY, load_external
from genorisk.inputs.many_scores import Shelf
from genorisk.inputs.training_people import find_training_people
from genorisk.jobs.job import watch
from genorisk.jobs.result import Result
from genorisk.ledger import Ledger
from genorisk.model import RiskModel
from genorisk.options.external import ValidateOptions
from genorisk.report.ranking_wording import ranking_verdict
from genorisk.studies.validation.overlap import TrainingPeople
from genorisk.studies.validation.ranking import Entrant, Ranking, enter, rank
from genorisk.transfer.training_frequencies import refuse_own_people

if TYPE_CHECKING:
    from genorisk.report.document import Document

Batch = dict[str, RiskModel]


class RankingResult(Result):
    """`table`, `pairs`, `predictions` and `metrics` are what `ranking.tsv` and the files of those names hold."""

    def __init__(self, study: Ranking, inputs: list[str], out: Path | None) -> None:
        self.study, self.out, self._inputs, self.account = study, out, inputs, study.external.account
        self.table, self.pairs, self.predictions = study.table(), study.pairs, study.people_table()
        self.metrics = study.as_json()

    def verdict(self) -> list[str]:
        return ranking_verdict(self.study)

    def document(self) -> "Document":
        from genorisk.report.ranking import ranking_report

        return ranking_report(self.study, self.verdict(), self._inputs)

    def write(self, folder: Path, with_report: bool) -> None:
        for name, table in {"ranking": self.table, "pairs": self.pairs, "predictions": self.predictions}.items():
            write_table(rounded(table), folder / f"{name}.tsv")
        self.write_summaries(folder, with_report)


def rank_scores(
    shelf: Shelf, first: Batch, later: Iterator[Batch], paths: Sequence[Path], options: ValidateOptions
) -> Ranking:
    """`first` and `later` are the shelf's batches. With a panel, the first must hold all the scores."""
    if options.recalibrate or options.prevalence or options.horizon:
        raise InputError(
            "--recalibrate, --prevalence and --horizon concern one model's risks, and several scores are only ranked. "
            "Leave them out, or validate one model."
        )
    said = Ledger()
    training, files = _training_people(shelf, options, said)
    with watch(files).unchanged():
        bare = [replace(model, calibration=None, covariates=()) for model in first.values()]
        external = load_external(paths, bare, training, options, said, ranked=True)
    entrants: list[Entrant] = []
    for models in chain([first], later):
        for name, entered in enter(_built_on_others(models, external.cohort, shelf), external).items():
            if isinstance(entered, InputError):
                shelf.set_aside(name, entered)
            else:
                entrants.append(entered)
    shelf.require_any()
    shelf.tell(external.cohort.ledger)
    return rank(entrants, external, shelf.causes())


def _built_on_others(models: Batch, cohort: Cohort, shelf: Shelf) -> Batch:
    """The rest are set aside. People who are known to be behind a model have left the cohort by now."""
    kept = {}
    for name, model in models.items():
        try:
            refuse_own_people(model, cohort.genotypes, cohort.included, OWN_PEOPLE_REMEDY)
            kept[name] = model
        except InputError as error:
            shelf.set_aside(name, error)
    return kept


def _training_people(
    shelf: Shelf, options: ValidateOptions, ledger: Ledger
) -> tuple[list[TrainingPeople] | str, list[Path]]:
    """Whoever helped to make any of the models is left out for all. Also the genotype files that they are in."""
    if options.training or options.training_remove:
        return find_training_people(None, None, options)[0], []
    found: list[TrainingPeople] = []
    files: list[Path] = []
    unchecked = []
    for number, item in enumerate(shelf.given, 1):
        record = read_record(item) if isinstance(item, Path) and model_file.is_model(item) else None
        trained_on = find_training_people(None, record, options)[0]
        if isinstance(trained_on, str):
            unchecked.append(item.name if isinstance(item, Path) else f"model {number}")
        elif record:
            found += trained_on
            files += [file for cohort in record.cohorts for file in files_of(cohort.genotypes)]
    if found and unchecked:
        ledger.note(f"The people behind {examples(unchecked)} are unknown, so overlap with them was not checked.")
    return found or "the people behind the scores are unknown; name their genotypes with --training", files
