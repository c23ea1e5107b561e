"""`derive`: a model from published GWAS results and an LD panel."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from genorisk.errors import InputError
from genorisk.formats.gwas import ld_file
from genorisk.formats.model.model_file import FILE_NAME, save_model
from genorisk.inputs.gwas import open_reference, read_studies
from genorisk.inputs.paths import PathLike, as_out, as_paths
from genorisk.jobs.job import folder_job
from genorisk.jobs.result import Result
from genorisk.ledger import Ledger
from genorisk.options.derivation import DeriveOptions
from genorisk.options.in_memory import InMemory
from genorisk.report.gwas_wording import derivation_verdict, gwas_account
from genorisk.studies.derivation import Derivation, derive_model, variants_to_save

if TYPE_CHECKING:
    from genorisk.report.document import Document


class DeriveResult(Result):
    """`model` and `metrics` are what the files of those names hold."""

    def __init__(self, study: Derivation, gwas: list[Path], out: Path | None) -> None:
        self.study, self.out, self._gwas = study, out, gwas
        self.model, self.metrics = study.model, study.metrics

    def verdict(self) -> list[str]:
        return derivation_verdict(self.study)

    def summary(self) -> str:
        account = [line for fit in self.study.fits for line in gwas_account(fit.summary)]
        where = [f"Results are in {self.out}"] if self.out else []
        return "\n".join([*self.metrics["notes"], *account, "", *self.verdict(), *self._cautions(), *where])

    def document(self) -> "Document":
        from genorisk.report.derivation import derivation_report

        return derivation_report(self.study, self.verdict(), [path.name for path in self._gwas])


def derive(*gwas: PathLike | Iterable[PathLike], out: PathLike | None = None, **options: Any) -> DeriveResult:
    """Build a model from the summary statistics in the `gwas` files, with the LD of the genotypes given as `ld`.

    Options are those of `genorisk derive --help`, with underscores. Without `out`, nothing is written.
    """
    paths, out, chosen, ledger = list(dict.fromkeys(as_paths(gwas))), as_out(out), DeriveOptions.of(options), Ledger()
    _check(paths, out, chosen)
    panel = [ld_file.saved_ld_path(path) or path for path in chosen.ld]
    with folder_job(out, [*paths, *panel], chosen, resumable=True) as folder:
        reference = open_reference(panel, chosen, ledger)
        studies = read_studies(paths, reference, chosen, ledger, chosen.chain)
        result = DeriveResult(derive_model(studies, reference, chosen, ledger), paths, out)
        if folder:
            save_model(result.model, folder / FILE_NAME)
            if chosen.save_ld:
                ld = result.study.fits[0].ld
                ld_file.save_ld(ld, variants_to_save(ld, reference), folder / ld_file.FILE_NAME)
            result.write_summaries(folder, not chosen.no_report)
    return result


def _check(paths: list[Path], out: Path | None, options: DeriveOptions) -> None:
    if not paths or any(isinstance(path, InMemory) for path in paths):
        raise InputError("Name the file of a GWAS's results. Genotypes go to --ld.")
    if absent := [path for path in paths if not path.exists()]:
        raise InputError(f"Cannot find the GWAS results {absent[0]}.")
    if not options.ld:
        raise InputError("derive needs --ld: the genotypes of a few hundred people of the GWAS's ancestry, or more.")
    if options.save_ld and out is None:
        raise InputError("--save-ld writes into --out. Give that too.")
