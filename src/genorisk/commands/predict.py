"""`predict`: score people with a model."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from genorisk.errors import InputError, examples, people_text
from genorisk.formats.genotypes.genotype_files import files_of, open_genotypes
from genorisk.formats.model import model_file
from genorisk.formats.outputs import starts_with
from genorisk.formats.text import write_table
from genorisk.inputs.paths import PathLike, Paths, as_out, as_paths
from genorisk.inputs.reference import open_imputer, panel_files
from genorisk.inputs.tables import TableFiles, chosen_people
from genorisk.inputs.targets import Scorers, absent_sites, as_scorers, load_scorers, open_target
from genorisk.jobs.job import file_job
from genorisk.ledger import Ledger
from genorisk.model import RiskModel, Score
from genorisk.options.scoring import PredictOptions
from genorisk.regression import expit
from genorisk.transfer.scoring import Scored, apply_model
from genorisk.transfer.uncertainty import drawn_log_odds, interval, mean_of, ten_draws


@dataclass(frozen=True, repr=False)
class PredictResult:
    """`scores` has a row for each person, and `variants` says what became of each of the model's.

    With several models or scores, both have these rows for each, and a column `model` that names it.
    """

    scores: pl.DataFrame
    variants: pl.DataFrame
    ledger: Ledger
    out: Path | None

    def summary(self) -> str:
        lines = [
            *self.ledger.notes,
            *(f"{people_text(loss.people)} left out: {loss.reason}" for loss in self.ledger.losses),
        ]
        if "model" in self.scores:
            for (name,), scores in self.scores.group_by("model", maintain_order=True):
                lines += _account_lines(name, scores, self.variants.filter(pl.col("model") == name))
        else:
            lines += _account_lines("The model", self.scores, self.variants)
        lines += [f"Caution: {text}" for text in self.ledger.cautions]
        return "\n".join(lines + [f"Results are in {self.out}"] * bool(self.out))

    def __repr__(self) -> str:
        return f"{self.summary()}\n{self.scores}"

    def _repr_html_(self) -> str:
        from html import escape

        return f"<pre>{escape(self.summary())}</pre>{self.scores._repr_html_()}"


def _account_lines(name: str, scores: pl.DataFrame, variants: pl.DataFrame) -> list[str]:
    outcomes = variants["outcome"].value_counts().sort("count", "outcome", descending=True).iter_rows()
    account = "; ".join(f"{count:,} {outcome}" for outcome, count in outcomes)
    return [
        f"{name}'s {len(variants):,} variants: {account}." if account else f"{name} has no variants.",
        f"Scored {people_text(len(scores))}, with a median coverage of {np.median(scores['coverage']):.1%}.",
    ]


def load_model(path: PathLike) -> RiskModel:
    """Open a `model.genorisk`, or the folder that holds it."""
    return model_file.load_model(Path(path).expanduser())


def predict(model: Scorers, *genotypes: Paths, out: PathLike | None = None, **options: Any) -> PredictResult:
    """Score people with a model or a published score, or a list of them. Nobody's result depends on anyone else.

    Options are those of `genorisk predict --help`, with underscores. Without `out`, nothing is written.
    """
    paths, out, chosen = as_paths(genotypes), as_out(out), PredictOptions.of(options)
    given = [*as_scorers(model), *as_scorers(chosen.scores)]
    inputs = [
        *files_of(paths),
        *chosen.files(),
        *panel_files(chosen),
        *(item for item in given if isinstance(item, Path)),
    ]
    headers = _headers(out) if out else {}
    with file_job(list(headers), inputs, chosen, lambda path: starts_with(path, headers[path])) as files:
        ledger = Ledger()
        scorers, absent = load_scorers(given, chosen, ledger), absent_sites(chosen)
        if chosen.prevalence is not None and not any(isinstance(item, RiskModel) for item in scorers.values()):
            raise InputError("A published score has no intercept, and so gives no risk. Leave out --prevalence.")
        if chosen.reference:  # Any typed variant may guide the imputation, so all are read.
            target = open_genotypes(paths, ledger, chosen)
        else:
            target = open_target(paths, list(scorers.values()), chosen, ledger)
        wanted = chosen_people(target, chosen, np.full(target.n_people, -1), ledger)
        imputer = open_imputer(target, list(scorers.values()), np.flatnonzero(wanted), chosen, chosen.seed, ledger)
        people, variants = {}, {}
        for name, scorer in scorers.items():
            scored = apply_model(scorer, target, chosen.min_coverage, absent, imputer)
            if isinstance(scorer, RiskModel):
                table = _covariates(scorer, scored, target.people, wanted, chosen, ledger)
                columns = _columns(scorer, scored, table, wanted, chosen, ledger)
            else:
                columns = _published_columns(scorer, scored, wanted, chosen, ledger)
            people[name] = target.people.select(FID="fid", IID="iid").with_columns(**columns).filter(wanted)
            variants[name] = scored.account
        scores, account = _stacked(people).fill_nan(None), _stacked(variants)
        for content, path in zip((scores, account), files, strict=False):
            write_table(content, path)
    return PredictResult(scores, account, ledger, out)


def _stacked(tables: dict[str, pl.DataFrame]) -> pl.DataFrame:
    stacked = pl.concat((table.with_columns(model=pl.lit(name)) for name, table in tables.items()), how="diagonal")
    return stacked.select(pl.exclude("model"), *["model"] * (len(tables) > 1))


def _headers(out: Path) -> dict[Path, str]:
    """The files to write, and how each begins."""
    return {
        out: "FID\tIID\tscore\t",
        out.with_name(f"{out.stem}.variants.tsv"): "chrom\tpos\tid\tallele\tother\tweight\t",
    }


def _covariates(
    model: RiskModel, scored: Scored, people: pl.DataFrame, wanted: np.ndarray, options: PredictOptions, ledger: Ledger
) -> pl.DataFrame | None:
    """The columns that the model needs, read as it coded them; None if it needs some and there is no table."""
    numeric = {covariate.name: covariate.levels is None for covariate in model.covariates}
    numeric = {name: is_number for name, is_number in numeric.items() if name not in scored.published}
    published = [pl.Series(name, part.score) for name, part in scored.published.items()]
    for name, part in scored.published.items():
        ledger.note(f"The model's predictor {name} has a median coverage of {np.median(part.coverage):.1%}.")
    if isinstance(options.prevalence, dict) and model.risk_scale.column:
        numeric.setdefault(model.risk_scale.column, False)
    if numeric and not (options.pheno or options.covar):
        ledger.caution(
            f"The model also needs {', '.join(numeric)}. Without --covar there are scores but no probabilities."
        )
        return None
    if not numeric:
        return pl.DataFrame(published)
    tables = TableFiles(options, people, None, list(numeric), ledger)
    columns = {name: tables.column(name).within(wanted) for name in numeric}
    table = pl.DataFrame([column.numbers() if numeric[name] else column.labels() for name, column in columns.items()])
    table = table.with_columns(published)
    for covariate in model.covariates:
        values = table[covariate.name].filter(wanted)
        unseen = values.filter(~covariate.known(values)).drop_nulls()
        if values.has_nulls():
            ledger.caution(f"{people_text(values.null_count(), 'have')} no {covariate.name}, and so no probability.")
        if len(unseen):
            ledger.caution(
                f"{people_text(len(unseen), 'have')} no probability because their {covariate.name} is "
                f"{examples(unseen.unique().sort(), 5)}. The model knows only {examples(covariate.levels or (), 10)}."
            )
    return table


def _published_columns(
    score: Score, scored: Scored, wanted: np.ndarray, options: PredictOptions, ledger: Ledger
) -> dict[str, Any]:
    if sparse := (wanted & (scored.coverage < options.min_coverage)).sum():
        ledger.caution(f"{people_text(sparse, 'have')} less than {options.min_coverage:.0%} coverage of {score.name}.")
    if np.ptp(scored.coverage[wanted]) > 0 and score.variants.filter("usable")["frequency"].has_nulls():
        ledger.caution(
            f"{score.name} lacks allele frequencies, so a missing call adds nothing. Mind the coverage column."
        )
    columns = {"score": scored.score, "percentile": np.nan, "study_probability": np.nan, "coverage": scored.coverage}
    return columns | _score_interval(scored)


def _score_interval(scored: Scored) -> dict[str, np.ndarray]:
    if scored.departures is None:
        return {}
    return dict(zip(("score_low", "score_high"), interval(scored.score + scored.departures), strict=True))


def _columns(
    model: RiskModel,
    scored: Scored,
    table: pl.DataFrame | None,
    wanted: np.ndarray,
    options: PredictOptions,
    ledger: Ledger,
) -> dict[str, Any]:
    log_odds = np.full(len(scored.score), np.nan) if table is None else model.log_odds(scored.score, table)
    sparse = np.any([part.coverage < options.min_coverage for part in (scored, *scored.published.values())], axis=0)
    log_odds[sparse] = np.nan
    if (sparse & wanted).any():
        ledger.caution(
            f"{people_text((sparse & wanted).sum(), 'have')} less than {options.min_coverage:.0%} coverage, and so no "
            "probability."
        )
    paths = drawn_log_odds(model, scored, log_odds)
    draws = ten_draws(paths)
    columns: dict[str, Any] = {
        "score": scored.score,
        "percentile": model.control_scores.percentile(scored.score),
        "study_probability": mean_of(expit(draws)),
        "coverage": scored.coverage,
    }
    if options.prevalence is not None:
        risks = draws if table is None else [model.risk_scale.risk(draw, options.prevalence, table) for draw in draws]
        columns["risk"] = mean_of(risks)
    if scored.departures is not None:
        low, high = map(expit, interval(paths))
        columns |= _score_interval(scored) | {"study_probability_low": low, "study_probability_high": high}
    if model.axes and scored.coordinates is not None:
        unknown, unusual = np.isnan(scored.coordinates[:, 0]), model.axes.unusual(scored.coordinates)
        columns["score_adjusted"] = np.where(unknown, np.nan, model.adjusted(scored.score, scored.coordinates))
        columns["ancestry_outlier"] = pl.Series(unusual.astype(np.int8)).set(pl.Series(unknown), None)
        if (unusual & wanted).any():
            ledger.caution(
                f"{people_text((unusual & wanted).sum(), 'are')} far in ancestry from the training set "
                "(ancestry_outlier). The model's accuracy was not measured in people like them."
            )
    elif model.axes:
        ledger.note("The genotypes hold too few of the model's ancestry variants, so ancestry was not checked.")
    return columns
