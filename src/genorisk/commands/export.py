"""`export`: write a model's weights for other tools."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from genorisk.formats.model import model_file
from genorisk.formats.scores import score_export
from genorisk.inputs.paths import PathLike, as_out
from genorisk.jobs.job import file_job
from genorisk.jobs.tables import WithTables
from genorisk.ledger import Ledger
from genorisk.model import RiskModel
from genorisk.options.export import ExportOptions


@dataclass(frozen=True, repr=False)
class ExportResult(WithTables):
    """`table` is what the file holds. genorisk's score is the weighted sum less `constant`."""

    table: pl.DataFrame
    constant: float
    ledger: Ledger
    out: Path | None

    def summary(self) -> str:
        lines = [
            f"Exported {len(self.table):,} variants. genorisk's score is their weighted sum minus {self.constant!r}.",
            *self.ledger.notes,
            *(f"Caution: {text}" for text in self.ledger.cautions),
        ]
        if self.out:
            lines.append(f"Results are in {self.out}")
        return "\n".join(lines)

    def __repr__(self) -> str:
        return f"{self.summary()}\n{self.table}"


def export(model: RiskModel | PathLike, *, out: PathLike | None = None, **options: Any) -> ExportResult:
    """Write the genetic weights as a PGS Catalog file, a PLINK score file or a plain table; gzipped if `out` ends .gz.

    Options are those of `genorisk export --help`. Without `out`, nothing is written.
    """
    out, chosen, ledger = as_out(out), ExportOptions.of(options), Ledger()
    inputs = [] if isinstance(model, RiskModel) else [model_file.model_path(Path(model).expanduser())]
    with file_job([out] if out else [], inputs, chosen, score_export.is_export) as files:
        if not isinstance(model, RiskModel):
            model = model_file.load_model(inputs[0])
        header, table = _laid_out(model, chosen, out, ledger)
        for file in files:
            text = header + table.write_csv(separator="\t", quote_style="never")
            score_export.write_export(text, file, compressed=str(out).endswith(".gz"))
    return ExportResult(table, model.score.mean_sum, ledger, out)


def _laid_out(model: RiskModel, options: ExportOptions, out: Path | None, ledger: Ledger) -> tuple[str, pl.DataFrame]:
    """The text above the table, and the table."""
    header = ""
    if options.format == "pgs":
        table, header = score_export.as_pgs(model), score_export.pgs_header(model, options.name, options.build)
        if options.build is None:
            ledger.caution("The genome build is written as not reported. State it with --build.")
    elif options.format == "plink":
        table = score_export.as_plink(model, ledger)
        ledger.note(f"Use it as: plink2 --score {out.name if out else 'FILE'} header cols=+scoresums")
    else:
        table = score_export.as_tsv(model)
    if model.covariates:
        names = ", ".join(covariate.name for covariate in model.covariates)
        ledger.caution(f"The weights were fitted beside {names}. Those predictors are not in the file.")
    if model.score.windows:
        ledger.caution("The model fills missing calls from their neighbours. Those windows are not in the file.")
    return header, table
