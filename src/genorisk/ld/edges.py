"""Where to cut the genome into blocks, from the data alone.

A cut loses the LD that crosses it. A larger block keeps more pairs whose correlation is only the panel's noise, and
costs more. The cuts minimise the r² lost plus a price for each pair that is kept.
"""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from genorisk.genotypes import evenly_spaced
from genorisk.genotypes.sources import spans
from genorisk.ld.panel import Panel
from genorisk.runtime import parallel

_CHANCE = 12  # r² times the number of people, up to which a pair counts as unlinked.
# Distant pairs are many, so a sample of them will do: every n-th variant stands for pairs this far apart.
_SCALES = ((1, 0, 48), (4, 48, 384), (16, 384, 3072))
_TILE, _SPAN = 64, 4096
_SPACING = 16  # The best cut in each stretch of so many variants is a candidate.


@dataclass(frozen=True)
class Prices:
    """What each `pair` within a block and each `cut` count for, in r²; and how many `people` to look at."""

    pair: float
    cut: float
    largest: int
    people: int


def chromosome_starts(chromosomes: pl.Series) -> np.ndarray:
    """The first variant of each, and then the number of variants."""
    return np.r_[0, chromosomes.rle().struct.field("len").cum_sum().to_numpy()].astype(int)


def find_edges(panel: Panel, starts: np.ndarray, prices: Prices) -> np.ndarray:
    """The first variant of each block, and then the number of variants. `starts` is the same for chromosomes."""
    sample, edges = replace(panel, people=evenly_spaced(panel.people, prices.people)), [0]
    scales = tuple(scale for scale in _SCALES if 4 * scale[1] < prices.largest)
    chromosomes = list(zip(starts[:-1].tolist(), starts[1:].tolist(), strict=True))
    tasks = [
        (first + span.start, first + span.stop, last, scales)
        for first, last in chromosomes
        for span in spans(last - first, _SPAN)
    ]
    steps = np.zeros(starts[-1])
    results = parallel.spread(_steps, sample, tasks, "Finding LD blocks", local=not panel.on_disk)
    for (start, *_), own in zip(tasks, results, strict=True):
        steps[start : start + len(own)] += own
    for first, last in chromosomes:
        crossing = np.r_[0, np.cumsum(steps[first : last - 1])]
        edges += [first + cut for cut in _cheapest_cuts(crossing + prices.cut, prices.pair, prices.largest)]
    return np.array(edges)


def _steps(panel: Panel, task: tuple[int, int, int, tuple[tuple[int, int, int], ...]]) -> np.ndarray:
    """For the pairs that begin in a span: the r² that begins at each variant, less that which ends there."""
    start, stop, last, scales = task
    steps = np.zeros(min(stop + scales[-1][2], last) - start)
    for stride, nearest, furthest in scales:
        values = panel.standardised(slice(start, min(stop + furthest, last), stride))
        own, n_first, reach = steps[::stride], -(-(stop - start) // stride), furthest // stride
        apart = np.arange(_TILE + reach) - np.arange(_TILE)[:, None]
        counted = ((apart > nearest // stride) & (apart <= reach)).astype(np.float32) * stride**2
        for tile in spans(n_first, _TILE):
            linked = np.square(values[tile] @ values[tile.start : tile.stop + reach].T)
            linked *= (linked > _CHANCE / len(panel.people)) * counted[: len(linked), : linked.shape[1]]
            own[tile] += linked.sum(axis=1)
            own[tile.start : tile.start + linked.shape[1]] -= linked.sum(axis=0)
    return steps


def _cheapest_cuts(crossing: np.ndarray, pair_price: float, largest: int) -> list[int]:
    """The end of each block, by dynamic programming. `crossing[i]` is the r² lost by a cut before variant i."""
    stretches = np.pad(crossing[1:], (0, -(len(crossing) - 1) % _SPACING), constant_values=np.inf).reshape(-1, _SPACING)
    places = np.r_[0, 1 + _SPACING * np.arange(len(stretches)) + stretches.argmin(axis=1), len(crossing)]
    lost, earliest = np.r_[crossing, 0][places], np.searchsorted(places, places - largest)
    total, previous = np.zeros(len(places)), np.zeros(len(places), int)
    for end in range(1, len(places)):
        options = slice(earliest[end], end)
        costs = total[options] + pair_price / 2 * (places[end] - places[options]) ** 2
        best = costs.argmin()
        total[end], previous[end] = costs[best] + lost[end], earliest[end] + best
    cuts, end = [], len(places) - 1
    while end:
        cuts.append(int(places[end]))
        end = previous[end]
    return cuts[::-1]
