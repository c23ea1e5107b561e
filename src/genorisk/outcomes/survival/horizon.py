"""Who had the event within a horizon, when some people were not followed that long.

People whose fate is known stand in for the censored, each weighted by one over the chance of staying uncensored.
The weighted share of cases is then the Aalen–Johansen estimate of cumulative incidence.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from genorisk.outcomes.survival.outcome import Survival

_HEAVIEST = 20  # The most people that one may stand for.


@dataclass(frozen=True)
class AtHorizon:
    """case: who had the event by the horizon. Someone who had the competing event first is known not to.
    weights: 0 for those censored before the horizon.
    passed: how many times of censoring each person is known to have stayed through.
    at_risk, lost: at each such time, how many people could have been censored, and how many were.
    """

    case: np.ndarray
    weights: np.ndarray
    passed: np.ndarray
    at_risk: np.ndarray
    lost: np.ndarray

    @classmethod
    def of(cls, outcome: Survival, horizon: float) -> Self:
        """The horizon counts from each person's entry."""
        duration, event = durations(outcome), outcome.event
        censored = ~event & ~outcome.competing & (duration < horizon)
        times, lost = np.unique(duration[censored], return_counts=True)
        passed = np.searchsorted(times, duration)  # At a tie, events come before censoring.
        at_risk = _beyond(passed, np.ones(len(passed)), len(times)) + lost
        staying = np.r_[1, np.cumprod(1 - lost / at_risk)]
        weights = np.divide(1, staying[passed], out=np.zeros(len(passed)), where=~censored)
        return cls(event & (duration <= horizon), weights, passed, at_risk, lost)

    @property
    def is_reached(self) -> bool:
        """Whether enough people were followed to the horizon to stand in for those who were not."""
        return bool(np.isclose(self.weights.mean(), 1) and self.weights.max() <= _HEAVIEST)

    def mean(self, values: np.ndarray) -> tuple[float, np.ndarray]:
        """What `values` would average if nobody were censored, and each person's part in the error of that."""
        terms = self.weights * values / len(values)
        return float(terms.sum()), self.influence(terms) - terms.mean()

    def influence(self, terms: np.ndarray) -> np.ndarray:
        """Each person's part in a sum of weighted `terms`: their own term, and their effect on others' weights."""
        stayed = np.maximum(self.at_risk - self.lost, 1)
        inherited = np.r_[_beyond(self.passed, terms, len(self.lost)) / stayed, 0]
        expected = np.r_[0, np.cumsum(inherited[:-1] * self.lost / self.at_risk)]
        censored = self.weights == 0
        return terms + censored * inherited[self.passed] - expected[self.passed + censored]

    def auc(self, values: np.ndarray) -> tuple[float, np.ndarray]:
        """The chance that a case has a higher value than a non-case, and each person's part in its error.

        This is the cumulative/dynamic AUC of Blanche et al. (2013), with competing events among the controls.
        """
        ranks = np.unique(values, return_inverse=True)[1]
        of_cases, of_controls = self.weights * self.case, self.weights * ~self.case
        of_cases, of_controls = of_cases / of_cases.sum(), of_controls / of_controls.sum()
        controls_below, cases_above = _share_below(ranks, of_controls), 1 - _share_below(ranks, of_cases)
        area = float(of_cases @ controls_below)
        return area, self.influence(of_cases * (controls_below - area) + of_controls * (cases_above - area))


def durations(outcome: Survival) -> np.ndarray:
    """How long each person was followed. One age less another is not exact, yet 60.1 − 50.1 must reach 10."""
    return (outcome.time - outcome.entry).round(9)


def _beyond(passed: np.ndarray, values: np.ndarray, n_times: int) -> np.ndarray:
    """At each time of censoring, the sum of `values` over the people who stayed through it."""
    return np.cumsum(np.bincount(passed, values, n_times + 1)[::-1])[::-1][1:]


def _share_below(ranks: np.ndarray, shares: np.ndarray) -> np.ndarray:
    at_rank = np.bincount(ranks, shares)
    return (np.cumsum(at_rank) - at_rank / 2)[ranks]
