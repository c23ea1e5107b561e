"""From the odds in a case-control study to risk in a population."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
import polars as pl

from genorisk.errors import InputError, examples
from genorisk.model import Binned, Covariate, level_codes, levels_of
from genorisk.model.calibration import Calibration, Modelled, Prevalence, RiskRequest, mean_of
from genorisk.outcomes.binary.link import expit
from genorisk.outcomes.binary.outcome import Binary
from genorisk.outcomes.newton import fit_regression
from genorisk.regression import linear_predictor, natural_spline

_FEWEST_IN_STRATUM = 5


@dataclass(frozen=True)
class Bend:
    """A spline from a model's log-odds to the observed ones; with no knots, the identity.

    A disease that follows a liability threshold is not linear in log-odds. With a strong predictor,
    a straight line would overstate both the lowest and the highest risks in a population.
    """

    knots: list[float]
    weights: list[float]

    @classmethod
    def of(cls, log_odds: np.ndarray, outcome: Binary) -> Self:
        """Straight, unless the out-of-fold log-odds clearly say otherwise."""
        knots = np.unique(np.quantile(log_odds, [0.05, 0.5, 0.95]))
        if len(knots) == 3:
            fit = fit_regression(natural_spline(log_odds, knots), outcome)
            rising = np.diff(natural_spline(np.r_[knots[0] - 1, knots, knots[-1] + 1], knots) @ fit.weights) > 0
            if abs(fit.weights[-1]) > 3 * fit.errors[-1] and rising.all() and not fit.separated:
                return cls(knots.tolist(), fit.weights.tolist())
        return cls([], [])

    def __call__(self, log_odds: np.ndarray) -> np.ndarray:
        if not self.knots:
            return log_odds
        return linear_predictor(natural_spline(log_odds, np.array(self.knots)), self.weights)

    def is_sound(self) -> bool:
        if not (self.knots or self.weights):
            return True
        return len(self.knots) == len(self.weights) == 3 and self.knots[0] < self.knots[1] < self.knots[2]


@dataclass(frozen=True)
class LogOddsByStatus:
    """Out-of-fold log-odds of training cases and controls: what turns study odds into absolute risk."""

    cases: Binned
    controls: Binned

    @classmethod
    def of(cls, log_odds: np.ndarray, outcome: Binary) -> Self:
        return cls(Binned.of(log_odds[outcome.cases]), Binned.of(log_odds[outcome.controls]))

    def shift(self, prevalence: float) -> float:
        """What to add to the log-odds so that risks average `prevalence` in a population with it."""
        from scipy.optimize import brentq

        def excess(shift: float) -> float:
            cases, controls = (
                np.average(expit(np.array(group.means) + shift), weights=group.counts)
                for group in (self.cases, self.controls)
            )
            return float(prevalence * cases + (1 - prevalence) * controls - prevalence)

        reach = 750 + np.abs([*self.cases.means, *self.controls.means]).max()
        return float(brentq(excess, -reach, reach, xtol=1e-13, maxiter=2000)) if excess(-reach) < 0 else -reach


@dataclass(frozen=True)
class RiskScale:
    """Training log-odds, after `bend`: overall and, where controls were matched, in each level of `column`."""

    bend: Bend
    overall: LogOddsByStatus
    column: str | None = None
    strata: dict[str, LogOddsByStatus] = field(default_factory=dict)

    @classmethod
    def of(cls, log_odds: np.ndarray, outcome: Binary, strata: pl.Series | None) -> Self:
        bend = Bend.of(log_odds, outcome)
        log_odds = bend(log_odds)
        overall = LogOddsByStatus.of(log_odds, outcome)
        if strata is None:
            return cls(bend, overall)
        levels = levels_of(strata)
        codes = level_codes(strata, levels)
        by_level = {}
        for code, level in enumerate(levels):
            within = outcome.take(codes == code)
            if within.fewest < _FEWEST_IN_STRATUM:
                raise InputError(
                    f"Level {level!r} of --strata {strata.name} has fewer than {_FEWEST_IN_STRATUM} training cases or "
                    "controls. Merge it with another level."
                )
            by_level[level] = LogOddsByStatus.of(log_odds[codes == code], within)
        return cls(bend, overall, strata.name, by_level)

    def shifts(self, prevalence: Prevalence, table: pl.DataFrame) -> np.ndarray | float:
        """What to add to each person's bent log-odds. Someone whose stratum is unknown gets NaN."""
        if not isinstance(prevalence, dict):
            return self.overall.shift(prevalence)
        if self.column is None:
            raise InputError("A prevalence for each stratum needs a model trained with --strata COLUMN.")
        given = {level.lower(): value for level, value in prevalence.items()}
        if set(given) != {level.lower() for level in self.strata}:
            raise InputError(
                f"--prevalence must give one value for each level of {self.column}: {examples(self.strata, 20)}."
            )
        shifts = [stratum.shift(given[level.lower()]) for level, stratum in self.strata.items()]
        return np.array([*shifts, np.nan])[level_codes(table[self.column], list(self.strata))]

    def is_sound(self) -> bool:
        groups = [group for part in (self.overall, *self.strata.values()) for group in (part.cases, part.controls)]
        named = (self.column is not None) == bool(self.strata)
        return self.bend.is_sound() and all(group.is_sound() for group in groups) and named


@dataclass(frozen=True)
class BinaryCalibration(Calibration):
    """`case_fraction` is the share of cases in the study, which `study_probability` refers to."""

    outcome = "binary"

    case_fraction: float
    risk_scale: RiskScale

    @classmethod
    def of(cls, outcome: Binary, people: Modelled, request: RiskRequest) -> Self:
        strata = people.table[request.strata] if request.strata else None
        return cls(float(outcome.status.mean()), RiskScale.of(people.linear, outcome, strata))

    def columns(self, people: Modelled, request: RiskRequest) -> dict[str, np.ndarray]:
        columns = {"study_probability": mean_of(expit(people.draws))}
        if request.prevalence is not None:
            shifts = self.risk_scale.shifts(request.prevalence, people.table)
            columns["risk"] = mean_of([expit(self.risk_scale.bend(draw) + shifts) for draw in people.draws])
        if people.margin is not None:
            columns["study_probability_low"] = expit(people.linear - people.margin)
            columns["study_probability_high"] = expit(people.linear + people.margin)
        return columns

    def further_columns(self, request: RiskRequest) -> list[Covariate]:
        if self.risk_scale.column and isinstance(request.prevalence, dict):
            return [Covariate(self.risk_scale.column, tuple(self.risk_scale.strata))]
        return []

    def is_sound(self) -> bool:
        return 0 < self.case_fraction < 1 and self.risk_scale.is_sound()
