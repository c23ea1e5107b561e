"""`train`: QC, split, cross-validate, fit, test, report."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from genorisk.fitting.recipe import Recipe
from genorisk.formats.model.model_file import FILE_NAME, save_model
from genorisk.formats.text import write_table
from genorisk.inputs.outside import ld_files, load_evidence
from genorisk.inputs.paths import PathLike, Paths, as_out, as_paths
from genorisk.inputs.risk import check_risk_options, risk_request
from genorisk.inputs.training import listed_test_people, load_training_cohort
from genorisk.inputs.training_people import record_people
from genorisk.jobs.job import folder_job
from genorisk.jobs.result import Result
from genorisk.options.training import TrainOptions
from genorisk.report.verdicts import training_verdict
from genorisk.studies.holdout import cleaned_people
from genorisk.studies.training import TrainingStudy, check_options, conclude, run_trial

if TYPE_CHECKING:
    from genorisk.report.document import Document


class TrainResult(Result):
    """`model`, `metrics` and `predictions` are what the files of those names hold."""

    def __init__(self, study: TrainingStudy, genotypes: list[Path], out: Path | None) -> None:
        self.study, self.account, self.out, self._genotypes = study, study.account, out, genotypes
        self.model, self.metrics, self.predictions = study.model, study.as_json(), study.people_table()

    def verdict(self) -> list[str]:
        return training_verdict(self.study)

    def document(self) -> "Document":
        from genorisk.report.training import training_report

        return training_report(self.study, self.verdict(), [path.name for path in self._genotypes])


def train(*genotypes: Paths, out: PathLike | None = None, **options: Any) -> TrainResult:
    """Build a risk model and test it on people it never saw.

    Options are those of `genorisk train --help`, with underscores. Without `out`, nothing is written.
    """
    paths, out, chosen = as_paths(genotypes), as_out(out), TrainOptions.of(options)
    check_options(chosen)
    Recipe.of(chosen)  # Refuses contradictions before any work.
    request = risk_request(chosen, chosen.strata)
    with folder_job(out, [*paths, *ld_files(chosen)], chosen, resumable=True) as folder:
        cohort = load_training_cohort(paths, chosen)
        check_risk_options(cohort, chosen)
        listed = listed_test_people(cohort, chosen)
        evidence = load_evidence(cohort, paths, chosen)
        cleaned = cleaned_people(cohort, chosen, listed)
        trial = run_trial(cleaned.cohort, listed, chosen, request, evidence)
        result = TrainResult(conclude(cleaned, trial, chosen), paths, out)
        if folder and out:
            save_model(result.model, folder / FILE_NAME)
            record_people(cleaned.cohort, paths, chosen, folder, out)
            write_table(result.predictions, folder / "predictions.tsv")
            result.write_summaries(folder, not chosen.no_report)
    return result
