"""From the odds in a case-control study to risk in a population."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
import polars as pl

from genorisk.errors import InputError, examples
from genorisk.model.covariates import level_codes, levels_of
from genorisk.model.distribution import LogOddsByStatus
from genorisk.regression import expit, fit_logistic, linear_predictor, natural_spline

Prevalence = float | dict[str, float]


@dataclass(frozen=True)
class Bend:
    """A spline from a model's log-odds to the observed ones; with no knots, the identity.

    A disease that follows a liability threshold is not linear in log-odds. With a strong predictor,
    a straight line would overstate both the lowest and the highest risks in a population.
    """

    knots: list[float]
    weights: list[float]

    @classmethod
    def of(cls, log_odds: np.ndarray, status: np.ndarray) -> Self:
        """Straight, unless the out-of-fold log-odds clearly say otherwise."""
        knots = np.unique(np.quantile(log_odds, [0.05, 0.5, 0.95]))
        if len(knots) == 3:
            fit = fit_logistic(natural_spline(log_odds, knots), status)
            rising = np.diff(natural_spline(np.r_[knots[0] - 1, knots, knots[-1] + 1], knots) @ fit.weights) > 0
            if abs(fit.weights[-1]) > 3 * fit.errors[-1] and rising.all() and not fit.separated:
                return cls(knots.tolist(), fit.weights.tolist())
        return cls([], [])

    def __call__(self, log_odds: np.ndarray) -> np.ndarray:
        return (
            linear_predictor(natural_spline(log_odds, np.array(self.knots)), self.weights) if self.knots else log_odds
        )


@dataclass(frozen=True)
class RiskScale:
    """Training log-odds, after `bend`: overall and, where controls were matched, in each level of `column`."""

    bend: Bend
    overall: LogOddsByStatus
    column: str | None = None
    strata: dict[str, LogOddsByStatus] = field(default_factory=dict)

    @classmethod
    def of(cls, log_odds: np.ndarray, status: np.ndarray, strata: pl.Series | None) -> Self:
        bend = Bend.of(log_odds, status)
        log_odds = bend(log_odds)
        overall = LogOddsByStatus.of(log_odds, status)
        if strata is None:
            return cls(bend, overall)
        levels = levels_of(strata)
        codes = level_codes(strata, levels)
        by_level = {}
        for code, level in enumerate(levels):
            within = status[codes == code]
            if min(within.sum(), (1 - within).sum()) < 5:
                raise InputError(
                    f"Level {level!r} of --strata {strata.name} has fewer than 5 training cases or controls. "
                    "Merge it with another level."
                )
            by_level[level] = LogOddsByStatus.of(log_odds[codes == code], within)
        return cls(bend, overall, strata.name, by_level)

    def risk(self, log_odds: np.ndarray, prevalence: Prevalence, table: pl.DataFrame) -> np.ndarray:
        """Absolute risk. Someone whose stratum is unknown gets NaN."""
        log_odds = self.bend(log_odds)
        if not isinstance(prevalence, dict):
            return expit(log_odds + self.overall.shift(prevalence))
        if self.column is None:
            raise InputError("A prevalence for each stratum needs a model trained with --strata COLUMN.")
        given = {level.lower(): value for level, value in prevalence.items()}
        if set(given) != {level.lower() for level in self.strata}:
            raise InputError(
                f"--prevalence must give one value for each level of {self.column}: {examples(self.strata, 20)}."
            )
        shifts = [stratum.shift(given[level.lower()]) for level, stratum in self.strata.items()]
        return expit(log_odds + np.array([*shifts, np.nan])[level_codes(table[self.column], list(self.strata))])
