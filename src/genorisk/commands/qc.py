"""`qc`: quality control, kinship and ancestry on their own."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from genorisk.cohort.cleaning import clean_people
from genorisk.formats.text import write_table
from genorisk.inputs.cohort import load_cohort
from genorisk.inputs.paths import PathLike, Paths, as_out, as_paths
from genorisk.jobs.job import folder_job
from genorisk.jobs.result import Result
from genorisk.options.cohort import QcOptions
from genorisk.report.verdicts import quality_verdict
from genorisk.studies.quality import QualityStudy, check_quality

if TYPE_CHECKING:
    from genorisk.report.document import Document


class QcResult(Result):
    """`people`, `variants` and `kinship` are what the tables of those names hold."""

    def __init__(self, study: QualityStudy, genotypes: list[Path], out: Path | None) -> None:
        self.study, self.out, self._genotypes = study, out, genotypes
        self.account, self.metrics = study.account, study.as_json()
        self.people, self.variants, self.kinship = study.people, study.variants, study.pairs

    def verdict(self) -> list[str]:
        return quality_verdict(self.study)

    def document(self) -> "Document":
        from genorisk.report.quality import quality_report

        return quality_report(self.study, self.verdict(), [path.name for path in self._genotypes])


def qc(*genotypes: Paths, out: PathLike | None = None, **options: Any) -> QcResult:
    """Check people and variants, and write lists of those to keep that PLINK accepts.

    Options are those of `genorisk qc --help`, with underscores. Without `out`, nothing is written.
    """
    paths, out, chosen = as_paths(genotypes), as_out(out), QcOptions.of(options)
    with folder_job(out, paths, chosen) as folder:
        cohort = load_cohort(paths, chosen, supervised=False)
        result = QcResult(check_quality(clean_people(cohort, chosen), chosen), paths, out)
        if folder:
            ids, failed = cohort.genotypes.people.select("fid", "iid"), ~cohort.eligible
            failed[np.flatnonzero(cohort.eligible)] = result.variants["failed"].is_not_null().to_numpy()
            excluded = cohort.genotypes.variants.select("id").filter(failed)
            shared = excluded["id"].is_in(cohort.genotypes.variants["id"].filter(~failed).implode())
            if shared.any():
                cohort.ledger.caution(
                    f"{shared.sum():,} failed variants share their ID with one that passed, so exclude.txt cannot name "
                    "them. Give variants unique IDs with plink2 --set-all-var-ids."
                )
            write_table(ids.filter(result.study.kept), folder / "keep.txt", header=False)
            write_table(ids.filter(~result.study.kept), folder / "remove.txt", header=False)
            write_table(excluded.filter(~shared), folder / "exclude.txt", header=False)
            for name in ("people", "variants", "kinship"):
                write_table(getattr(result, name), folder / f"{name}.tsv")
            result.write_summaries(folder, not chosen.no_report)
    return result
