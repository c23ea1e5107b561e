"""`train`: QC, split, cross-validate, fit, test, report."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from genorisk.fitting.recipe import Recipe
from genorisk.formats.model.model_file import FILE_NAME, save_model
from genorisk.formats.text import rounded, write_table
from genorisk.inputs.outside import evidence_files, load_evidence
from genorisk.inputs.paths import PathLike, Paths, as_out, as_paths
from genorisk.inputs.risk import check_risk_options, risk_request
from genorisk.inputs.training import listed_test_people, open_training_cohort
from genorisk.inputs.training_people import record_people
from genorisk.jobs.job import folder_job
from genorisk.jobs.traits import OneTraitResult, Trait, TraitResults, for_each_trait
from genorisk.options.training import TrainOptions
from genorisk.report.traits import TraitSummary, accuracy_summary
from genorisk.report.verdicts import training_verdict
from genorisk.studies.holdout import cleaned_people
from genorisk.studies.outside.evidence import Evidence
from genorisk.studies.training import TrainingStudy, check_options, conclude, run_trial

if TYPE_CHECKING:
    from genorisk.report.document import Document


class TrainResult(OneTraitResult):
    """`model`, `metrics` and `predictions` are what the files of those names hold."""

    def __init__(self, study: TrainingStudy, genotypes: list[Path], out: Path | None) -> None:
        self.study, self.account, self.out, self._genotypes = study, study.account, out, genotypes
        self.model, self.metrics, self.predictions = study.model, study.as_json(), study.people_table()

    def verdict(self) -> list[str]:
        return training_verdict(self.study)

    def beside_others(self) -> TraitSummary:
        return accuracy_summary(self.study)

    def document(self) -> "Document":
        from genorisk.report.training import training_report

        return training_report(self.study, self.verdict(), [path.name for path in self._genotypes])


def train(*genotypes: Paths, out: PathLike | None = None, **options: Any) -> TrainResult | TraitResults[TrainResult]:
    """Build a risk model and test it on people it never saw.

    Options are those of `genorisk train --help`, with underscores. Without `out`, nothing is written.
    A list of traits gives their results by name.
    """
    paths, out, chosen = as_paths(genotypes), as_out(out), TrainOptions.of(options)
    check_options(chosen)
    Recipe.of(chosen)  # Refuses contradictions before any work.
    with folder_job(out, [*paths, *evidence_files(chosen)], chosen, resumable=True) as folder:
        files = open_training_cohort(paths, chosen)
        listed = listed_test_people(files.base, chosen)
        evidence = load_evidence(files.base, paths, chosen)
        return for_each_trait(partial(_train, paths, evidence), files, chosen, folder, out, listed)


def _train(paths: list[Path], evidence: Evidence, trait: Trait[TrainOptions]) -> TrainResult:
    options, folder = trait.options, trait.folder
    check_risk_options(trait.cohort, options)
    cleaned = cleaned_people(trait.cohort, options, trait.listed)
    trial = run_trial(cleaned.cohort, trait.listed, options, risk_request(options, options.strata), evidence)
    result = TrainResult(conclude(cleaned, trial, options), paths, trait.out)
    if folder and trait.out:
        save_model(result.model, folder / FILE_NAME)
        record_people(cleaned.cohort, paths, options, folder, trait.out)
        write_table(rounded(result.predictions), folder / "predictions.tsv")
        result.write_summaries(folder, not options.no_report)
    return result
