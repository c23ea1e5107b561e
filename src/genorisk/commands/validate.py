"""`validate`: judge a model or a published score in another cohort."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from genorisk.errors import InputError
from genorisk.formats.genotypes.genotype_files import files_of
from genorisk.formats.model import model_file
from genorisk.formats.model.training_record import TrainingRecord, read_record
from genorisk.formats.text import rounded, write_table
from genorisk.inputs.external import load_external
from genorisk.inputs.many_scores import Shelf
from genorisk.inputs.paths import PathLike, Paths, as_out, as_paths
from genorisk.inputs.population import population_files
from genorisk.inputs.reference import panel_files
from genorisk.inputs.risk import risk_request, with_models_prevalence
from genorisk.inputs.targets import Models, as_models
from genorisk.inputs.training_people import find_training_people, record_people
from genorisk.jobs.job import folder_job, watch
from genorisk.jobs.ranking import RankingResult, rank_scores
from genorisk.jobs.result import Result
from genorisk.ledger import Ledger
from genorisk.options.external import ValidateOptions
from genorisk.options.in_memory import InMemory
from genorisk.report.validation_wording import validation_verdict
from genorisk.studies.validation.judging import Validation, validate_model

if TYPE_CHECKING:
    from genorisk.report.document import Document

_VARIANTS_AT_ONCE = 3_000_000  # Of several scores: about a gigabyte.


class ValidateResult(Result):
    """`metrics`, `predictions`, `variants` and the recalibrated `model` are what the files of those names hold."""

    def __init__(self, study: Validation, record: TrainingRecord | None, inputs: list[str], out: Path | None) -> None:
        self.study, self.out, self._record, self._inputs = study, out, record, inputs
        self.metrics, self.predictions, self.variants = study.as_json(), study.people_table(), study.variants
        self.account = study.external.account
        self.model = study.recalibration.model if study.recalibration else None

    def verdict(self) -> list[str]:
        return validation_verdict(self.study)

    def document(self) -> "Document":
        from genorisk.report.validation import validation_report

        training = self._record.characteristics if self._record else None
        return validation_report(self.study, self.verdict(), training, self._inputs)


def validate(
    model: Models, *genotypes: Paths, out: PathLike | None = None, **options: Any
) -> ValidateResult | RankingResult:
    """Test a model or a published score on a cohort that had no part in making it; or rank several, side by side.

    Options are those of `genorisk validate --help`, with underscores. Without `out`, nothing is written.
    """
    paths, out, chosen = as_paths(genotypes), as_out(out), ValidateOptions.of(options)
    given = [*as_models(model), *as_models(chosen.scores)]
    files = [item for item in given if isinstance(item, Path) and not isinstance(item, InMemory)]
    inputs = [*paths, *files, *chosen.training, *panel_files(chosen), *population_files(chosen)]
    with folder_job(out, inputs, chosen) as folder:
        ledger, shelf = Ledger(), Shelf(given, chosen)
        batches = shelf.batches(float("inf") if chosen.reference else _VARIANTS_AT_ONCE)
        first = next(batches, {})
        shelf.require_any()
        if len(given) > 1 or len(first) > 1:
            named = [Path(model).name if isinstance(model, str | Path) else "SCORES", *(path.name for path in paths)]
            ranked = RankingResult(rank_scores(shelf, first, batches, paths, chosen), named, out)
            if folder:
                ranked.write(folder, not chosen.no_report)
            return ranked
        (judged,) = first.values()
        shelf.tell(ledger)
        if chosen.recalibrate and not judged.calibration:
            raise InputError("A published score has no intercept to recalibrate. Make it a model with train --scores.")
        chosen = with_models_prevalence(chosen, judged, ledger)
        record = read_record(files[0]) if files and judged.calibration else None
        with watch(_genotype_files(record)).unchanged():
            training, known = find_training_people(judged, record, chosen)
            external = load_external(paths, [judged], training, chosen, ledger)
        names = [path.name for path in (*(files or [Path("MODEL")]), *paths)]
        result = ValidateResult(validate_model(judged, external, risk_request(chosen)), record, names, out)
        if folder and out:
            write_table(rounded(result.predictions), folder / "predictions.tsv")
            write_table(result.variants, folder / "variants.tsv")
            if result.model:
                model_file.save_model(result.model, folder / model_file.FILE_NAME)
                if known:
                    record_people(external.cohort, paths, chosen, folder, out, known)
            result.write_summaries(folder, not chosen.no_report)
    return result


def _genotype_files(record: TrainingRecord | None) -> list[Path]:
    """The inputs that only the model's record names."""
    cohorts = record.cohorts if record else []
    return [file for cohort in cohorts for file in (*files_of(cohort.genotypes), cohort.sample) if file]
