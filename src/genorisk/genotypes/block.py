"""What every way of storing genotypes offers on a block of variants."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol, Self

import numpy as np

from genorisk.genotypes.packed_kernels import CROSS_LANES

# Values at 0, 1 and 2 copies and for a missing call. In `Gᵀ·R` a dosage takes the parabola through the first three.
DOSE = (0.0, 1.0, 2.0, 0.0)
SQUARE = (0.0, 1.0, 4.0, 0.0)
ABSENT = (0.0, 0.0, 0.0, 1.0)
CODE_ORDER = [2, 3, 1, 0]  # The position in such a table of each .bed code.


@dataclass(frozen=True)
class Groups:
    """Sets of people to count in: boolean (groups, people)."""

    members: np.ndarray

    @cached_property
    def bit_masks(self) -> np.ndarray:
        """A bit per person, with the two halves of the cohort interleaved as `count_calls` wants."""
        groups, people = self.members.shape
        padded = np.zeros((groups, -(-people // 1024) * 1024), bool)
        padded[:, :people] = self.members
        interleaved = padded.reshape(groups, 2, -1).transpose(0, 2, 1).reshape(groups, -1)
        return np.ascontiguousarray(np.packbits(interleaved, axis=1, bitorder="little")).view(np.uint64)


@dataclass(frozen=True)
class PersonWeights:
    """The `R` of `Gᵀ·R`: `columns` (people, k), each with its own reading of G in `tables` (k, 4)."""

    columns: np.ndarray
    tables: np.ndarray

    @classmethod
    def of(cls, *parts: tuple[Sequence[float], np.ndarray]) -> Self:
        """From pairs such as `(DOSE, residuals)`, side by side."""
        tables = [table for table, columns in parts for _ in range(columns.shape[1])]
        return cls(np.hstack([columns for _, columns in parts]).astype(np.float32), np.array(tables, np.float32))

    @cached_property
    def sparse(self) -> np.ndarray:
        """The columns that see only missing calls."""
        return (self.tables == ABSENT).all(axis=1)

    @cached_property
    def lanes(self) -> np.ndarray:
        """The other columns (passes, people, code, lane), as `sum_over_people` wants."""
        tables = _in_lanes(self.tables[~self.sparse].T[CODE_ORDER], 4)
        return _in_lanes(self.columns[:, ~self.sparse], 64)[:, :, None] * tables[:, None]

    @cached_property
    def sparse_lanes(self) -> np.ndarray:
        """(passes, people, lane), as `sum_over_missing` wants."""
        lanes = _in_lanes(self.columns[:, self.sparse], 64)
        halves = lanes.reshape(len(lanes), 2, lanes.shape[1] // 2, CROSS_LANES)
        return np.ascontiguousarray(halves.transpose(0, 2, 1, 3)).reshape(lanes.shape)


def _in_lanes(values: np.ndarray, multiple: int) -> np.ndarray:
    """From (rows, k) to (passes, rows, lane), padded with zeros to a `multiple` of rows."""
    padded = np.pad(values, ((0, -len(values) % multiple), (0, -values.shape[1] % CROSS_LANES)))
    return np.ascontiguousarray(padded.reshape(len(padded), -1, CROSS_LANES).transpose(1, 0, 2))


class Block(Protocol):
    """Some variants of everyone in the cohort. QC, scans, PCA, solvers and scoring use only this."""

    def __len__(self) -> int: ...

    def take_variants(self, rows: np.ndarray) -> Self: ...

    def counts(self, groups: Groups) -> np.ndarray:
        """(variants, groups, 4): people with 0, 1 and 2 copies of the counted allele, and missing."""

    def certain_calls(self) -> "Block":
        """Hard calls, for tests that need real genotypes; missing where dosages are too uncertain."""

    def sum_over_people(self, weights: PersonWeights) -> np.ndarray:
        """`Gᵀ·R`: float32 (variants, k)."""

    def sum_over_variants(self, values: np.ndarray) -> np.ndarray:
        """`G·B`, with `values` (variants, 4, k) for 0, 1, 2 copies and missing: (people, k).

        The sums are as precise as `values`. With many columns, float32 is several times faster.

        A dosage takes the straight line between its neighbours, as in PLINK's dominant and recessive scores.
        """

    def levels(self, people: np.ndarray) -> np.ndarray:
        """uint8 (variants, listed people); see `levels`."""
