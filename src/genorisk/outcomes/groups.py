"""People in groups by the quantile of a score or a prediction. Equal values share a group."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from genorisk.outcomes.newton import fit_regression
from genorisk.outcomes.predictions import Predictions

FEWEST_IN_GROUP = 5


@dataclass(frozen=True)
class QuantileGroups:
    """`number` is each person's group, counted from the lowest values."""

    number: np.ndarray
    sizes: np.ndarray

    @classmethod
    def at(cls, values: np.ndarray, quantiles: np.ndarray) -> Self:
        places = np.searchsorted(np.quantile(values, quantiles), values)
        return cls(*np.unique(places, return_inverse=True, return_counts=True)[1:])

    @classmethod
    def of_score(cls, score: np.ndarray, fewest: int) -> Self:
        """Finer, above all in the tails, when the smallest class (`Outcome.fewest`) is large."""
        if fewest >= 200:
            return cls.at(score, np.array([0.1, 0.2, 0.4, 0.6, 0.8, 0.9]))
        return cls.at(score, np.array([0.2, 0.4, 0.6, 0.8] if fewest >= 50 else [1 / 3, 2 / 3]))

    @classmethod
    def equal(cls, values: np.ndarray, fewest: int) -> Self:
        """From three to ten groups of one size."""
        count = min(max(fewest // 15, 3), 10)
        return cls.at(values, np.arange(1, count) / count)

    def members(self) -> list[np.ndarray]:
        return [self.number == number for number in range(len(self.sizes))]

    @property
    def compared(self) -> np.ndarray:
        """Every group but the one that holds the median, which is the reference."""
        return np.delete(np.arange(len(self.sizes)), np.searchsorted(np.cumsum(self.sizes), len(self.number) / 2))

    @property
    def indicators(self) -> np.ndarray:
        """(people, compared groups)."""
        return self.number[:, None] == self.compared

    def table(self, **columns: np.ndarray) -> pl.DataFrame:
        """The groups' percentiles and sizes beside `columns`, without any group so small that it shows a person."""
        upper = np.cumsum(self.sizes)
        percentiles = {"from_percentile": upper - self.sizes, "to_percentile": upper}
        bounds = {name: 100 * rank / len(self.number) for name, rank in percentiles.items()}
        return (
            pl.DataFrame({**bounds, "n": self.sizes, **columns}).filter(pl.col("n") >= FEWEST_IN_GROUP).fill_nan(None)
        )


def ratios_by_quantile(predictions: Predictions, *, count: str, ratio: str) -> pl.DataFrame:
    """Odds or hazard ratios against the score's middle group, given covariates and ancestry.

    `count` and `ratio` name the columns for each group's cases and for its ratio.
    """
    outcome, design = predictions.outcome, predictions.adjusting_design()
    groups = QuantileGroups.of_score(predictions.score, outcome.fewest)
    columns = np.c_[design, groups.indicators]
    fit = fit_regression(columns, outcome)
    effect, width = np.zeros((2, len(groups.sizes)))
    effect[groups.compared] = fit.weights[design.shape[1] :]
    width[groups.compared] = predictions.z * predictions.families.errors(fit, columns)[design.shape[1] :]
    table = groups.table(
        **{count: np.bincount(groups.number, outcome.cases).astype(int), ratio: np.exp(effect)},
        low=np.exp(effect - width),
        high=np.exp((effect + width).clip(max=700)),
    )
    return table if len(groups.sizes) > 1 else table.clear()


def wilson_interval(share: np.ndarray, n: np.ndarray, z: float) -> tuple[np.ndarray, np.ndarray]:
    """The ends of an interval for a share of n independent people."""
    centre, width = share + z**2 / (2 * n), z * np.sqrt(np.maximum(share * (1 - share), 0) / n + z**2 / (4 * n**2))
    return np.maximum((centre - width) / (1 + z**2 / n), 0), np.minimum((centre + width) / (1 + z**2 / n), 1)
