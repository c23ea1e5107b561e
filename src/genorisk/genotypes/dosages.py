"""A block of dosages: expected numbers of the counted allele, which need not be whole."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from genorisk.genotypes import dosage_kernels as kernels
from genorisk.genotypes.block import Groups, PersonWeights
from genorisk.genotypes.dosage_kernels import NO_DOSAGE, UNITS_PER_ALLELE
from genorisk.genotypes.hardcalls import HardCalls
from genorisk.genotypes.levels import hard_calls

_ROWS_AT_ONCE = 64


class Dosages:
    """`units`: uint16 (variants, people), with `UNITS_PER_ALLELE` to a copy. See `Block` for the operations."""

    def __init__(self, units: np.ndarray) -> None:
        self.units = np.ascontiguousarray(units).view()
        self.units.flags.writeable = False  # As a mapped file is, so that each kernel compiles once.
        self.n_people = units.shape[1]

    @classmethod
    def of(cls, block: "HardCalls | Dosages") -> Self:
        if isinstance(block, Dosages):
            return cls(block.units)
        calls = hard_calls(block.levels(np.arange(block.n_people)))
        return cls(np.where(calls == 3, np.uint16(NO_DOSAGE), calls * np.uint16(UNITS_PER_ALLELE)))

    def __len__(self) -> int:
        return len(self.units)

    def take_variants(self, rows: np.ndarray) -> Self:
        return type(self)(self.units[rows])

    def take_people(self, people: np.ndarray) -> Self:
        return type(self)(self.units.take(people, axis=1))

    def copies(self) -> np.ndarray:
        """float32 (variants, people), with NaN for missing."""
        return np.where(self.units == NO_DOSAGE, np.float32("nan"), self.units / np.float32(UNITS_PER_ALLELE))

    def counts(self, groups: Groups) -> np.ndarray:
        """Whole counts with the dosages' sum and, as far as whole counts can, their variance."""
        members = np.ascontiguousarray(groups.members.T, np.float32)
        missing, dose, square = self._products(members).astype(float)
        called, copies = groups.members.sum(axis=1) - missing, np.rint(dose)
        twos = np.clip(np.rint((square - dose) / 2), np.maximum(copies - called, 0), copies // 2)
        return np.stack([called - copies + twos, copies - 2 * twos, twos, missing], axis=2).astype(np.int32)

    def certain_calls(self) -> HardCalls:
        """The nearest calls of variants whose dosages are nearly all nearly whole; other variants are missing."""
        calls = np.empty(self.units.shape, np.uint8)
        kernels.nearest_calls(self.units, calls)
        return HardCalls.from_calls(calls)

    def sum_over_people(self, weights: PersonWeights) -> np.ndarray:
        missing, dose, square = self._products(weights.columns)
        none, one, two, absent = weights.tables.T
        curve = (none + two) / 2 - one
        return (
            none * (weights.columns.sum(axis=0) - missing) + (one - none - curve) * dose + curve * square
        ) + absent * missing

    def sum_over_variants(self, values: np.ndarray) -> np.ndarray:
        totals = np.zeros((values.shape[2], self.n_people))
        kernels.sum_over_variants(self.units, np.ascontiguousarray(values, float), totals)
        return totals.T

    def levels(self, people: np.ndarray) -> np.ndarray:
        out = np.empty((len(self), len(people)), np.uint8)
        kernels.levels(self.units, people.astype(np.uint32), out)
        return out

    def _products(self, columns: np.ndarray) -> np.ndarray:
        """(3, variants, k): is-missing, g and g², each times `columns`."""
        out = np.empty((3, len(self), columns.shape[1]), np.float32)
        # Always the same shape, since the last bits of a matrix product vary with it.
        powers = np.zeros((3, _ROWS_AT_ONCE, self.n_people), np.float32)
        for start in range(0, len(self), _ROWS_AT_ONCE):
            units = self.units[start : start + _ROWS_AT_ONCE]
            kernels.powers(units, powers)
            out[:, start : start + len(units)] = (powers @ columns)[:, : len(units)]
        return out


Calls = HardCalls | Dosages


def stack(blocks: Sequence[Calls]) -> Calls:
    """Hard calls, unless one of the blocks holds dosages."""
    hard = [block for block in blocks if isinstance(block, HardCalls)]
    if len(hard) == len(blocks):
        return HardCalls.stack(hard)
    return Dosages(np.concatenate([Dosages.of(block).units for block in blocks]))
