"""What the formats that must be decoded have in common: they yield a record for each allele to count."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import combinations_with_replacement, pairwise
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np
import polars as pl

from genorisk.formats.variant_names import physical_name
from genorisk.genotypes import Unread
from genorisk.genotypes.alleles import NO_ID, physical_chromosome

QUALITY_FIELDS = ("R2", "DR2", "INFO", "RSQ")  # Of Minimac, Beagle, IMPUTE and MaCH.
_SAME_QUERY = 2000  # Reading on through this many bases costs less than another look-up.

Region = tuple[str, int, int]


class Record(NamedTuple):
    """`copies` of `allele` in each person, as if diploid: NaN or −9 if missing. `quality` is NaN if not stated."""

    chrom: str
    pos: int
    id: str
    allele: str
    other: str
    quality: float
    copies: np.ndarray


NO_GENOTYPES = "they have no GT, DS or GP"
UNKNOWN_PLOIDY = "they are on X or Y, and without GT it is unknown whether a dosage is out of 1 or of 2"
UNUSABLE = (NO_GENOTYPES, UNKNOWN_PLOIDY)

# Part of a file, for a worker process to read. In place of a record it may yield one of `UNUSABLE`, or the
# chromosome of a record that nobody wants.
Piece = Callable[[], Iterator[Record | str]]


class Sieve(NamedTuple):
    """Lets a variant through by its position or its ID. Chromosomes are the matcher's concern."""

    positions: frozenset[int]
    ids: frozenset[str]

    def passes(self, position: int, name: str) -> bool:
        return position in self.positions or name in self.ids


@dataclass(frozen=True)
class Wanted:
    """Lists of variants, each with `chrom`, `pos` and `id`, that are all a caller needs from a file."""

    lists: Sequence[pl.DataFrame]

    @cached_property
    def places(self) -> pl.DataFrame:
        every = pl.concat(part.select(physical_chromosome(pl.col("chrom")), "pos") for part in self.lists)
        return every.filter(pl.col("pos") > 0).unique().sort("chrom", "pos")

    @cached_property
    def ids(self) -> pl.Series:
        ids = pl.concat(part["id"] for part in self.lists)
        return ids.filter(ids != NO_ID)

    @cached_property
    def positions(self) -> frozenset[int]:
        return frozenset(self.places["pos"].to_list())

    @cached_property
    def sieve(self) -> Sieve:
        return Sieve(self.positions, frozenset(self.ids.to_list()))

    def regions(self, chromosomes: Sequence[str]) -> list[Region]:
        """Stretches that cover the wanted positions, on chromosomes as a file spells them."""
        regions = []
        by_name = self.places.partition_by("chrom", as_dict=True)
        for name in chromosomes:
            if (places := by_name.get((physical_name(name),))) is not None:
                positions = places["pos"].to_numpy()
                gaps = np.diff(positions) > _SAME_QUERY
                starts, stops = positions[np.r_[True, gaps]].tolist(), positions[np.r_[gaps, True]].tolist()
                regions += [(name, start, stop) for start, stop in zip(starts, stops, strict=True)]
        return regions


@dataclass(frozen=True)
class Plan:
    """How to read a file. `whole` says what it holds, if known beforehand; `calls` is a rough measure of the work."""

    pieces: list[Piece]
    calls: float
    whole: Unread | None = None


class Encoded(Protocol):
    """An opened file that must be decoded."""

    path: Path
    people: pl.DataFrame

    @property
    def indexed(self) -> bool:
        """Whether a plan `by_index` looks variants up by position, and so misses those that only their ID finds."""

    def plan(self, wanted: Wanted | None, by_index: bool, parts: int) -> Plan:
        """In about `parts` pieces. `by_index` allows finding the wanted variants by position alone."""


def shares(total: int, parts: int) -> list[slice]:
    """At most `parts` consecutive slices of about one length."""
    edges = np.unique(np.linspace(0, total, parts + 1).astype(int)).tolist()
    return [slice(start, stop) for start, stop in pairwise(edges)]


@cache
def genotype_copies(n_alleles: int, ploidy: int) -> np.ndarray:
    """(genotypes, alleles): copies as if diploid, with genotypes in the order of VCF and BGEN."""
    genotypes = sorted(combinations_with_replacement(range(n_alleles), ploidy), key=lambda alleles: alleles[::-1])
    return np.array([np.bincount(alleles, minlength=n_alleles) for alleles in genotypes], np.float32) * 2 / ploidy


def expected_copies(probabilities: np.ndarray, ploidy: np.ndarray, n_alleles: int) -> np.ndarray:
    """(alleles, people) from genotype probabilities; NaN for anyone whose probabilities do not add up to about 1."""
    copies = np.full((len(ploidy), n_alleles), np.nan, np.float32)
    for level in np.flatnonzero(np.bincount(ploidy)[1:]) + 1:
        table, people = genotype_copies(n_alleles, int(level)), ploidy == level
        if len(table) <= probabilities.shape[1]:
            theirs = probabilities[people, : len(table)]
            total = theirs @ np.ones((len(table), 1), np.float32)
            copies[people] = theirs @ table / np.where(np.abs(total - 1) < 0.1, total, np.nan)
    return copies.T
