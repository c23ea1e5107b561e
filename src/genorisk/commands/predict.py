"""`predict`: score people with a model."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from genorisk.errors import examples, people_text
from genorisk.formats.genotypes.genotype_files import files_of, open_genotypes
from genorisk.formats.model import model_file
from genorisk.formats.outputs import starts_with
from genorisk.formats.text import write_table
from genorisk.inputs.paths import PathLike, Paths, as_out, as_paths
from genorisk.inputs.rates import PopulationRates
from genorisk.inputs.reference import open_imputer, panel_files
from genorisk.inputs.risk import check_risk_is_possible, request_for_people, starting_at
from genorisk.inputs.tables import TableFiles, chosen_people
from genorisk.inputs.targets import Models, absent_sites, as_models, load_models, open_target
from genorisk.jobs.job import file_job
from genorisk.ledger import Ledger
from genorisk.model import Modelled, RiskModel, RiskRequest, Score
from genorisk.options.scoring import PredictOptions
from genorisk.transfer.scoring import Scored, apply_score
from genorisk.transfer.uncertainty import margin, ten_draws


@dataclass(frozen=True, repr=False)
class PredictResult:
    """`scores` has a row for each person, and `variants` says what became of each of the model's.

    With several models or scores, both have these rows for each, and a column `model` that names it.
    `by_age` has each person's curve over age, with `incidence`.
    """

    scores: pl.DataFrame
    variants: pl.DataFrame
    ledger: Ledger
    out: Path | None
    by_age: pl.DataFrame | None = None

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


def predict(model: Models, *genotypes: Paths, out: PathLike | None = None, **options: Any) -> PredictResult:
    """Score people with a model or a published score, or a list of them. Nobody's result depends on anyone else.

    Options are those of `genorisk predict --help`, with underscores. Without `out`, nothing is written.
    """
    paths, out, chosen = as_paths(genotypes), as_out(out), PredictOptions.of(options)
    chosen.check_rates()
    given = [*as_models(model), *as_models(chosen.scores)]
    inputs = [
        *files_of(paths),
        *chosen.files(),
        *panel_files(chosen),
        *(item for item in given if isinstance(item, Path)),
    ]
    headers = _headers(out, with_curves=bool(chosen.incidence)) if out else {}
    with file_job(list(headers), inputs, chosen, lambda path: starts_with(path, headers[path])) as files:
        ledger = Ledger()
        models, absent = load_models(given, chosen, ledger), absent_sites(chosen)
        check_risk_is_possible(models.values(), chosen)
        wanted_scores = [item.score for item in models.values()]
        if chosen.reference:  # Any typed variant may guide the imputation, so all are read.
            target = open_genotypes(paths, ledger, chosen)
        else:
            target = open_target(paths, wanted_scores, chosen, ledger)
        wanted = chosen_people(target, chosen, None, ledger)
        rates = PopulationRates.read(chosen, target.people, wanted, ledger)
        imputer = open_imputer(target, wanted_scores, np.flatnonzero(wanted), chosen, chosen.seed, ledger)
        people, variants, curves = {}, {}, {}
        for name, item in models.items():
            item, request = starting_at(item, chosen.age), request_for_people(item, chosen, ledger)
            scored = apply_score(item.score, target, chosen.min_coverage, absent, imputer)
            table = _covariates(item, request, target.people, wanted, chosen, ledger)
            trusted = np.where(scored.coverage < chosen.min_coverage, np.nan, scored.score)
            modelled = item.applied_to(trusted, table, ten_draws(scored.departures), margin(scored.departures))
            columns = _columns(item, scored, modelled, request, wanted, chosen.min_coverage, ledger)
            if rates:
                risks, curves[name] = rates.apply(item, modelled)
                columns |= risks
            people[name] = target.people.select(FID="fid", IID="iid").with_columns(**columns).filter(wanted)
            variants[name] = scored.account
        scores, account = _stacked(people).fill_nan(None), _stacked(variants)
        by_age = _stacked(curves) if curves else None
        for content, path in zip((scores, account, by_age), files, strict=False):
            assert content is not None
            write_table(content, path)
    if out and chosen.force and by_age is None:
        _remove_earlier_curves(out)
    return PredictResult(scores, account, ledger, out, by_age)


def _stacked(tables: dict[str, pl.DataFrame]) -> pl.DataFrame:
    stacked = pl.concat((table.with_columns(model=pl.lit(name)) for name, table in tables.items()), how="diagonal")
    return stacked.select(pl.exclude("model"), *["model"] * (len(tables) > 1))


def _headers(out: Path, with_curves: bool) -> dict[Path, str]:
    """The files to write, and how each begins."""
    headers = {
        out: "FID\tIID\tscore\t",
        out.with_name(f"{out.stem}.variants.tsv"): "chrom\tpos\tid\tallele\tother\tweight\t",
    }
    if with_curves:
        headers[out.with_name(f"{out.stem}.by_age.tsv")] = "FID\tIID\tage\trisk\tpopulation_risk"
    return headers


def _remove_earlier_curves(out: Path) -> None:
    """They would pass for part of the results that have just replaced theirs."""
    path, header = list(_headers(out, with_curves=True).items())[-1]
    if path.is_file() and starts_with(path, header):
        path.unlink()


def _covariates(
    model: RiskModel,
    request: RiskRequest,
    people: pl.DataFrame,
    wanted: np.ndarray,
    options: PredictOptions,
    ledger: Ledger,
) -> pl.DataFrame:
    """The columns that the model needs, read as it coded them; all missing if there is no table."""
    further = model.calibration.further_columns(request) if model.calibration else []
    numeric = {column.name: column.levels is None for column in (*further, *model.covariates)}
    if not numeric:
        return pl.DataFrame()
    if not (options.pheno or options.covar):
        ledger.caution(
            f"The model also needs {', '.join(numeric)}. Without --covar there are scores but no probabilities."
        )
        return pl.DataFrame(schema={name: pl.Float64 if numeric[name] else pl.String for name in numeric}).clear(
            len(people)
        )
    tables = TableFiles(options, people, None, list(numeric), ledger)
    columns = {name: tables.column(name).within(wanted) for name in numeric}
    table = pl.DataFrame([column.numbers() if numeric[name] else column.labels() for name, column in columns.items()])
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


def _columns(
    model: RiskModel,
    scored: Scored,
    people: Modelled,
    request: RiskRequest,
    wanted: np.ndarray,
    min_coverage: float,
    ledger: Ledger,
) -> dict[str, Any]:
    score, sparse, half_width = model.score, scored.coverage < min_coverage, people.margin
    if count := (sparse & wanted).sum():
        result = ", and so no probability" if model.calibration else f" of {score.name}"
        ledger.caution(f"{people_text(count, 'have')} less than {min_coverage:.0%} coverage{result}.")
    percentile = score.distribution.percentile(scored.score) if score.distribution else np.nan
    calibrated: dict[str, Any] = {"study_probability": np.nan}
    if model.calibration:
        calibrated = model.calibration.columns(people, request)
        for note in model.calibration.notes(people.take(wanted), request):
            ledger.note(note)
    main = dict(list(calibrated.items())[:1])
    columns = {"score": scored.score, "percentile": percentile, **main, "coverage": scored.coverage, **calibrated}
    if half_width is not None:
        columns |= {"score_low": scored.score - half_width, "score_high": scored.score + half_width}
    return columns | _ancestry_columns(score, scored, wanted, ledger)


def _ancestry_columns(score: Score, scored: Scored, wanted: np.ndarray, ledger: Ledger) -> dict[str, Any]:
    if score.axes is None:
        return {}
    if scored.coordinates is None:
        ledger.note("The genotypes hold too few of the model's ancestry variants, so ancestry was not checked.")
        return {}
    unknown, unusual = np.isnan(scored.coordinates[:, 0]), score.axes.unusual(scored.coordinates)
    if (unusual & wanted).any():
        ledger.caution(
            f"{people_text((unusual & wanted).sum(), 'are')} far in ancestry from the training set "
            "(ancestry_outlier). The model's accuracy was not measured in people like them."
        )
    adjusted = score.less_ancestry(scored.score, scored.coordinates) if score.by_ancestry else np.nan
    return {
        "score_adjusted": np.where(unknown, np.nan, adjusted),
        "ancestry_outlier": pl.Series(unusual.astype(np.int8)).set(pl.Series(unknown), None),
    }
