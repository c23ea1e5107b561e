"""`scan`: per-variant association."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from genorisk.cohort.cleaning import clean_people
from genorisk.formats.gwas.gwas_ssf import to_gwas_ssf, write_gwas_ssf
from genorisk.inputs.cohort import load_cohort
from genorisk.inputs.paths import PathLike, Paths, as_out, as_paths
from genorisk.jobs.job import folder_job
from genorisk.jobs.result import Result
from genorisk.options.scanning import ScanOptions
from genorisk.report.verdicts import scan_verdict
from genorisk.studies.scanning import ScanStudy, scan_cohort

if TYPE_CHECKING:
    from genorisk.report.document import Document


class ScanResult(Result):
    """`table` is what `scan.tsv` holds."""

    def __init__(self, study: ScanStudy, genotypes: list[Path], out: Path | None) -> None:
        self.study, self.out, self._genotypes = study, out, genotypes
        self.account, self.metrics = study.account, study.as_json()
        self.table = to_gwas_ssf(study.association.table, study.association.ratio)

    def verdict(self) -> list[str]:
        return scan_verdict(self.study)

    def document(self) -> "Document":
        from genorisk.report.scanning import scan_report

        return scan_report(self.study, self.verdict(), [path.name for path in self._genotypes])


def scan(*genotypes: Paths, out: PathLike | None = None, **options: Any) -> ScanResult:
    """Logistic, linear or Cox regression of the outcome on each variant, given covariates and ancestry.

    Options are those of `genorisk scan --help`, with underscores. Without `out`, nothing is written.
    """
    paths, out, chosen = as_paths(genotypes), as_out(out), ScanOptions.of(options)
    with folder_job(out, paths, chosen) as folder:
        result = ScanResult(scan_cohort(clean_people(load_cohort(paths, chosen), chosen), chosen), paths, out)
        if folder:
            write_gwas_ssf(result.table, folder / "scan.tsv")
            result.write_summaries(folder, not chosen.no_report)
    return result
