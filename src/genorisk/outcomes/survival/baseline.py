"""A Cox model's baseline hazard, in bins so wide that no person's time can be read from it."""

import numpy as np

from genorisk.outcomes.hazards import Hazard
from genorisk.outcomes.survival.outcome import Survival

FEWEST_AT_RISK = 10
_FEWEST_EVENTS_IN_BIN = 10
_MOST_BINS = 60
_CELLS = 100


def round_step(most: float) -> float:
    """The largest of ..., 0.5, 1, 2, 5, 10, ... that is at most `most`."""
    power = 10.0 ** np.floor(np.log10(most))
    return float(max(step for step in (1, 2, 5) if step * power <= most * (1 + 1e-9)) * power)


def followed_times(outcome: Survival) -> np.ndarray:
    """Round times, close together, over the longest stretch in which enough people were at risk. Perhaps none."""
    entry, time = outcome.entry, outcome.time
    step = round_step((np.quantile(time, 0.99) - np.quantile(entry, 0.01)) / _CELLS)
    first, last = np.floor(entry.min() / step), np.ceil(min(time.max(), entry.min() + 100 * _CELLS * step) / step)
    grid = (np.arange(first, last + 1) * step).round(9)
    at_risk = np.searchsorted(np.sort(entry), grid[1:]) - np.searchsorted(np.sort(time.round(9)), grid[1:])
    starts, ends = np.flatnonzero(np.diff(np.r_[False, at_risk >= FEWEST_AT_RISK, False])).reshape(-1, 2).T
    if not len(starts):
        return grid[:0]
    longest = np.argmax(ends - starts)
    return grid[starts[longest] : ends[longest] + 1]


def binned_hazard(outcome: Survival, hazard_ratio: np.ndarray, grid: np.ndarray) -> Hazard:
    """Events over person-time weighted by `hazard_ratio`, in bins whose edges are among the `followed_times`."""
    entry, time, event = outcome.entry, outcome.time, outcome.event
    by_edge = np.searchsorted(np.sort(time[event].round(9)), grid, "right")
    fewest = max(_FEWEST_EVENTS_IN_BIN, (by_edge[-1] - by_edge[0]) / _MOST_BINS)
    edges = [0]
    for place in range(1, len(grid) - 1):
        if min(by_edge[place] - by_edge[edges[-1]], by_edge[-1] - by_edge[place]) >= fewest:
            edges.append(place)
    edges.append(len(grid) - 1)

    # Where times are coarse, such as yearly visits, an event fell on average halfway since the time before.
    times, place_in_times = np.unique(time, return_inverse=True)
    previous = np.maximum(np.r_[-np.inf, times][place_in_times], entry)
    left = np.where(event | outcome.competing, (previous + time) / 2, time)
    exposure = [hazard_ratio @ (np.clip(edge, entry, left) - entry) for edge in grid[edges]]
    return Hazard(grid[edges].tolist(), (np.diff(by_edge[edges]) / np.diff(exposure).clip(min=1e-9)).tolist())
