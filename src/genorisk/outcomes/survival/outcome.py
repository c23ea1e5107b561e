"""Time to an event, with delayed entry and a competing event.

Cox's partial likelihood is that of a Poisson model whose baseline hazard is profiled out (Breslow). In that form each
person has a term, a residual and a weight of their own, which is all that solvers and the tuner need:

    expected = exp(linear) · Σ hazard at the event times when the person was at risk
    term     = event · (linear + log hazard at that time) − expected

A competing event ends follow-up as censoring does, so weights are cause-specific log hazard ratios.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from genorisk.model.calibration import Calibration, Modelled, RiskRequest
from genorisk.outcomes.kernels import COX, Likelihood
from genorisk.outcomes.outcome import Outcome

if TYPE_CHECKING:
    from genorisk.outcomes.figures import Measures

_WIDEST = 300  # In log hazard ratios. Their exponentials, and sums of those, stay finite.


@dataclass(frozen=True)
class RiskSets:
    """A person is at risk at the distinct event `times` from number `first` up to but not including `last`."""

    times: np.ndarray
    first: np.ndarray
    last: np.ndarray

    def totals(self, values: np.ndarray) -> np.ndarray:
        """The sum of `values` over the people at risk at each time."""
        size = len(self.times) + 1
        leaving = np.bincount(self.last, values, size) - np.bincount(self.first, values, size)
        return np.cumsum(leaving[:0:-1])[::-1]

    def accumulated(self, hazard: np.ndarray) -> np.ndarray:
        """Each person's sum of `hazard` over the times when they were at risk."""
        cumulative = np.r_[0, np.cumsum(hazard)]
        return cumulative[self.last] - cumulative[self.first]

    def counts(self, events: np.ndarray) -> np.ndarray:
        """How many of the marked people have their event at each time."""
        return np.bincount(self.last, events, len(self.times) + 1)[1:]


@dataclass(frozen=True, eq=False)
class Survival(Outcome):
    """A person is followed from just after `entry` to `time`, which is NaN if unknown.

    event, competing: whether follow-up ended in the one or the other.
    entry_column: the table's column that `entry` came from, or None if everyone enters at 0.
    """

    kind = "survival"
    regression = "Cox regression"
    has_intercept = False
    typical_genetic_variance = 0.7

    time: np.ndarray
    entry: np.ndarray
    event: np.ndarray
    competing: np.ndarray
    entry_column: str | None = None

    @cached_property
    def known(self) -> np.ndarray:
        return ~np.isnan(self.time)

    @property
    def cases(self) -> np.ndarray:
        return self.event

    @property
    def strata(self) -> np.ndarray:
        return self.event + 2 * self.competing

    @property
    def fewest(self) -> int:
        return int(self.event.sum())

    @property
    def counts(self) -> dict[str, int]:
        return {"events": int(self.event.sum()), "competing_events": int(self.competing.sum())}

    def describe(self) -> str:
        return f"{self.known.sum():,} people with {self.event.sum():,} events"

    def columns(self) -> dict[str, np.ndarray]:
        status = self.strata.astype(np.int8) if self.known.all() else np.where(self.known, self.strata, np.nan)
        columns = {"status": status, "time": self.time}
        return columns | {"entry": self.entry} if self.entry_column else columns

    @cached_property
    def risk_sets(self) -> RiskSets:
        times = np.unique(self.time[self.event])
        return RiskSets(times, np.searchsorted(times, self.entry, "right"), np.searchsorted(times, self.time, "right"))

    def hazard(self, relative: np.ndarray, members: np.ndarray | bool = True) -> np.ndarray:
        """Breslow's baseline hazard at each event time, among members with these `relative` hazards."""
        events = self.risk_sets.counts(self.event & members)
        at_risk = np.maximum(self.risk_sets.totals(relative * members), 1e-300)
        return np.divide(events, at_risk, out=np.zeros(len(events)), where=events > 0)

    def log_likelihoods(self, linear: np.ndarray) -> np.ndarray:
        if linear.ndim > 1:
            return np.array([self.log_likelihoods(row) for row in linear]).reshape(linear.shape)
        relative = _relative(linear)
        hazard = self.hazard(relative)
        terms = -relative * self.risk_sets.accumulated(hazard)
        # Dividing by the ties, and adding 1 for each event, makes the sum Breslow's partial likelihood exactly.
        own_hazard = (hazard / self.risk_sets.counts(self.event))[self.risk_sets.last[self.event] - 1]
        terms[self.event] += np.log(relative[self.event] * own_hazard) + 1
        return terms

    def working(self, linear: np.ndarray, members: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        inside = np.broadcast_to(True if members is None else members, linear.shape)
        expected = np.empty(linear.shape)
        for row in np.ndindex(linear.shape[:-1]):
            relative = _relative(linear[row]) * inside[row]
            expected[row] = relative * self.risk_sets.accumulated(self.hazard(relative, inside[row]))
        return (self.event & inside) - expected, expected

    def information(self, design: np.ndarray, linear: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The Poisson model's, less what the profiled hazard absorbs."""
        sets, relative = self.risk_sets, _relative(linear)
        means = np.array([sets.totals(relative * column) for column in design.T])
        means = means.reshape(design.shape[1], len(sets.times)) / np.maximum(sets.totals(relative), 1e-300)
        poisson = (design.T * weights) @ design
        # A column that never varies within a risk set has no information; a trace keeps its weight at 0.
        return poisson - (means * sets.counts(self.event)) @ means.T + 1e-10 * np.diag(np.diag(poisson))

    def weight_slope(self, linear: np.ndarray) -> np.ndarray:
        return np.ones_like(linear)

    def for_kernels(self, members: np.ndarray) -> Likelihood:
        sets, events = self.risk_sets, self.event & members
        return Likelihood(
            family=COX,
            response=events.astype(np.float32),
            members=members.astype(np.float32),
            first=sets.first.astype(np.uint32),
            last=sets.last.astype(np.uint32),
            events=sets.counts(events),
        )

    def calibrate(self, people: Modelled, request: RiskRequest) -> Calibration:
        from genorisk.outcomes.survival.calibration import SurvivalCalibration

        return SurvivalCalibration.of(self, people, request)

    @property
    def measures(self) -> "Measures":
        from genorisk.outcomes.survival.measures import SurvivalMeasures

        return SurvivalMeasures()


def _relative(linear: np.ndarray) -> np.ndarray:
    """Hazards relative to that of the mean linear predictor."""
    return np.exp((linear - linear.mean()).clip(-_WIDEST, _WIDEST), dtype=float)
