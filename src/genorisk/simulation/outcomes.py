"""From the systematic part of liability to what a study observes, and to the truth that a model should find."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
import polars as pl

from genorisk.options.simulation import SimulateOptions
from genorisk.simulation.people import covariate_names, standardised

HORIZON = 10
# Both hazards are Gompertz: h(age) = exp(level + slope · (age − 60)).
EVENT_SLOPE = 0.08
DEATH_SLOPE = 0.095
DEATH_LEVEL = float(np.log(0.008))
DEATH_EFFECTS = {"sex": 0.25, "bmi": 0.15, "area": 0.1}  # Log hazard ratios, per standard deviation.
_FOLLOW_UP = (10, 15)
_DROPOUT = 0.01  # A year.
_NODES = 24


@dataclass(frozen=True)
class Outcome(ABC):
    """noise: the standard deviation of what is left of liability. threshold: sets how common the outcome is."""

    options: SimulateOptions
    noise: float
    threshold: float = 0.0

    observed: ClassVar[tuple[str, ...]]
    truth: ClassVar[str] = "risk"

    @abstractmethod
    def expected(self, people: pl.DataFrame, systematic: np.ndarray) -> np.ndarray:
        """Each person's `truth`."""

    @abstractmethod
    def draw(self, people: pl.DataFrame, systematic: np.ndarray, random: np.random.Generator) -> dict[str, np.ndarray]:
        """The `observed` columns and the `truth`."""

    def mean_risk(self, people: pl.DataFrame, systematic: np.ndarray) -> float:
        return float(self.expected(people, systematic).mean())

    def calibrated(self, people: pl.DataFrame, systematic: np.ndarray) -> Self:
        """With the threshold that gives these people the prevalence asked for."""
        from scipy.optimize import brentq

        def excess(threshold: float) -> float:
            return replace(self, threshold=threshold).mean_risk(people, systematic) - self.options.prevalence

        return replace(self, threshold=brentq(excess, -20, 20, xtol=1e-11) if excess(-20) > 0 else -20.0)


class Binary(Outcome):
    """Ill if liability exceeds the threshold."""

    observed = ("status",)

    def expected(self, people: pl.DataFrame, systematic: np.ndarray) -> np.ndarray:
        from scipy.special import ndtr

        return ndtr((systematic - self.threshold) / self.noise)

    def draw(self, people: pl.DataFrame, systematic: np.ndarray, random: np.random.Generator) -> dict[str, np.ndarray]:
        risk = self.expected(people, systematic)
        return {"risk": risk, "status": (random.random(len(risk)) < risk).astype(int)}


class Quantitative(Outcome):
    """Liability itself, with mean 0 and variance 1."""

    observed = ("trait",)
    truth = "expected"

    def expected(self, people: pl.DataFrame, systematic: np.ndarray) -> np.ndarray:
        return systematic

    def draw(self, people: pl.DataFrame, systematic: np.ndarray, random: np.random.Generator) -> dict[str, np.ndarray]:
        return {"expected": systematic, "trait": random.normal(systematic, self.noise).round(5)}

    def calibrated(self, people: pl.DataFrame, systematic: np.ndarray) -> Self:
        return self


class Survival(Outcome):
    """Proportional hazards by age, of the event and of a competing death. People enter at their `age`."""

    observed = ("status", "time")

    def _event_level(self, systematic: np.ndarray) -> np.ndarray:
        """The noise of proportional hazards has standard deviation π/√6, so heritability keeps its meaning."""
        return np.clip((systematic - self.threshold) / self.noise * np.pi / np.sqrt(6), -200, 200)

    def _death_level(self, people: pl.DataFrame) -> np.ndarray:
        names = [name for name in covariate_names(self.options) if name in DEATH_EFFECTS]
        effects = (DEATH_EFFECTS[name] * standardised(people, name) for name in names)
        return sum(effects, np.full(len(people), DEATH_LEVEL))

    def expected(self, people: pl.DataFrame, systematic: np.ndarray) -> np.ndarray:
        """The chance of the event within the horizon, and before death, for someone who is well at entry.

        That is ∫ P(alive at the event's age) du, over the quantiles u of that age that lie within the horizon.
        """
        entry, event, death = people["age"].to_numpy(), self._event_level(systematic), self._death_level(people)
        but_for_death = -np.expm1(-_cumulative(event, EVENT_SLOPE, entry, entry + HORIZON))
        alive = np.zeros(len(people))
        for node, weight in zip(*np.polynomial.legendre.leggauss(_NODES), strict=True):
            age = _age_at(-np.log1p(-but_for_death * (node + 1) / 2), event, EVENT_SLOPE, entry)
            alive += weight / 2 * np.exp(-_cumulative(death, DEATH_SLOPE, entry, age))
        return but_for_death * alive

    def mean_risk(self, people: pl.DataFrame, systematic: np.ndarray) -> float:
        """Among those who are well at entry."""
        earlier = _cumulative(self._event_level(systematic), EVENT_SLOPE, 0, people["age"].to_numpy())
        return float(np.average(self.expected(people, systematic), weights=np.exp(earlier.min() - earlier)))

    def draw(self, people: pl.DataFrame, systematic: np.ndarray, random: np.random.Generator) -> dict[str, np.ndarray]:
        entry = people["age"].to_numpy()
        onset = _age_at(random.standard_exponential(len(entry)), self._event_level(systematic), EVENT_SLOPE, 0)
        death = _age_at(people["lifespan"].to_numpy(), self._death_level(people), DEATH_SLOPE, entry)
        ends = np.array([entry + people["follow_up"].to_numpy(), onset, death])
        return {
            "status": ends.argmin(axis=0),
            "time": np.ceil(10 * ends.min(axis=0)) / 10,  # Tenths of a year, so that times are tied.
            "risk": np.where(onset <= entry, np.nan, self.expected(people, systematic)),
        }


def with_fates(people: pl.DataFrame, random: np.random.Generator) -> pl.DataFrame:
    """What all of a person's traits share: the cumulative hazard at which they die, and their years of follow-up."""
    follow_up = np.minimum(random.uniform(*_FOLLOW_UP, len(people)), random.exponential(1 / _DROPOUT, len(people)))
    return people.with_columns(lifespan=random.standard_exponential(len(people)), follow_up=follow_up)


def _cumulative(level: np.ndarray, slope: float, start: np.ndarray | float, end: np.ndarray) -> np.ndarray:
    return np.exp(level + slope * (start - 60)) * np.expm1(slope * (end - start)) / slope


def _age_at(cumulative: np.ndarray, level: np.ndarray, slope: float, start: np.ndarray | float) -> np.ndarray:
    """The inverse of `_cumulative`."""
    return start + np.log1p(cumulative * slope * np.exp(-level - slope * (start - 60))) / slope


OUTCOMES: dict[str, type[Outcome]] = {"binary": Binary, "quantitative": Quantitative, "survival": Survival}
