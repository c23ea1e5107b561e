"""`predict`: score people with a model."""

from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from genorisk.errors import examples
from genorisk.formats import model_file
from genorisk.formats.genotype_files import files_of, open_genotypes
from genorisk.formats.outputs import new_files, starts_with
from genorisk.formats.text import write_table
from genorisk.ledger import Ledger
from genorisk.model import RiskModel
from genorisk.options.scoring import PredictOptions
from genorisk.regression import expit
from genorisk.transfer.scoring import Scored, apply_model
from genorisk.workflows.job import PathLike, Paths, as_out, as_paths, running
from genorisk.workflows.tables import TableFiles, chosen_people


@dataclass(frozen=True, repr=False)
class PredictResult:
    """`scores` has a row for each person, and `variants` says what became of each of the model's."""

    scores: pl.DataFrame
    variants: pl.DataFrame
    ledger: Ledger
    out: Path | None

    def summary(self) -> str:
        outcomes = self.variants["outcome"].value_counts().sort("count", "outcome", descending=True).iter_rows()
        account = "; ".join(f"{count:,} {outcome}" for outcome, count in outcomes)
        lines = [
            *self.ledger.notes,
            *(f"{loss.people:,} people left out: {loss.reason}" for loss in self.ledger.losses),
            f"The model's {len(self.variants):,} variants: {account}." if account else "The model has no variants.",
            f"Scored {len(self.scores):,} people, with a median coverage of {np.median(self.scores['coverage']):.1%}.",
            *(f"Caution: {text}" for text in self.ledger.cautions),
        ]
        return "\n".join(lines + [f"Results are in {self.out}"] * bool(self.out))

    def __repr__(self) -> str:
        return f"{self.summary()}\n{self.scores}"

    def _repr_html_(self) -> str:
        from html import escape

        return f"<pre>{escape(self.summary())}</pre>{self.scores._repr_html_()}"


def load_model(path: PathLike) -> RiskModel:
    """Open a `model.genorisk`, or the folder that holds it."""
    return model_file.load_model(Path(path).expanduser())


def predict(
    model: RiskModel | PathLike, *genotypes: Paths, out: PathLike | None = None, **options: Any
) -> PredictResult:
    """Score people. No status is needed, and nobody's result depends on anyone else.

    Options are those of `genorisk predict --help`, with underscores. Without `out`, nothing is written.
    """
    paths, out, chosen = as_paths(genotypes), as_out(out), PredictOptions.of(options)
    inputs = [*files_of(paths), *chosen.files()]
    if not isinstance(model, RiskModel):
        inputs.append(model_file.model_path(Path(model).expanduser()))
    with running(chosen), nullcontext([]) if out is None else _claim(out, chosen.force, inputs) as files:
        model, ledger = model if isinstance(model, RiskModel) else load_model(model), Ledger()
        target = open_genotypes(paths, ledger)
        wanted = chosen_people(target, chosen, np.full(target.n_people, -1), ledger)
        table = _covariates(model, target.people, wanted, chosen, ledger)
        scored = apply_model(model, target, chosen.min_coverage)
        columns = _columns(model, scored, table, wanted, chosen, ledger)
        scores = target.people.select(FID="fid", IID="iid").with_columns(**columns).filter(wanted).fill_nan(None)
        for content, path in zip((scores, scored.account), files, strict=False):
            write_table(content, path)
    return PredictResult(scores, scored.account, ledger, out)


def _claim(out: Path, force: bool, inputs: list[Path]) -> Any:
    headers = {
        out: "FID\tIID\tscore\t",
        out.with_name(f"{out.stem}.variants.tsv"): "chrom\tpos\tid\tallele\tother\tweight\t",
    }
    return new_files(list(headers), force, inputs, lambda path: starts_with(path, headers[path]))


def _covariates(
    model: RiskModel, people: pl.DataFrame, wanted: np.ndarray, options: PredictOptions, ledger: Ledger
) -> pl.DataFrame | None:
    """The columns that the model needs, read as it coded them; None if it needs some and there is no table."""
    numeric = {covariate.name: covariate.levels is None for covariate in model.covariates}
    if isinstance(options.prevalence, dict) and model.risk_scale.column:
        numeric.setdefault(model.risk_scale.column, False)
    if numeric and not (options.pheno or options.covar):
        ledger.caution(
            f"The model also needs {', '.join(numeric)}. Without --covar there are scores but no probabilities."
        )
        return None
    if not numeric:
        return pl.DataFrame()
    tables = TableFiles(options, people, None, list(numeric), ledger)
    columns = {name: tables.column(name).within(wanted) for name in numeric}
    table = pl.DataFrame([column.numbers() if numeric[name] else column.labels() for name, column in columns.items()])
    for covariate in model.covariates:
        values = table[covariate.name].filter(wanted)
        unseen = values.filter(~covariate.known(values)).drop_nulls()
        if values.has_nulls():
            ledger.caution(f"{values.null_count():,} people have no {covariate.name}, and so no probability.")
        if len(unseen):
            ledger.caution(
                f"{len(unseen):,} people have no probability because their {covariate.name} is "
                f"{examples(unseen.unique().sort(), 5)}. The model knows only {examples(covariate.levels or (), 10)}."
            )
    return table


def _columns(
    model: RiskModel,
    scored: Scored,
    table: pl.DataFrame | None,
    wanted: np.ndarray,
    options: PredictOptions,
    ledger: Ledger,
) -> dict[str, Any]:
    log_odds = np.full(len(scored.score), np.nan) if table is None else model.log_odds(scored.score, table)
    sparse = scored.coverage < options.min_coverage
    log_odds[sparse] = np.nan
    if (sparse & wanted).any():
        ledger.caution(
            f"{(sparse & wanted).sum():,} people have less than {options.min_coverage:.0%} coverage, and so no "
            "probability."
        )
    columns: dict[str, Any] = {
        "score": scored.score,
        "percentile": model.control_scores.percentile(scored.score),
        "study_probability": expit(log_odds),
        "coverage": scored.coverage,
    }
    if options.prevalence is not None:
        columns["risk"] = log_odds if table is None else model.risk_scale.risk(log_odds, options.prevalence, table)
    if model.axes and scored.coordinates is not None:
        unknown, unusual = np.isnan(scored.coordinates[:, 0]), model.axes.unusual(scored.coordinates)
        columns["score_adjusted"] = np.where(unknown, np.nan, model.adjusted(scored.score, scored.coordinates))
        columns["ancestry_outlier"] = pl.Series(unusual.astype(np.int8)).set(pl.Series(unknown), None)
        if (unusual & wanted).any():
            ledger.caution(
                f"{(unusual & wanted).sum():,} people are far in ancestry from the training set (ancestry_outlier). "
                "The model's accuracy was not measured in people like them."
            )
    elif model.axes:
        ledger.note("The genotypes hold too few of the model's ancestry variants, so ancestry was not checked.")
    return columns
