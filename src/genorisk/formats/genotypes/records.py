"""What the formats that must be decoded have in common: they yield a record for each allele to count."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import combinations_with_replacement, pairwise
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
import polars as pl

from genorisk.formats.genotypes.wanted import Wanted
from genorisk.genotypes import Source, Unread

QUALITY_FIELDS = ("R2", "DR2", "INFO", "RSQ")  # Of Minimac, Beagle, IMPUTE and MaCH.


class Record(NamedTuple):
    """`copies` of `allele` in each person, as if diploid: NaN or −9 if missing.

    end: the last base that the record speaks of.
    names_reference: whether `other` is surely REF.
    quality: that of its imputation; NaN if not stated.
    haploid: the share of its dosages that are of one copy, doubled.
    """

    chrom: str
    pos: int
    id: str
    allele: str
    other: str
    end: int
    names_reference: bool
    quality: float
    haploid: float
    copies: np.ndarray


class HardRecords(NamedTuple):
    """Several records at once: each one's fields but for its `copies`, and their whole calls, as a .bed has them."""

    sites: list[tuple[Any, ...]]
    packed: np.ndarray


class Deferred(NamedTuple):
    """Records whose calls stay in the file until they are read: their fields but for `copies`, and where each lies."""

    sites: list[tuple[Any, ...]]
    places: list[tuple[int, int]]


class Skipped(NamedTuple):
    """Records of one chromosome that nobody wants, and how many of them have an rsID."""

    chrom: str
    records: int
    with_rsid: int


NEGATIVE_POSITION = "their position is negative, which excludes them, as in PLINK"
NO_GENOTYPES = "they have no GT, DS, HDS or GP"
UNKNOWN_PLOIDY = "they are on X or Y, and without GT it is unknown whether a dosage is out of 1 or of 2"

# Part of a file, for a worker process to read. In place of a record that is unusable, it yields the reason.
Item = Record | HardRecords | Deferred | Skipped | str
Piece = Callable[[], Iterator[Item]]


def without_the_site(record: Record, ploidy: np.ndarray) -> Record:
    """A `*` row beside a record, for the people whose ploidy is 0: they have no copy of any allele there."""
    return record._replace(allele="*", copies=np.where(ploidy == 0, 2, 0).astype(np.float32))


@dataclass(frozen=True)
class Plan:
    """How to read a file. `whole` says what it holds, if known beforehand; `calls` is a rough measure of the work.

    source_at: makes a source of the `places` of `Deferred` records, if the pieces yield any.
    """

    pieces: list[Piece]
    calls: float
    whole: Unread | None = None
    source_at: Callable[[np.ndarray], Source] | None = None


class Encoded(Protocol):
    """An opened file that must be decoded."""

    path: Path
    people: pl.DataFrame

    @property
    def indexed(self) -> bool:
        """Whether a plan `by_index` looks variants up by position, and so misses those that only their ID finds."""

    def plan(self, wanted: Wanted | None, by_index: bool, parts: int, defer: bool = False) -> Plan:
        """In about `parts` pieces. `by_index` allows finding the wanted variants by position alone.

        `defer` allows leaving calls in the file, where they will be read only about once.
        """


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
