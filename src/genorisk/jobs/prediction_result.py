"""What `predict` returns."""

from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Self

import polars as pl

from genorisk.errors import people_text
from genorisk.formats.text import rounded
from genorisk.jobs.prediction import Prediction
from genorisk.jobs.tables import WithTables
from genorisk.ledger import Ledger
from genorisk.report.prediction_wording import account_lines, result_line
from genorisk.runtime.forks import fork_safe
from genorisk.studies.prediction import Overview

_DIGITS_SHOWN = 4


@dataclass(frozen=True, repr=False)
class PredictResult(WithTables):
    """`scores` has a row for each person, and `variants` says what became of each of the model's.

    With several models or scores, both have these rows for each, and a column `model` that names it.
    `by_age` has each person's curve over age, with `incidence`. `population` is the name of the one that was given.
    """

    scores: pl.DataFrame
    variants: pl.DataFrame
    ledger: Ledger
    out: Path | None
    by_age: pl.DataFrame | None
    overviews: list[Overview]
    population: str | None

    @classmethod
    def of(cls, predictions: list[Prediction], population: str | None, ledger: Ledger, out: Path | None) -> Self:
        named = {prediction.overview.name: prediction for prediction in predictions}
        curves = {name: item.by_age for name, item in named.items() if item.by_age is not None}
        return cls(
            scores=_stacked({name: item.people for name, item in named.items()}).fill_nan(None),
            variants=_stacked({name: item.variants for name, item in named.items()}),
            ledger=ledger,
            out=out,
            by_age=_stacked(curves) if curves else None,
            overviews=[prediction.overview for prediction in predictions],
            population=population,
        )

    @fork_safe
    def summary(self) -> str:
        lines = [
            *self.ledger.notes,
            *(f"{people_text(loss.people)} left out: {loss.reason}" for loss in self.ledger.losses),
        ]
        for number, overview in enumerate(self.overviews):
            lines += account_lines(overview, overview.name if "model" in self.scores else "The model")
            if overview.n_people == 1:
                lines.append(result_line(self.scores.row(number, named=True)))
        lines += [f"Caution: {text}" for text in self.ledger.cautions]
        return "\n".join([*lines, f"Results are in {self.out}"] if self.out else lines)

    @fork_safe
    def html(self) -> str:
        """The report, as one page."""
        from genorisk.report.prediction import prediction_report

        return prediction_report(self.overviews, self.population, self._groups(), self.ledger).html()

    def _groups(self) -> dict[str | None, int]:
        """How many people resemble each of the population's groups, and with None, no group."""
        if "similar_to" not in self.scores:
            return {}
        labels = self.scores["similar_to"].head(self.overviews[0].n_people)
        return dict(labels.value_counts().sort("similar_to", nulls_last=True).iter_rows())

    @fork_safe
    def __repr__(self) -> str:
        return f"{self.summary()}\n{rounded(self.scores, _DIGITS_SHOWN)}"

    @fork_safe
    def _repr_html_(self) -> str:
        return f"<pre>{escape(self.summary())}</pre>{rounded(self.scores, _DIGITS_SHOWN)._repr_html_()}"


def _stacked(tables: dict[str, pl.DataFrame]) -> pl.DataFrame:
    if len(tables) == 1:
        return next(iter(tables.values()))
    stacked = pl.concat((table.with_columns(model=pl.lit(name)) for name, table in tables.items()), how="diagonal")
    return stacked.select(pl.exclude("model"), "model")
