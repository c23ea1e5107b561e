"""What `predict` returns."""

from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Self

import polars as pl

from genorisk.errors import people_text
from genorisk.formats.text import rounded
from genorisk.inputs.many_scores import MOST_DESCRIBED, Shelf
from genorisk.jobs.prediction_run import PredictionRun
from genorisk.jobs.prediction_tables import long_table, models_table, stacked, wide_table
from genorisk.jobs.tables import WithTables
from genorisk.ledger import Ledger
from genorisk.report.prediction_wording import account_lines, many_scores_line, result_line
from genorisk.runtime.forks import fork_safe
from genorisk.studies.prediction import Overview

_DIGITS_SHOWN = 4
_MOST_CAUTIONS = 30
_MOST_RESULTS = 100


@dataclass(frozen=True, repr=False)
class PredictResult(WithTables):
    """`scores` has a row for each person, and `variants` says what became of each of the model's.

    With several models or scores, both have these rows for each, and a column `model` that names it.
    `by_age` has each person's curve over age, with `incidence`. `population` is the name of the one that was given.
    `models` has a row for each score: how much of it matched, or why it was left out. `wide` has a column for each,
    if that was asked for.
    """

    scores: pl.DataFrame
    variants: pl.DataFrame
    ledger: Ledger
    out: Path | None
    by_age: pl.DataFrame | None
    overviews: list[Overview]
    population: str | None
    models: pl.DataFrame
    wide: pl.DataFrame | None

    @classmethod
    def of(cls, run: PredictionRun, shelf: Shelf, out: Path | None) -> Self:
        named, said = run.predictions, Ledger()
        overviews = [prediction.overview for prediction in named.values()]
        curves = {name: item.by_age for name, item in named.items() if item.by_age is not None}
        several = len(named) + len(shelf.unusable) > 1
        shelf.tell(said, f"{out.stem}.models.tsv" if out else "The result's table `models`")
        run.ledger.notes[:0], run.ledger.cautions[:0] = said.notes, said.cautions
        people = {name: item.people for name, item in named.items()}
        accounts = {name: item.variants for name, item in named.items()}
        return cls(
            scores=long_table(people, overviews) if several else stacked(people, False),
            variants=stacked(accounts, several) if run.keeps_variants else pl.DataFrame(),
            ledger=run.ledger,
            out=out,
            by_age=stacked(curves, several) if curves else None,
            overviews=overviews,
            population=run.population_name,
            models=models_table(overviews, shelf),
            wide=wide_table(people, overviews) if run.options.wide else None,
        )

    @fork_safe
    def summary(self) -> str:
        lines = [
            *self.ledger.notes,
            *(f"{people_text(loss.people)} left out: {loss.reason}" for loss in self.ledger.losses),
        ]
        if len(self.overviews) > MOST_DESCRIBED:
            lines.append(many_scores_line(self.overviews))
        else:
            for overview in self.overviews:
                lines += account_lines(overview, overview.name if len(self.models) > 1 else "The model")
        if self.overviews[0].n_people == 1:
            lines += ["", *self._own_results()]
        lines += [f"Caution: {text}" for text in self.ledger.cautions[:_MOST_CAUTIONS]]
        if more := len(self.ledger.cautions[_MOST_CAUTIONS:]):
            lines.append(f"The report has further cautions: {more:,}.")
        return "\n".join([*lines, f"Results are in {self.out}"] if self.out else lines)

    def _own_results(self) -> list[str]:
        """For a person who was scored alone."""
        rows = self.scores.head(_MOST_RESULTS).to_dicts()
        if len(self.models) == 1:
            return [result_line(rows[0]["IID"], rows[0])]
        lines = [f"{rows[0]['IID']}:"]
        for overview, row in zip(self.overviews, rows, strict=False):
            label = f"{overview.name} ({overview.trait})" if overview.trait else overview.name
            lines.append(f"  {result_line(label, row)}")
        more = len(self.overviews) - len(rows)
        return [*lines, f"  The table has {more:,} more."] if more else lines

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
        return f"{self.summary()}\n{self._shown()}"

    @fork_safe
    def _repr_html_(self) -> str:
        return f"<pre>{escape(self.summary())}</pre>{self._shown()._repr_html_()}"

    def _shown(self) -> pl.DataFrame:
        return rounded(self.scores if self.wide is None else self.wide, _DIGITS_SHOWN)
