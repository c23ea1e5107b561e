"""One coding for males on X: 0 or 2 copies.

Some files write a male's single allele as 0 or 1. Every X variant would then measure sex. Such a male is told from his
own calls: he has many single copies, and never two.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from genorisk.errors import people_text
from genorisk.genotypes import Dosages, Genotypes, HardCalls, Sources, evenly_spaced
from genorisk.genotypes.dosage_kernels import NO_DOSAGE, UNITS_PER_ALLELE
from genorisk.genotypes.dosages import Calls
from genorisk.ledger import Ledger

_PAR1_END, _PAR2_START = 2_781_479, 154_584_238  # The widest limits among builds 36 to 38.
_MOST_VARIANTS = 4000
# A woman has about one rare homozygote for five heterozygotes, so one in 50,000 would have none beside so many.
_FEWEST_SINGLE_COPIES = 60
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
    if not haploid.any():
        return genotypes
    rows = evenly_spaced(np.flatnonzero(haploid), _MOST_VARIANTS)
    none, one, two = genotypes.sum_over_variants(rows, np.tile(np.eye(4, 3), (len(rows), 1, 1))).T
    sex = genotypes.people["sex"].to_numpy()
    # A stated male needs only more single copies than wrong calls would give him.
    plenty = (sex != 2) & (one >= np.where(sex == 1, 0.05 * (none + one + two), _FEWEST_SINGLE_COPIES)) & (one >= 0.5)
    start = np.select([plenty & (two <= _STRAY_SHARE * one), plenty & (none <= _STRAY_SHARE * one)], [0, 2], -1)
    if (start < 0).all():
        return genotypes
    ledger.note(
        f"On X, {people_text((start >= 0).sum(), 'have')} 0 or 1 copies, as some files write males. "
        "Those were read as 0 or 2."
    )
    return replace(genotypes, sources=[_Doubled(genotypes.calls, haploid, start)])
