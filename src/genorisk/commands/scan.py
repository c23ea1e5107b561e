"""`scan`: per-variant association."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from genorisk.cohort.cleaning import clean_people
from genorisk.formats.gwas.gwas_ssf import to_gwas_ssf, write_gwas_ssf
from genorisk.inputs.cohort import open_cohort
from genorisk.inputs.paths import PathLike, Paths, as_out, as_paths
from genorisk.jobs.job import folder_job
from genorisk.jobs.traits import OneTraitResult, Trait, TraitResults, for_each_trait
from genorisk.options.scanning import ScanOptions
from genorisk.report.traits import TraitSummary, scan_summary
from genorisk.report.verdicts import scan_verdict
from genorisk.studies.scanning import ScanStudy, scan_cohort

if TYPE_CHECKING:
    from genorisk.report.document import Document


class ScanResult(OneTraitResult):
    """`table` is what `scan.tsv` holds."""

    def __init__(self, study: ScanStudy, genotypes: list[Path], out: Path | None) -> None:
        self.study, self.out, self._genotypes = study, out, genotypes
        self.account, self.metrics = study.account, study.as_json()
        self.table = to_gwas_ssf(study.association.table, study.association.ratio)

    def verdict(self) -> list[str]:
        return scan_verdict(self.study)

    def beside_others(self) -> TraitSummary:
        return scan_summary(self.study)

    def document(self) -> "Document":
        from genorisk.report.scanning import scan_report

        return scan_report(self.study, self.verdict(), [path.name for path in self._genotypes])


def scan(*genotypes: Paths, out: PathLike | None = None, **options: Any) -> ScanResult | TraitResults[ScanResult]:
    """Logistic, linear or Cox regression of the outcome on each variant, given covariates and ancestry.

    Options are those of `genorisk scan --help`, with underscores. Without `out`, nothing is written.
    A list of traits gives their results by name.
    """
    paths, out, chosen = as_paths(genotypes), as_out(out), ScanOptions.of(options)
    with folder_job(out, paths, chosen) as folder:
        return for_each_trait(partial(_scan, paths), open_cohort(paths, chosen), chosen, folder, out)


def _scan(paths: list[Path], trait: Trait[ScanOptions]) -> ScanResult:
    options = trait.options
    result = ScanResult(scan_cohort(clean_people(trait.cohort, options), options), paths, trait.out)
    if trait.folder:
        write_gwas_ssf(result.table, trait.folder / "scan.tsv")
        result.write_summaries(trait.folder, not options.no_report)
    return result
