"""Hazards that are constant between edges, and the chance of an event that they imply."""

from dataclasses import dataclass
from typing import Self

import numpy as np

_ROUNDING = 1e-9  # So that 74.9 + 10.1 still counts as 85.


@dataclass(frozen=True)
class Hazard:
    """`rates[k]` events per person and unit of time, from `edges[k]` up to `edges[k + 1]`. Unknown elsewhere."""

    edges: list[float]
    rates: list[float]

    @property
    def start(self) -> float:
        return self.edges[0]

    @property
    def end(self) -> float:
        return self.edges[-1]

    def at(self, times: np.ndarray) -> np.ndarray:
        """The rate from each time on."""
        return np.array(self.rates)[np.searchsorted(self.edges, times, "right") - 1]

    def cumulative(self, times: np.ndarray) -> np.ndarray:
        return np.interp(times, self.edges, np.r_[0, np.cumsum(np.diff(self.edges) * self.rates)])

    def covers(self, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        return (start >= self.start - _ROUNDING) & (end <= self.end + _ROUNDING)

    def is_sound(self) -> bool:
        in_order = len(self.edges) == len(self.rates) + 1 > 1 and (np.diff(self.edges) > 0).all()
        return bool(in_order and min(self.rates) >= 0)

    def split_at(self, times: np.ndarray) -> Self:
        """The same hazard, with more edges."""
        edges = np.union1d(self.edges, times[(times > self.start) & (times < self.end)])
        return type(self)(edges.tolist(), self.at(edges[:-1]).tolist())


def event_risk(
    event: Hazard,
    competing: Hazard | None,
    *,
    start: np.ndarray,
    end: np.ndarray,
    hazard_ratio: np.ndarray,
    competing_ratio: np.ndarray | float = 1.0,
) -> np.ndarray:
    """The chance that someone who has had neither event at `start` has this one first, and by `end`.

    It is ∫ h(t)·exp(−∫ h + m) dt, where h and m are the two hazards times the person's ratios. Where both are
    constant for a time d, that is exactly h / (h + m) · (1 − exp(−(h + m)·d)) of those still free of both.
    NaN for anyone whose span is not wholly known: nothing is extrapolated.
    """
    competing = competing or Hazard([event.start, event.end], [0.0])
    edges = np.union1d(event.edges, competing.edges)
    edges = edges[event.covers(edges, edges) & competing.covers(edges, edges)]
    shape = np.broadcast(start, end, hazard_ratio, competing_ratio).shape
    risk, free = np.zeros(shape), np.ones(shape)
    for low, high, rate, competing_rate in zip(
        edges[:-1], edges[1:], event.at(edges[:-1]), competing.at(edges[:-1]), strict=True
    ):
        exposure = np.maximum(np.minimum(end, high) - np.maximum(start, low), 0)
        if not exposure.any():
            continue
        own = rate * hazard_ratio
        either = own + competing_rate * competing_ratio
        leaving = free * -np.expm1(-either * exposure)
        risk += leaving * own / np.maximum(either, 1e-300)
        free -= leaving
    known = event.covers(start, end) & competing.covers(start, end) & ~np.isnan(hazard_ratio * competing_ratio)
    return np.where(known, risk, np.nan)
