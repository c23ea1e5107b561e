"""Absolute risk from relative risks and a population's rates by age, as in iCARE (Pal Choudhury et al., 2020).

A person's hazard is a baseline times their relative risk. The baseline is chosen so that the population, with
its spread of relative risks, falls ill at the rates of the incidence table.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from genorisk.outcomes.hazards import Hazard, event_risk

MALE, FEMALE, EVERYONE = "male", "female", "everyone"
RatesBySex = dict[str, Hazard]  # Under `EVERYONE` alone, or under either sex or both.


@dataclass(frozen=True)
class RelativeRisks:
    """A population's distribution of log relative risks, before anyone has fallen ill."""

    log_values: np.ndarray
    shares: np.ndarray

    @classmethod
    def normal(cls, effect_per_sd: float) -> Self:
        """For a normal score with that log relative risk per SD. A person's own is `effect_per_sd` · z-score."""
        nodes, weights = np.polynomial.hermite_e.hermegauss(80)
        return cls(effect_per_sd * nodes, weights / weights.sum())


def baseline_hazard(incidence: Hazard, population: RelativeRisks) -> Hazard:
    """The hazard at a relative risk of 1 that gives the population its `incidence`.

    People at high risk fall ill first, so the mean relative risk of the rest falls with age. At each birthday the
    cumulative baseline B therefore solves mean(exp(−B · relative risk)) = exp(−cumulative incidence).
    """
    from scipy.optimize import brentq

    incidence = incidence.split_at(np.arange(np.ceil(incidence.start), incidence.end))
    ratios = np.exp(population.log_values)

    def excess_ill(log_baseline: float, share_ill: float) -> float:
        return np.average(-np.expm1(-np.exp(log_baseline) * ratios), weights=population.shares) - share_ill

    def cumulative_baseline(total: float) -> float:
        if total == 0:
            return 0.0
        # The root lies between those for a population all at the highest relative risk and all at the lowest.
        low, high = np.log(total / ratios.max()) - 1, np.log(total / ratios.min()) + 1
        return np.exp(brentq(excess_ill, low, high, args=(-np.expm1(-total),), xtol=1e-13))

    cumulative = [cumulative_baseline(total) for total in incidence.cumulative(np.array(incidence.edges))]
    return Hazard(incidence.edges, (np.diff(cumulative).clip(min=0) / np.diff(incidence.edges)).tolist())


@dataclass(frozen=True)
class RiskByAge:
    """Risks in one population, such as the women of one country. Death does not depend on the relative risk."""

    incidence: Hazard
    mortality: Hazard | None
    baseline: Hazard

    @classmethod
    def of(cls, incidence: Hazard, mortality: Hazard | None, population: RelativeRisks) -> Self:
        return cls(incidence, mortality, baseline_hazard(incidence, population))

    def population_risk(self, age: np.ndarray, later_age: np.ndarray) -> np.ndarray:
        """The mean `risk` of everyone who is well at `age`, which is the tables' own."""
        return event_risk(self.incidence, self.mortality, start=age, end=later_age, hazard_ratio=np.ones(1))

    def risk(self, log_relative_risk: np.ndarray, age: np.ndarray, later_age: np.ndarray) -> np.ndarray:
        """The chance that someone who is well at `age` falls ill by `later_age`; NaN beyond the tables.

        The arguments broadcast, so a row of later ages against a column of people gives each one's curve.
        """
        return event_risk(
            self.baseline, self.mortality, start=age, end=later_age, hazard_ratio=np.exp(log_relative_risk)
        )
