"""Genotypes in genorisk's own storage: each variant 2-bit packed if its calls are whole, and 16-bit if not."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from genorisk.genotypes import dosage_kernels
from genorisk.genotypes.dosages import Calls, Dosages
from genorisk.genotypes.hardcalls import HardCalls

_CALLS_PER_PIECE = 1 << 25


class OutOfRange(ValueError):
    """Row `row` holds `value`, which is no number of copies."""

    def __init__(self, row: int, value: float) -> None:
        self.row, self.value = row, value


@dataclass(frozen=True)
class Stored:
    """A `Source` in memory. The variants marked `fractional` are the rows of `units`, and the rest those of `packed`.

    `order` lists the stored people in the matrix's order, if that differs.
    """

    packed: np.ndarray
    units: np.ndarray
    fractional: np.ndarray
    order: np.ndarray | None = None
    on_disk = False

    @classmethod
    def of(cls, copies: np.ndarray) -> Self:
        """From copies of the counted allele (variants, people), with NaN or −9 for missing."""
        units, calls = np.empty(copies.shape, np.uint16), np.empty(copies.shape, np.uint8)
        kinds = np.empty(len(copies), np.uint8)
        dosage_kernels.quantise(np.require(copies, np.float32, ["C", "W"]), units, calls, kinds)
        for row in np.flatnonzero(kinds == dosage_kernels.OUT_OF_RANGE):
            values = copies[row][copies[row] != -9].astype(float)
            raise OutOfRange(int(row), float(values[np.nanargmax(np.abs(values - 1))]))
        fractional = kinds == dosage_kernels.FRACTIONAL
        whole = calls[~fractional] if fractional.any() else calls
        return cls(HardCalls.from_calls(whole).packed, units[fractional], fractional)

    @classmethod
    def pieces(cls, copies: np.ndarray) -> list[Self]:
        """`of`, a stretch at a time, so that a large array is never copied whole."""
        step, pieces = max(1, _CALLS_PER_PIECE // copies.shape[1]), []
        for start in range(0, len(copies), step):
            try:
                pieces.append(cls.of(copies[start : start + step]))
            except OutOfRange as error:
                raise OutOfRange(start + error.row, error.value) from None
        return pieces

    def __len__(self) -> int:
        return len(self.fractional)

    def read(self, rows: np.ndarray) -> Calls:
        n_people, fractional = self.units.shape[1], self.fractional[rows]
        before = np.cumsum(self.fractional)[rows]
        hard = HardCalls(np.asarray(self.packed[(rows - before)[~fractional]]), n_people)
        block: Calls = hard
        if fractional.any():
            units = np.empty((len(rows), n_people), np.uint16)
            units[fractional], units[~fractional] = self.units[before[fractional] - 1], Dosages.of(hard).units
            block = Dosages(units)
        return block if self.order is None else block.take_people(self.order)

    def reordered(self, order: np.ndarray) -> Self:
        return replace(self, order=order)
