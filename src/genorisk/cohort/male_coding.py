"""One coding for males on X: 0 or 2 copies.

Some files write a male's single allele as 0 or 1. Every X variant would then measure sex. Such a male is told from his
own calls: he has many single copies, and never two.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from genorisk.errors import people_text
from genorisk.genotypes import Dosages, Genotypes, HardCalls, Sources, evenly_spaced
from genorisk.genotypes.alleles import UNKNOWN_ALLELE
from genorisk.genotypes.dosage_kernels import NO_DOSAGE, UNITS_PER_ALLELE
from genorisk.genotypes.dosages import Calls
from genorisk.ledger import Ledger

_PAR1_END, _PAR2_START = 2_781_479, 154_584_238  # The widest limits among builds 36 to 38.
_MOST_VARIANTS = 4000
# A woman has about one rare homozygote for six heterozygotes. Where ten are due, one in 20,000 would have none.
_SINGLES_PER_HOMOZYGOTE, _FEWEST_DUE = 6, 10
_STRAY_SHARE = 0.01


def may_be_pseudoautosomal(positions: np.ndarray) -> np.ndarray:
    return (positions <= _PAR1_END) | (positions >= _PAR2_START)


@dataclass(frozen=True, eq=False)
class _Doubled:
    """A `Source` in which the `haploid` variants of some people are stretched to 0 or 2.

    start: for each person the copies that stay as they are, 0 or 2; or -1 for someone who is left alone.
    """

    calls: Sources
    haploid: np.ndarray
    start: np.ndarray
    order: np.ndarray | None = None

    @property
    def on_disk(self) -> bool:
        return self.calls.on_disk

    def __len__(self) -> int:
        return len(self.haploid)

    def read(self, rows: np.ndarray) -> Calls:
        block = self.calls.read(rows)
        if self.haploid[rows].any():
            units, cells = Dosages.of(block).units.copy(), np.ix_(self.haploid[rows], self.start >= 0)
            fixed = self.start[self.start >= 0] * UNITS_PER_ALLELE
            doubled = (2 * units[cells].astype(np.int32) - fixed).clip(0, 2 * UNITS_PER_ALLELE)
            units[cells] = np.where(units[cells] == NO_DOSAGE, NO_DOSAGE, doubled)
            if isinstance(block, HardCalls):
                calls = np.where(units == NO_DOSAGE, 3, units // UNITS_PER_ALLELE)
                block = HardCalls.from_calls(calls.astype(np.uint8))
            else:
                block = Dosages(units)
        return block if self.order is None else block.take_people(self.order)

    def reordered(self, order: np.ndarray) -> Self:
        return replace(self, order=order)


def with_males_doubled(genotypes: Genotypes, ledger: Ledger) -> Genotypes:
    """Each person is judged by their own calls and stated sex alone."""
    if genotypes.batches:
        return replace(genotypes, batches=[with_males_doubled(batch, ledger) for batch in genotypes.batches])
    positions = genotypes.variants["pos"].to_numpy()
    haploid = genotypes.on("X") & ((positions == 0) | ~may_be_pseudoautosomal(positions))
    if not haploid.any() or _named_by_own_calls(genotypes, haploid):
        return genotypes
    on_x, sex, listing = _copies(genotypes, haploid), genotypes.people["sex"].to_numpy(), genotypes.listing
    single = on_x[1]
    lacks = (on_x <= _STRAY_SHARE * single) & (sex != 2) & (single >= 0.95)
    lacks[0] &= not (listing.sequenced or listing.only_carried or listing.blank_for_reference)
    if not lacks.any():
        return genotypes
    # Some files show one homozygote seldom or never, on any chromosome. Its absence from X then says nothing.
    elsewhere = _copies(genotypes, genotypes.autosomal)
    due = single / np.maximum((elsewhere[1] + _SINGLES_PER_HOMOZYGOTE) / (elsewhere + 1), _SINGLES_PER_HOMOZYGOTE)
    # A stated male needs only more single copies than wrong calls would give him.
    lacks &= np.where(sex == 1, single >= 0.05 * on_x.sum(axis=0), due >= _FEWEST_DUE)
    start = np.select([lacks[2], lacks[0]], [0, 2], -1)
    if (start < 0).all():
        return genotypes
    ledger.note(
        f"On X, {people_text((start >= 0).sum(), 'have')} 0 or 1 copies, as some files write males. "
        "Those were read as 0 or 2."
    )
    return replace(genotypes, sources=[_Doubled(genotypes.calls, haploid, start)])


def _copies(genotypes: Genotypes, marked: np.ndarray) -> np.ndarray:
    """(3, people): at how many of a sample of the marked variants each person has 0, 1 and 2 copies."""
    if not len(rows := evenly_spaced(np.flatnonzero(marked), _MOST_VARIANTS)):
        return np.zeros((3, genotypes.n_people))
    return genotypes.sum_over_variants(rows, np.tile(np.eye(4, 3), (len(rows), 1, 1))).T


def _named_by_own_calls(genotypes: Genotypes, marked: np.ndarray) -> bool:
    """A download, or a .bed made from one, knows only the alleles that its person has. Single copies are two bases."""
    unknown = (pl.col("allele") == UNKNOWN_ALLELE) | (pl.col("other") == UNKNOWN_ALLELE)
    return genotypes.n_people == 1 and genotypes.variants.filter(marked).select(unknown.any()).item()
