"""LD as a type: variants in the order of the genome, and their correlations within blocks."""

import mmap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Protocol, TypeVar

import numpy as np
import polars as pl

from genorisk.errors import InputError, people_text
from genorisk.genotypes import Genotypes, allele_frequency, evenly_spaced
from genorisk.ld import kernels
from genorisk.ld.edges import Prices, chromosome_starts, find_edges
from genorisk.ld.panel import Panel
from genorisk.runtime import parallel
from genorisk.runtime.checkpoints import stage

Item = TypeVar("Item")
Value = TypeVar("Value")

MOST_PEOPLE = 20_000
LARGEST_BLOCK = 4096
_FEWEST_COPIES, _LOWEST_CALL_RATE = 5, 0.9
_REGION = 2048  # Variants to a task, rounded to whole blocks.
_FEWEST_REGIONS = 32
_MOST_HELD = 650e6  # Bytes.
_PAIR_PRICE = 0.5  # Of the r² that chance gives two variants, which is 1 / people.


@dataclass(frozen=True)
class Blocks:
    """Some blocks, end to end. `edges` start at 0; see `kernels` for the `triangles`."""

    triangles: np.ndarray
    edges: np.ndarray

    @cached_property
    def _offsets(self) -> np.ndarray:
        sizes = np.diff(self.edges)
        return np.r_[0, np.cumsum(sizes * (sizes - 1) // 2)]

    def __len__(self) -> int:
        return len(self.edges) - 1

    def span(self, block: int) -> slice:
        return slice(self.edges[block], self.edges[block + 1])

    def triangle(self, block: int) -> np.ndarray:
        return self.triangles[self._offsets[block] : self._offsets[block + 1]]

    def correlations(self, block: int, members: np.ndarray | None = None) -> np.ndarray:
        """The float32 matrix of a block, or of its ascending `members`."""
        if members is None:
            members = np.arange(self.edges[block + 1] - self.edges[block])
        matrix = np.empty((len(members), len(members)), np.float32)
        kernels.window(self.triangle(block), members, matrix)
        return matrix


class Store(Protocol):
    """Where correlations come from. If it is `on_disk`, a cluster's workers can be sent it."""

    @property
    def on_disk(self) -> bool: ...

    def triangles(self, edges: np.ndarray) -> np.ndarray:
        """Of one of `Ld.regions`."""


@dataclass(frozen=True, eq=False)
class Ld:
    """Correlations among `n_people`, taken as 0 between blocks.

    variants: `chrom`, `pos`, `id`, `allele` and `other`, with the `frequency` of `allele` and the `variance` of its
    count, and the `row` of the panel that each is.
    edges: the first variant of each block, and then the number of variants.
    """

    variants: pl.DataFrame
    edges: np.ndarray
    n_people: int
    store: Store

    @cached_property
    def _held(self) -> dict[int, np.ndarray]:
        return {}

    @cached_property
    def regions(self) -> list[np.ndarray]:
        """The edges of runs of blocks, which are the unit of work and of storage."""
        firsts = np.unique(self.edges[:-1] // _REGION, return_index=True)[1]
        return [self.edges[a : b + 1] for a, b in zip(firsts, [*firsts[1:], len(self.edges) - 1], strict=True)]

    @property
    def spans(self) -> list[slice]:
        """The variants of each region."""
        return [slice(edges[0], edges[-1]) for edges in self.regions]

    def some_of(self, regions: Sequence[int]) -> list[int]:
        """Evenly spread regions, as many as are ever held: for work that visits them again and again."""
        share = _MOST_HELD / max(self._bytes[list(regions)].sum(), 1)
        return evenly_spaced(np.array(regions), max(_FEWEST_REGIONS, int(share * len(regions)))).tolist()

    def map(
        self,
        function: Callable[[Blocks, Item], Value],
        items: dict[int, Item],
        label: str | None = None,
        again: bool = False,
    ) -> Iterator[Value]:
        """`function(blocks, item)` for each region that `items` has, on threads or the cluster.

        Regions are held if all fit in memory; or, as far as they fit, if they are wanted `again`. The rest are read or
        computed afresh each time, to the same last bit.
        """
        if parallel.on_cluster() and self.store.on_disk:
            tasks = [(self.regions[region], item) for region, item in items.items()]
            return parallel.spread(partial(_from_store, function), self.store, tasks, label)
        room, held = min(_MOST_HELD, parallel.room_for(2)), self._held
        new = np.array([region for region in items if region not in held], int)
        fitting = self._bytes[list(held)].sum() + np.cumsum(self._bytes[new]) <= room
        kept = set(new[fitting].tolist()) if again or self._bytes.sum() <= room else set()

        def apply(region: int) -> Value:
            edges = self.regions[region]
            triangles = held[region] if region in held else self.store.triangles(edges)
            if region in kept:
                held[region] = _in_own_pages(triangles)
            return function(Blocks(triangles, edges - edges[0]), items[region])

        return parallel.imap(apply, list(items), label)

    def release(self) -> None:
        """Free the regions that are held."""
        self._held.clear()

    @cached_property
    def _bytes(self) -> np.ndarray:
        return np.array([2 * count_pairs(edges) for edges in self.regions])

    @cached_property
    def scores(self) -> np.ndarray:
        """Each variant's LD score: its r² summed over its block, less what chance adds in a panel of this size."""
        return self._scores_in(range(len(self.regions)))

    @cached_property
    def mean_score(self) -> float:
        """Of `scores`, from only some regions if there are very many."""
        return max(float(self._scores_in(self.some_of(range(len(self.regions)))).mean()), 1)

    def _scores_in(self, regions: Sequence[int]) -> np.ndarray:
        squares = np.concatenate(list(self.map(_sum_squares, dict.fromkeys(regions), "LD scores", again=True)))
        sizes = np.concatenate([np.diff(self.regions[region]) for region in regions])
        return 1 + squares - (np.repeat(sizes - 1, sizes) - squares) / (self.n_people - 2)


def _in_own_pages(values: np.ndarray) -> np.ndarray:
    """A copy whose memory goes back to the system when it is freed, as that of the heap seldom does."""
    copy = np.frombuffer(mmap.mmap(-1, max(values.nbytes, 1)), values.dtype, len(values))
    copy[:] = values
    return copy


def count_pairs(edges: np.ndarray) -> int:
    sizes = np.diff(edges)
    return int((sizes * (sizes - 1) // 2).sum())


def _from_store(function: Callable[[Blocks, Item], Value], store: Store, task: tuple[np.ndarray, Item]) -> Value:
    edges, item = task
    return function(Blocks(store.triangles(edges), edges - edges[0]), item)


def _sum_squares(blocks: Blocks, _: None) -> np.ndarray:
    totals = np.zeros(blocks.edges[-1], np.float32)
    for block in range(len(blocks)):
        kernels.sum_squares(blocks.triangle(block), totals[blocks.span(block)])
    return totals


def measure_ld(genotypes: Genotypes, people: np.ndarray, rows: np.ndarray, maf: float = 0.01) -> Ld:
    """The LD of the ascending `rows` among `people`, of whom at most `MOST_PEOPLE` are used.

    Variants are left out if they are rarer than `maf`, or too rare or too often missing for LD to be measured.
    """
    members = np.zeros(genotypes.n_people, bool)
    people = evenly_spaced(people, MOST_PEOPLE)
    members[people] = True
    counts = genotypes.counts(rows, members)
    frequency, called = allele_frequency(counts), np.maximum(counts[:, :3].sum(axis=1), 1)
    variance = (counts[:, 1] + 4.0 * counts[:, 2]) / called - 4 * frequency**2
    minor = np.minimum(frequency, 1 - frequency)
    usable = (minor >= np.maximum(maf, _FEWEST_COPIES / (2 * called))) & (variance > 0)
    usable &= called >= _LOWEST_CALL_RATE * len(people)
    if not usable.any():
        raise InputError(
            f"None of the {len(rows):,} variants is common enough, and called often enough, to measure its LD among "
            f"{people_text(len(people))}. Give --ld a larger panel, or lower --maf."
        )
    variants = genotypes.variants[rows].with_columns(row=rows, frequency=frequency, variance=variance)
    variants = variants.filter(usable)
    panel = Panel(genotypes.calls, people, variants["row"].to_numpy(), variants["frequency"].to_numpy())
    prices = Prices(pair=_PAIR_PRICE / min(len(people), 1000), cut=1.0, largest=LARGEST_BLOCK, people=512)
    edges = stage("finding LD blocks", find_edges, panel, chromosome_starts(variants["chrom"]), prices)
    return Ld(variants, edges, len(people), panel)
