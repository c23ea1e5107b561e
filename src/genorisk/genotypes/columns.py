"""Many sparse sums over variants, in one pass over the genotypes.

Each sum's values are rounded to a binary grid of its own, on which float64 adds exactly. So no bit of a result depends
on the other sums, on the order of the variants, or on how the work was divided.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby, pairwise
from math import prod
from typing import Self

import numpy as np

from genorisk.genotypes import column_kernels, lookup_kernel, packed_kernels
from genorisk.genotypes.block import CODE_ORDER
from genorisk.genotypes.dosages import Calls
from genorisk.genotypes.hardcalls import HardCalls
from genorisk.genotypes.lookup_kernel import PEOPLE_PER_STEP
from genorisk.genotypes.matrix import Genotypes
from genorisk.genotypes.sources import Source, Sources
from genorisk.genotypes.sums import Placement, binary_grid
from genorisk.runtime import parallel
from genorisk.runtime.jit import LANES

WIDTH = LANES[64]  # So many additions cost no more than one.
_CODE_ORDER = np.array(CODE_ORDER)
_MOST_VARIANTS_PER_BLOCK = 8192
_MOST_GATHERED = 1 << 21  # Missing calls.
_SMALL_TOTALS = 20e6  # Bytes. Larger totals are too dear to make more than once for each thread.
_FEWEST_PEOPLE_TO_SEND = 2048  # With fewer, sending a variant's values costs more than adding them up.


@dataclass(frozen=True)
class Column:
    """What some ascending `rows` of the `genotypes` add to each person's sum. `values` are in units of `grid`.

    values: (rows, 4). For 0, 1 and 2 copies and a missing call; or, if `of_missing`, four things that a missing call
        adds to four separate sums, each with its own grid.
    """

    genotypes: Genotypes | None
    rows: np.ndarray
    values: np.ndarray
    grid: np.ndarray
    of_missing: bool = False

    @classmethod
    def by_genotype(cls, genotypes: Genotypes, placement: Placement, values: np.ndarray) -> Self:
        """From `values` (variants, 4). Repeated rows are averaged, and variants that add nothing left out."""
        largest = np.abs(values).T
        largest = np.maximum(np.maximum(largest[0], largest[1]), np.maximum(largest[2], largest[3]))
        grid = binary_grid(largest.sum())
        placement, whole = _on_grid(placement.take(largest[placement.source] > 0), values, grid)
        none, two = whole[:, 0].copy(), whole[:, 2].copy()
        whole[:, 0], whole[:, 2] = np.where(placement.swapped, two, none), np.where(placement.swapped, none, two)
        return cls(genotypes, placement.rows, whole, grid)

    @classmethod
    def where_missing(cls, genotypes: Genotypes, placement: Placement, amounts: Sequence[np.ndarray]) -> Self:
        """From up to `WIDTH` amounts for each variant, none of them negative."""
        values, grid = np.zeros((len(amounts[0]), WIDTH)), np.ones(WIDTH)
        for place, amount in enumerate(amounts):
            values[:, place], grid[place] = amount, binary_grid(amount.sum())
        placement, whole = _on_grid(placement, values, grid)
        return cls(genotypes, placement.rows, whole, grid, of_missing=True)

    def between(self, start: int, stop: int) -> Self:
        first, last = np.searchsorted(self.rows, [start, stop])
        return replace(self, rows=self.rows[first:last], values=self.values[first:last])


def _on_grid(placement: Placement, values: np.ndarray, grid: np.ndarray) -> tuple[Placement, np.ndarray]:
    if (np.diff(placement.rows) < 0).any():
        placement = placement.take(np.argsort(placement.rows, kind="stable"))
    whole = values.take(placement.source, axis=0)
    whole /= grid
    repeats = np.bincount(placement.source)
    if repeats.max(initial=0) > 1:
        whole /= repeats[placement.source, None]
    return placement, np.rint(whole, out=whole)


def sum_columns(columns: Sequence[Column], n_people: int, label: str | None = None) -> list[np.ndarray]:
    """Each column's sums: (people,), or (people, `WIDTH`) for one `of_missing`. A row that they share is read once."""
    calls, columns = _in_one_matrix(columns, n_people)
    # Columns of like length waste least when they share a pass of the hard calls' kernel.
    order = sorted(range(len(columns)), key=lambda place: -len(columns[place].rows))
    plain, gaps = ([place for place in order if columns[place].of_missing == kind] for kind in (False, True))
    items = [
        tuple([columns[place].between(*ends) for place in places] for places in (plain, gaps))
        for ends in _stretches(calls, columns)
    ]
    local = not calls.on_disk or n_people < _FEWEST_PEOPLE_TO_SEND
    totals = parallel.spread_sum(_sum_stretch, calls, items, _Totals(), label, local)
    sums = {}
    for place, own in zip([*plain, *gaps], [*totals.plain, *totals.gaps], strict=True):
        sums[place] = own[:n_people]
        sums[place] *= columns[place].grid
    return [sums[place] for place in range(len(columns))]


@dataclass
class _Totals:
    """plain: (columns, people). gaps: (columns, people, `WIDTH`). They add in place, since they can be large."""

    plain: np.ndarray = field(default_factory=partial(np.zeros, 0))
    gaps: np.ndarray = field(default_factory=partial(np.zeros, 0))

    def __add__(self, other: "_Totals") -> "_Totals":
        if self.plain.ndim == 1:
            return other
        self.plain += other.plain
        self.gaps += other.gaps
        return self


def _in_one_matrix(columns: Sequence[Column], n_people: int) -> tuple[Sources, list[Column]]:
    """Each distinct source once, and the columns with their rows there. Matching adds sources of a score's own."""
    starts: dict[int, int] = {}
    parts: list[Source] = []
    moved, end = [], 0
    for column in columns:
        assert column.genotypes is not None
        sources = column.genotypes.sources
        for source in sources:
            if id(source) not in starts:
                starts[id(source)], end = end, end + len(source)
                parts.append(source)
        own = np.cumsum([0, *map(len, sources)])[:-1]
        shifts = np.array([starts[id(source)] for source in sources], int) - own
        rows, values = column.rows, column.values
        if shifts.any():
            rows = rows + shifts[np.searchsorted(own, rows, "right") - 1]
            if (np.diff(rows) < 0).any():
                ascending = np.argsort(rows, kind="stable")
                rows, values = rows[ascending], values[ascending]
        moved.append(replace(column, genotypes=None, rows=rows, values=values))
    return Sources(parts, n_people), moved


def _stretches(calls: Sources, columns: Sequence[Column]) -> list[tuple[int, int]]:
    """Runs of rows with about equal work; at least one."""
    entries = np.zeros(sum(map(len, calls.parts)) + 1, np.int32)
    for column in columns:
        entries[column.rows] += 1
    blocks = 1 + int(np.count_nonzero(entries)) // calls.block_size(_MOST_VARIANTS_PER_BLOCK)
    small = 8 * WIDTH * len(columns) * calls.n_people < _SMALL_TOTALS
    count = min(blocks, parallel.thread_count() * (8 if small else 1))
    work = np.cumsum(np.minimum(entries, WIDTH) + entries)
    return list(pairwise([0, *np.searchsorted(work, work[-1] * np.arange(1, count) / count), len(entries)]))


def _sum_stretch(calls: Sources, item: tuple[list[Column], ...]) -> _Totals:
    plain, gaps = item
    padded = -(-calls.n_people // PEOPLE_PER_STEP) * PEOPLE_PER_STEP
    totals = _Totals(np.zeros((len(plain), padded)), _aligned_zeros(len(gaps), calls.n_people, WIDTH))
    needed = np.zeros(sum(map(len, calls.parts)), bool)
    for column in (*plain, *gaps):
        needed[column.rows] = True
    rows, places = np.flatnonzero(needed), np.cumsum(needed) - 1
    ends = _block_ends(calls, rows)
    first_rows = np.r_[rows, len(needed)][ends]
    cuts = [np.searchsorted(column.rows, first_rows).tolist() for column in plain]
    hard, missing = _HardSums(len(plain), padded), _MissingCalls(calls.n_people, int(np.diff(ends).max(initial=0)))
    for number, (start, stop) in enumerate(pairwise(ends)):
        block = calls.read(rows[start:stop])
        entries = {
            lane: (places[column.rows[span]] - start, column.values[span])
            for lane, (column, cut) in enumerate(zip(plain, cuts, strict=True))
            if (span := slice(cut[number], cut[number + 1])).stop > span.start
        }
        if isinstance(block, HardCalls):
            hard.add(block, entries)
        else:
            for lane, (variants, values) in entries.items():
                column_kernels.add_dosages(block.units, variants, values, totals.plain[lane, : calls.n_people])
        if gaps and (missing.take_in(block) or stop == len(rows)):
            edges, people = missing.hand_over()
            first = stop - (len(edges) - 1)
            for column, own in zip(gaps, totals.gaps, strict=True) if len(people) else ():
                part = column.between(rows[first], rows[stop - 1] + 1)
                column_kernels.add_where_missing(edges, people, places[part.rows] - first, part.values, own)
    hard.add_to(totals.plain)
    return totals


def _aligned_zeros(*shape: int) -> np.ndarray:
    """Starting on a cache line, so that no vector straddles two."""
    space = np.zeros(prod(shape) + 8)
    start = -space.ctypes.data % 64 // 8
    return space[start : start + prod(shape)].reshape(shape)


def _block_ends(calls: Sources, rows: np.ndarray) -> np.ndarray:
    """No block spans two sources, since a few dosages would make dosages of all its hard calls."""
    borders = np.unique(np.r_[0, np.searchsorted(rows, np.cumsum([len(part) for part in calls.parts]))]).tolist()
    size = calls.block_size(_MOST_VARIANTS_PER_BLOCK)
    return np.concatenate([*(np.arange(start, stop, size) for start, stop in pairwise(borders)), [len(rows)]])


class _HardSums:
    """The sums over hard calls, in the order that suits the kernel which this processor allows."""

    def __init__(self, n_sums: int, n_people: int) -> None:
        self._singly = lookup_kernel.is_available()
        self._totals = _aligned_zeros(*((n_sums, n_people) if self._singly else (-(-n_sums // WIDTH), n_people, WIDTH)))

    def add(self, block: HardCalls, entries: dict[int, tuple[np.ndarray, np.ndarray]]) -> None:
        """Each listed sum gains the values of its own variants of the block."""
        if self._singly:
            packed = HardCalls(np.ascontiguousarray(block.packed), block.n_people).packed
            for lane, (variants, values) in entries.items():
                lookup_kernel.add_hard_calls(packed, variants, values, _CODE_ORDER, self._totals[lane])
            return
        for bundle, members in groupby(entries, lambda lane: lane // WIDTH):
            lanes = list(members)
            used = np.unique(np.concatenate([entries[lane][0] for lane in lanes]))
            table = np.zeros((-(-len(used) // 16) * 16, 4, WIDTH))
            for lane in lanes:
                variants, values = entries[lane]
                column_kernels.fill_lane(np.searchsorted(used, variants), values, _CODE_ORDER, table, lane % WIDTH)
            packed_kernels.sum_over_variants(block.take_variants(used).packed, table, self._totals[bundle])

    def add_to(self, totals: np.ndarray) -> None:
        for lane, own in enumerate(totals):
            if self._singly:
                own += lookup_kernel.in_peoples_order(self._totals[lane])
            else:
                own += self._totals[lane // WIDTH, :, lane % WIDTH]


class _MissingCalls:
    """Who lacks a call at each variant, gathered over several blocks so that totals are fetched less often."""

    def __init__(self, n_people: int, largest_block: int) -> None:
        # Only the pages that missing calls fill take up memory.
        self._people = np.empty(_MOST_GATHERED + largest_block * n_people + 2, np.int32)
        self._edges = [np.zeros(1, np.int64)]

    def take_in(self, block: Calls) -> bool:
        """Whether they must now be handed over."""
        size, edges = self._edges[-1][-1], np.empty(len(block) + 1, np.int64)
        if isinstance(block, HardCalls):
            column_kernels.missing_hard_calls(block.packed, block.n_people, edges, self._people[size:])
        else:
            column_kernels.missing_dosages(block.units, edges, self._people[size:])
        self._edges.append(size + edges[1:])
        return size + edges[-1] > _MOST_GATHERED

    def hand_over(self) -> tuple[np.ndarray, np.ndarray]:
        """`edges` and `people`, as the kernels have them, of the blocks since the last time."""
        edges, self._edges = np.concatenate(self._edges), self._edges[:1]
        return edges, self._people[: edges[-1]]
