"""The genotype matrix: its variants, its people, and the sources that hold the calls."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol, Self, TypeVar

import numpy as np
import polars as pl

from genorisk import parallel
from genorisk.genotypes.alleles import chromosome_order, physical_chromosome
from genorisk.genotypes.block import Block, Groups, PersonWeights
from genorisk.genotypes.dosages import Calls, stack

Value = TypeVar("Value")

_CALLS_PER_BLOCK = 1 << 25
_MOST_VARIANTS_PER_BLOCK = 8192
NOT_AUTOSOMES = ["X", "Y", "XY", "MT"]


class Source(Protocol):
    """One file of genotypes. It pickles as its path and shape, never as its contents."""

    def __len__(self) -> int: ...

    def read(self, rows: np.ndarray) -> Calls:
        """The listed variants, ascending, with people in the matrix's order."""

    def reordered(self, order: np.ndarray) -> Self:
        """The same file, yielding the listed people in that order."""


@dataclass(frozen=True)
class Unread:
    """The variants of the files that nobody asked for. The matcher needs them to tell an overlap from chance."""

    count: int
    chromosomes: frozenset[str]


@dataclass(frozen=True)
class Genotypes:
    """Genotypes of `people` at `variants`.

    variants: `chrom`, `pos` (0 if unknown), `id`, `allele` (the counted one) and `other`.
    people: `fid` and `iid` as the file writes them, `sex` (1 male, 2 female, 0 unknown), and the
    file's own `status` as text.
    poorly_imputed: the variants below `--min-info`, if it was given.
    only_carried: whether the files seem to omit sites where everyone has the reference allele.
    names_reference: whether `other` is known to be the reference allele.
    """

    variants: pl.DataFrame
    people: pl.DataFrame
    sources: Sequence[Source]
    has_dosages: bool = False
    poorly_imputed: np.ndarray | None = None
    unread: Unread | None = None
    only_carried: bool = False
    names_reference: bool = False

    @property
    def n_variants(self) -> int:
        return len(self.variants)

    @property
    def n_people(self) -> int:
        return len(self.people)

    @cached_property
    def autosomal(self) -> np.ndarray:
        return ~self.on(*NOT_AUTOSOMES)

    @cached_property
    def chromosomes(self) -> list[str]:
        """Those that the files cover, read or not, with the pseudoautosomal regions as X."""
        read = self.variants.select(physical_chromosome(pl.col("chrom").unique())).to_series()
        return sorted({*read, *(self.unread.chromosomes if self.unread else ())}, key=chromosome_order)

    def __repr__(self) -> str:
        return f"Genotypes({self.n_people:,} people, {self.n_variants:,} variants)"

    def on(self, *chromosomes: str) -> np.ndarray:
        return self.variants["chrom"].is_in(chromosomes).to_numpy()

    def read(self, rows: np.ndarray) -> Calls:
        """The listed variants, which must be ascending."""
        starts = np.cumsum([0, *map(len, self.sources)])
        pieces = np.split(rows, np.searchsorted(rows, starts[1:-1]))
        blocks = [
            source.read(piece - start)
            for source, start, piece in zip(self.sources, starts, pieces, strict=False)
            if len(piece)
        ]
        return blocks[0] if len(blocks) == 1 else stack(blocks)

    def map_blocks(
        self,
        function: Callable[[Block, slice], Value],
        rows: np.ndarray,
        label: str | None = None,
        block_size: int | None = None,
    ) -> Iterator[Value]:
        """`function(block, span)` for consecutive spans of the ascending `rows`, in order.

        The spans depend on the matrix's shape alone, not on threads, memory or file boundaries.
        """
        size = block_size or max(64, min(_MOST_VARIANTS_PER_BLOCK, _CALLS_PER_BLOCK // self.n_people // 64 * 64))
        spans = [slice(start, min(start + size, len(rows))) for start in range(0, len(rows), size)]
        return parallel.imap(lambda span: function(self.read(rows[span]), span), spans, label)

    def levels(self, rows: np.ndarray, people: np.ndarray) -> np.ndarray:
        """uint8 (ascending `rows`, listed `people`); see `levels`."""
        out = np.empty((len(rows), len(people)), np.uint8)

        def fill(block: Block, span: slice) -> None:
            out[span] = block.levels(people)

        list(self.map_blocks(fill, rows, block_size=1024))
        return out

    def sum_over_variants(self, rows: np.ndarray, values: np.ndarray, label: str | None = None) -> np.ndarray:
        """Each person's sum of `values[variant, genotype]` (rows, 4, k); `rows` in any order."""
        order = np.argsort(rows, kind="stable")
        totals = np.zeros((self.n_people, values.shape[2]))

        def partial(block: Block, span: slice) -> np.ndarray:
            return block.sum_over_variants(values[order[span]])

        for part in self.map_blocks(partial, rows[order], label):
            totals += part
        return totals

    def sum_over_people(self, rows: np.ndarray, weights: PersonWeights) -> np.ndarray:
        """`Gᵀ·R` (ascending `rows`, k)."""
        parts = self.map_blocks(lambda block, _: block.sum_over_people(weights), rows, block_size=4096)
        return np.concatenate([np.empty((0, len(weights.tables)), np.float32), *parts])

    def counts(self, rows: np.ndarray, members: np.ndarray) -> np.ndarray:
        """Genotype counts (ascending `rows`, 4) in one group of people."""
        group = Groups(members[None])
        parts = self.map_blocks(lambda block, _: block.counts(group)[:, 0], rows)
        return np.concatenate([np.empty((0, 4), np.int32), *parts])


def allele_frequency(counts: np.ndarray) -> np.ndarray:
    """The counted allele's frequency, from counts (..., 4); 0 where nobody is called."""
    return (counts[..., 1] + 2.0 * counts[..., 2]) / np.maximum(
        2 * (counts[..., 0] + counts[..., 1] + counts[..., 2]), 1
    )


def missing_rate(counts: np.ndarray) -> np.ndarray:
    return counts[..., 3] / np.maximum(counts[..., 0] + counts[..., 1] + counts[..., 2] + counts[..., 3], 1)


def evenly_spaced(rows: np.ndarray, most: int) -> np.ndarray:
    """At most `most` of the rows, spread over all of them."""
    return rows if len(rows) <= most else rows[np.arange(most) * len(rows) // most]
