"""The genotype matrix: its variants, its people, and the sources that hold the calls."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self, TypeVar

import numpy as np
import polars as pl

from genorisk.genotypes.alleles import chromosome_order, physical_chromosome
from genorisk.genotypes.block import Block, Groups, PersonWeights
from genorisk.genotypes.dosages import Calls
from genorisk.genotypes.sources import Rearranged, Source, Sources, spans
from genorisk.runtime import parallel

Value = TypeVar("Value")

_WORTH_SENDING = 16
_MOST_VARIANTS_PER_BLOCK = 8192
NOT_AUTOSOMES = ["X", "Y", "XY", "MT"]


@dataclass(frozen=True)
class Unread:
    """The variants of the files that nobody asked for. The matcher needs them to tell an overlap from chance."""

    count: int
    chromosomes: frozenset[str]
    has_rsids: bool = False


@dataclass(frozen=True)
class Listing:
    """How far a file's silence can be read as the reference allele.

    sequenced: its calls come from reads, so a call at a site rules out the alleles that it does not name.
    only_carried: it seems to omit the sites where everyone has the reference allele.
    blank_for_reference: it seems merged from such files, with a missing call for whoever lacked the site.
    """

    sequenced: bool = False
    only_carried: bool = False
    blank_for_reference: bool = False


@dataclass(frozen=True)
class Genotypes:
    """Genotypes of `people` at `variants`.

    variants: `chrom`, `pos` (0 if unknown), `id`, `allele` (the counted one) and `other`.
    people: `fid` and `iid` as the file writes them, `sex` (1 male, 2 female, 0 unknown), and the
    file's own `status` as text.
    poorly_imputed: the variants below `--min-info`, if it was given.
    names_reference: the variants whose `other` allele is known to be REF; None if there are none.
    ends: the last base that each variant speaks of, which for a gVCF's block is far from its `pos`.
    batches: where files hold different people, each group's own genotypes. The whole then has no calls of its own,
        and only `locate` can read it.
    """

    variants: pl.DataFrame
    people: pl.DataFrame
    sources: Sequence[Source]
    has_dosages: bool = False
    poorly_imputed: np.ndarray | None = None
    unread: Unread | None = None
    listing: Listing = Listing()
    names_reference: np.ndarray | None = None
    ends: np.ndarray | None = None
    batches: Sequence["Genotypes"] = ()

    @property
    def only_carried(self) -> bool:
        return self.listing.only_carried

    @cached_property
    def identities(self) -> pl.DataFrame:
        """The variants as `match_variants` should be given them: with what the files say of REF, and their `end`."""
        named = np.zeros(self.n_variants, bool) if self.names_reference is None else self.names_reference
        end = pl.col("pos") if self.ends is None else pl.Series(self.ends)
        return self.variants.with_columns(allele_is_ref=pl.when(pl.Series(named)).then(False), end=end)

    def take_variants(self, rows: np.ndarray) -> Self:
        """The listed variants, in that order. No calls are copied."""

        def taken(values: np.ndarray | None) -> np.ndarray | None:
            return None if values is None else values[rows]

        return replace(
            self,
            variants=self.variants[rows],
            sources=[Rearranged(self.calls, rows)],
            poorly_imputed=taken(self.poorly_imputed),
            names_reference=taken(self.names_reference),
            ends=taken(self.ends),
        )

    def with_variants(self, others: Sequence["Genotypes"]) -> Self:
        """These variants and then those of `others`, which hold the same people in the same order."""
        parts: list[Genotypes] = [self, *others]

        def joined(name: str, unstated: Callable[[Genotypes], np.ndarray]) -> np.ndarray | None:
            if all(getattr(part, name) is None for part in parts):
                return None
            return np.concatenate([unstated(p) if getattr(p, name) is None else getattr(p, name) for p in parts])

        return replace(
            self,
            variants=pl.concat([part.variants for part in parts], rechunk=True),
            sources=[source for part in parts for source in part.sources],
            has_dosages=any(part.has_dosages for part in parts),
            poorly_imputed=joined("poorly_imputed", lambda part: np.zeros(part.n_variants, bool)),
            names_reference=joined("names_reference", lambda part: np.zeros(part.n_variants, bool)),
            ends=joined("ends", lambda part: part.variants["pos"].to_numpy()),
        )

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

    @cached_property
    def calls(self) -> Sources:
        return Sources(self.sources, self.n_people)

    @property
    def product_size(self) -> int:
        """Variants to a block for `Gᵀ·R`. On hard calls it starts by making tables, which only a long block repays."""
        return self.calls.block_size(4096) if self.has_dosages else 4096 if self.n_people < 65_536 else 2048

    def read(self, rows: np.ndarray) -> Calls:
        return self.calls.read(rows)

    def levels(self, rows: np.ndarray, people: np.ndarray) -> np.ndarray:
        return self.calls.levels(rows, people)

    def map_blocks(
        self,
        function: Callable[[Block, slice], Value],
        rows: np.ndarray,
        label: str | None = None,
        block_size: int | None = None,
    ) -> Iterator[Value]:
        """`function(block, span)` for consecutive spans of the ascending `rows`, in order, on threads."""
        return parallel.imap(lambda span: function(self.read(rows[span]), span), self._spans(rows, block_size), label)

    def spread_blocks(
        self, function: Callable[..., Value], rows: np.ndarray, label: str | None = None, block_size: int | None = None
    ) -> Iterator[Value]:
        """The same for `function(block, its rows)`, on the cluster if there is one. See `parallel.spread`."""
        items = [(rows[span], rows[span]) for span in self._spans(rows, block_size)]
        return parallel.spread(partial(_on_block, function), self.calls, items, label, not self.calls.on_disk)

    def sum_blocks(
        self,
        function: Callable[..., Value],
        rows: np.ndarray,
        start: Value,
        *per_variant: np.ndarray,
        label: str | None = None,
        block_size: int | None = None,
    ) -> Value:
        """`start` plus each `function(block, its part of each per_variant)`. See `parallel.spread_sum`."""
        items = [(rows[span], *(values[span] for values in per_variant)) for span in self._spans(rows, block_size)]
        # Work stays here if sending it would cost a good part of reading its genotypes.
        dear = _WORTH_SENDING * sum(values.nbytes for values in per_variant) > len(rows) * self.n_people / 4
        local = dear or not self.calls.on_disk
        return parallel.spread_sum(partial(_on_block, function), self.calls, items, start, label, local)

    def _spans(self, rows: np.ndarray, size: int | None) -> list[slice]:
        """They depend on the matrix's shape alone, not on threads, memory or file boundaries."""
        return spans(len(rows), size or self.calls.block_size(_MOST_VARIANTS_PER_BLOCK))

    def sum_over_variants(self, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Each person's sum of `values[variant, genotype]` (ascending `rows`, 4, k)."""
        parts = self.map_blocks(lambda block, span: block.sum_over_variants(values[span]), rows)
        return sum(parts, np.zeros((self.n_people, values.shape[2])))

    def sum_over_people(self, rows: np.ndarray, weights: PersonWeights) -> np.ndarray:
        """`Gᵀ·R` (ascending `rows`, k)."""
        parts = self.map_blocks(lambda block, _: block.sum_over_people(weights), rows, None, self.product_size)
        return np.concatenate([np.empty((0, len(weights.tables)), np.float32), *parts])

    def counts(self, rows: np.ndarray, members: np.ndarray) -> np.ndarray:
        """Genotype counts (ascending `rows`, 4) in one group of people."""
        group = Groups(members[None])
        parts = self.map_blocks(lambda block, _: block.counts(group)[:, 0], rows)
        return np.concatenate([np.empty((0, 4), np.int32), *parts])


def _on_block(function: Callable[..., Value], calls: Sources, item: tuple[np.ndarray, ...]) -> Value:
    return function(calls.read(item[0]), *item[1:])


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
