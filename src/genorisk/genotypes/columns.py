"""Many sparse sums over variants, in one pass over the genotypes.

Each sum's values are rounded to a binary grid of its own, on which float64 adds exactly. So no bit of a result depends
on the other sums, on the order of the variants, or on how the work was divided.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np

from genorisk.genotypes import column_kernels, packed_kernels
from genorisk.genotypes.block import CODE_ORDER
from genorisk.genotypes.dosages import Calls, Dosages
from genorisk.genotypes.hardcalls import HardCalls
from genorisk.genotypes.matrix import Genotypes
from genorisk.genotypes.sources import Source, Sources
from genorisk.genotypes.sums import Placement, binary_grid
from genorisk.runtime import parallel
from genorisk.runtime.jit import LANES

WIDTH = LANES[64]  # So many sums over hard calls cost no more than one.
_CODE_ORDER = np.array(CODE_ORDER)
_MOST_VARIANTS_PER_BLOCK = 8192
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
    # Columns of like length mostly waste least when they share a pass of the hard calls' kernel.
    order = sorted(range(len(columns)), key=lambda place: (columns[place].of_missing, -len(columns[place].rows)))
    ordered = [columns[place] for place in order]
    n_plain = sum(not column.of_missing for column in columns)
    shape = (-(-n_plain // WIDTH) + len(columns) - n_plain, -(-n_people // 4) * 4, WIDTH)
    items = [(shape, [column.between(*ends) for column in ordered]) for ends in _stretches(calls, columns, shape)]
    local = not calls.on_disk or n_people < _FEWEST_PEOPLE_TO_SEND
    totals = parallel.spread_sum(_sum_stretch, calls, items, _Totals(None), label, local).sums
    totals = np.zeros(shape) if totals is None else totals
    sums = {}
    for rank, place in enumerate(order):
        own = totals[rank - len(order)] if columns[place].of_missing else totals[rank // WIDTH, :, rank % WIDTH]
        sums[place] = own[:n_people]
        sums[place] *= columns[place].grid
    return [sums[place] for place in range(len(columns))]


@dataclass
class _Totals:
    """Sums that add in place, since they can be large."""

    sums: np.ndarray | None

    def __add__(self, other: "_Totals") -> "_Totals":
        if self.sums is None:
            return other
        self.sums += other.sums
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


def _stretches(calls: Sources, columns: Sequence[Column], shape: tuple[int, ...]) -> list[tuple[int, int]]:
    """Runs of rows with about equal work."""
    entries = np.zeros(sum(map(len, calls.parts)), np.int32)
    for column in columns:
        entries[column.rows] += 1
    blocks = -(-np.count_nonzero(entries) // calls.block_size(_MOST_VARIANTS_PER_BLOCK))
    if not blocks:
        return []
    count = min(blocks, parallel.thread_count() * (8 if 8 * np.prod(shape) < _SMALL_TOTALS else 1))
    work = np.cumsum(np.minimum(entries, WIDTH) + entries)
    return list(pairwise([0, *np.searchsorted(work, work[-1] * np.arange(1, count) / count), len(entries)]))


def _sum_stretch(calls: Sources, item: tuple[tuple[int, ...], list[Column]]) -> _Totals:
    """The plain columns come first, `WIDTH` to a row of the totals. Each one `of_missing` has a row to itself."""
    shape, columns = item
    totals = np.zeros(shape)
    filled = [column.rows for column in columns if len(column.rows)]
    if not filled:
        return _Totals(totals)
    first = min(rows[0] for rows in filled)
    needed = np.zeros(max(rows[-1] for rows in filled) + 1 - first, bool)
    for rows in filled:
        needed[rows - first] = True
    rows, places = first + np.flatnonzero(needed), np.cumsum(needed) - 1
    ends = _block_ends(calls, rows)
    cuts = [np.searchsorted(column.rows, np.r_[rows, rows[-1] + 1][ends]).tolist() for column in columns]
    n_plain = sum(not column.of_missing for column in columns)
    # Only the pages that missing calls fill take up memory.
    people = np.empty(int(np.diff(ends).max()) * calls.n_people + 2, np.int32)
    for number, (start, stop) in enumerate(pairwise(ends)):
        block = calls.read(rows[start:stop])
        entries = []
        for column, cut in zip(columns, cuts, strict=True):
            span = slice(cut[number], cut[number + 1])
            entries.append((places[column.rows[span] - first] - start, column.values[span]))
        for row, place in enumerate(range(0, n_plain, WIDTH)):
            _add_bundle(block, entries[place : min(place + WIDTH, n_plain)], totals[row])
        if n_plain < len(columns) and (edges := _missing_calls(block, people))[-1]:
            for place in range(n_plain - len(columns), 0):
                column_kernels.add_where_missing(edges, people, *entries[place], totals[place])
    return _Totals(totals)


def _block_ends(calls: Sources, rows: np.ndarray) -> np.ndarray:
    """No block spans two sources, since a few dosages would make dosages of all its hard calls."""
    borders = np.unique(np.r_[0, np.searchsorted(rows, np.cumsum([len(part) for part in calls.parts]))])
    size = calls.block_size(_MOST_VARIANTS_PER_BLOCK)
    return np.concatenate([*(np.arange(start, stop, size) for start, stop in pairwise(borders)), [len(rows)]])


def _add_bundle(block: Calls, entries: list[tuple[np.ndarray, np.ndarray]], totals: np.ndarray) -> None:
    """Each lane of `totals` (people, lane) gains the `values` of its own `variants` of the block."""
    if isinstance(block, Dosages):
        for lane, (variants, values) in enumerate(entries):
            if len(variants):
                sums = np.zeros(block.n_people)
                column_kernels.add_dosages(block.units, variants, values, sums)
                totals[: block.n_people, lane] += sums
        return
    used = np.zeros(len(block), bool)
    for variants, _ in entries:
        used[variants] = True
    places = np.cumsum(used) - 1
    if places[-1] < 0:
        return
    table = np.zeros((places[-1] // 16 * 16 + 16, 4, WIDTH))
    for lane, (variants, values) in enumerate(entries):
        column_kernels.fill_lane(places, variants, values, _CODE_ORDER, table, lane)
    packed_kernels.sum_over_variants(block.take_variants(np.flatnonzero(used)).packed, table, totals)


def _missing_calls(block: Calls, people: np.ndarray) -> np.ndarray:
    edges = np.empty(len(block) + 1, np.int64)
    if isinstance(block, HardCalls):
        column_kernels.missing_hard_calls(block.packed, block.n_people, edges, people)
    else:
        column_kernels.missing_dosages(block.units, edges, people)
    return edges
