"""The figures that every outcome reports, each with its 95% interval."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from math import erfc, nan, sqrt
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np
import polars as pl

from genorisk.model.calibration import RiskRequest
from genorisk.outcomes.outcome import Outcome
from genorisk.outcomes.predictions import Predictions

Json = dict[str, Any]
Kind = TypeVar("Kind", bound=Outcome)


@dataclass(frozen=True)
class Estimate:
    """A value and its 95% interval; all NaN where it is undefined."""

    value: float = nan
    low: float = nan
    high: float = nan

    @classmethod
    def of(cls, value: float, low: float, high: float) -> Self:
        return cls(float(value), float(low), float(high)) if np.isfinite([value, low, high]).all() else cls()

    @classmethod
    def around(cls, value: float, half_width: float, least: float = -np.inf, most: float = np.inf) -> Self:
        return cls.of(value, max(value - half_width, least), min(value + half_width, most))

    @property
    def defined(self) -> bool:
        return not np.isnan(self.value)

    def as_columns(self, name: str) -> dict[str, float]:
        return {name: self.value, f"{name}_low": self.low, f"{name}_high": self.high}

    def as_json(self, name: str) -> Json:
        if not self.defined:
            return {name: None, f"{name}_ci": None}
        return {name: self.value, f"{name}_ci": [self.low, self.high]}


def two_sided_p(estimate: float, error: float) -> float | None:
    return erfc(abs(estimate) / error / sqrt(2)) if error > 0 else None


@dataclass(frozen=True)
class Accuracy:
    """How well one model predicts. `name` is that of the `headline` measure: `auc`, `r2` or `c_index`.

    others: the outcome's own measures, by their names in `metrics.json`. Those of calibration begin `calibration_`.
    """

    n: int
    counts: dict[str, int]
    name: str
    headline: Estimate
    loglik: Estimate
    calibration_slope: Estimate
    others: dict[str, Estimate] = field(default_factory=dict)

    @property
    def estimates(self) -> dict[str, Estimate]:
        common = {self.name: self.headline, "loglik": self.loglik, "calibration_slope": self.calibration_slope}
        return common | self.others

    def without_calibration(self) -> Self:
        others = {name: Estimate() if name.startswith("calibration_") else value for name, value in self.others.items()}
        return replace(self, calibration_slope=Estimate(), others=others)

    def as_json(self) -> Json:
        return {"n": self.n, **self.counts, **_flattened(self.estimates)}


@dataclass(frozen=True)
class Difference:
    """What one model gains over another in the same people."""

    name: str
    headline: Estimate
    headline_p: float | None
    loglik: Estimate
    loglik_p: float | None

    def as_json(self) -> Json:
        headline = self.headline.as_json(self.name) | {f"{self.name}_p": self.headline_p}
        return headline | self.loglik.as_json("loglik") | {"loglik_p": self.loglik_p}


@dataclass(frozen=True)
class Effect:
    """The score's effect per SD, given all that is adjusted for. `name` is `odds_ratio`, `hazard_ratio` or `effect`.

    neutral: its value for a useless score. others, tests: further estimates and p-values, by their JSON names.
    """

    name: str
    per_sd: Estimate
    p: float | None
    neutral: float
    others: dict[str, Estimate] = field(default_factory=dict)
    tests: dict[str, float | None] = field(default_factory=dict)

    def as_json(self) -> Json:
        own = self.per_sd.as_json(f"{self.name}_per_sd") | {f"{self.name}_p": self.p}
        return own | _flattened(self.others) | self.tests


def _flattened(estimates: dict[str, Estimate]) -> Json:
    return {key: value for name, estimate in estimates.items() for key, value in estimate.as_json(name).items()}


class Measures(ABC, Generic[Kind]):
    """One kind of outcome's measures. `which`, `first` and `second` are rows of `Predictions.linear`.

    name: of the headline measure. chance: its value for a useless model.
    labels: what reports call each measure and effect, by its name in `metrics.json`.
    """

    name: ClassVar[str]
    chance: ClassVar[float]
    labels: ClassVar[dict[str, str]]

    @abstractmethod
    def headline(self, outcome: Kind, linear: np.ndarray) -> float:
        """The headline measure alone, quickly."""

    @abstractmethod
    def accuracy(self, predictions: Predictions[Kind], which: int) -> Accuracy: ...

    @abstractmethod
    def difference(self, predictions: Predictions[Kind], first: int, second: int) -> Difference: ...

    @abstractmethod
    def effect(self, predictions: Predictions[Kind]) -> Effect: ...

    @abstractmethod
    def calibration_curve(self, predictions: Predictions[Kind], which: int) -> pl.DataFrame:
        """`predicted`, `observed`, `low` and `high`; no rows if there is nothing to draw."""

    @abstractmethod
    def tables(self, predictions: Predictions[Kind]) -> dict[str, pl.DataFrame]:
        """The numbers behind the outcome's other figures. Each row summarises several people; none shows one."""

    def cautions(self, accuracy: Accuracy, effect: Effect) -> list[str]:
        """Assumptions that failed their tests, and figures that these people could not give."""
        return []

    def population_weights(self, outcome: Kind, request: RiskRequest, table: pl.DataFrame) -> np.ndarray | None:
        """See `Predictions.weights`."""
        return None
