"""A block of hard calls, kept 2-bit packed."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from genorisk.genotypes import packed_kernels as kernels
from genorisk.genotypes.block import CODE_ORDER, Groups, PersonWeights
from genorisk.genotypes.levels import MISSING, PER_ALLELE
from genorisk.runtime.jit import LANES

_CODES_IN_BYTE = ((np.arange(256)[:, None] >> np.arange(0, 8, 2)) & 3).astype(np.uint8)
_LEVEL_OF_CODE = np.array([0, PER_ALLELE, 2 * PER_ALLELE, MISSING], np.uint8)[CODE_ORDER]


class HardCalls:
    """See `Block` for the operations."""

    def __init__(self, packed: np.ndarray, n_people: int) -> None:
        self.packed = packed.view()
        self.packed.flags.writeable = False  # As a mapped file is, so that each kernel compiles once.
        self.n_people = n_people

    @classmethod
    def from_calls(cls, calls: np.ndarray) -> Self:
        """From uint8 copies of the counted allele (variants, people), with 3 for missing."""
        n_people = calls.shape[1]
        # PLINK wants the spare bits of a row to be 0, which is the code for two copies.
        padded = np.pad(calls, ((0, 0), (0, -n_people % 4)), constant_values=2) if n_people % 4 else calls
        packed = np.empty((len(calls), padded.shape[1] // 4), np.uint8)
        kernels.pack(np.ascontiguousarray(padded), packed)
        return cls(packed, n_people)

    @classmethod
    def stack(cls, blocks: Sequence[Self]) -> Self:
        return cls(np.concatenate([block.packed for block in blocks]), blocks[0].n_people)

    def __len__(self) -> int:
        return len(self.packed)

    def take_variants(self, rows: np.ndarray) -> Self:
        """The listed variants; a run of neighbours costs no copy."""
        run = len(rows) > 0 and bool((np.diff(rows) == 1).all())
        return type(self)(self.packed[rows[0] : rows[-1] + 1] if run else self.packed.take(rows, axis=0), self.n_people)

    def take_people(self, people: np.ndarray) -> Self:
        return self.from_calls(self._unpack(np.array(CODE_ORDER, np.uint8)[_CODES_IN_BYTE], people))

    def counts(self, groups: Groups) -> np.ndarray:
        counts = np.empty((len(self), len(groups.members), 4), np.int32)
        kernels.count_calls(self.packed, groups.bit_masks, counts)
        return counts

    def certain_calls(self) -> Self:
        return self

    def sum_over_people(self, weights: PersonWeights) -> np.ndarray:
        passes = len(weights.lanes)
        totals = np.zeros((passes + len(weights.sparse_lanes), len(self), kernels.CROSS_LANES), np.float32)
        for lanes, total in zip(weights.lanes, totals, strict=False):
            kernels.sum_over_people(self.packed, lanes, total)
        if weights.sparse.any():
            kernels.sum_over_missing(self.packed, weights.sparse_lanes, totals[passes:])
        dense_place, sparse_place = np.cumsum(~weights.sparse), np.cumsum(weights.sparse) + passes * kernels.CROSS_LANES
        return np.hstack(list(totals)).take(np.where(weights.sparse, sparse_place, dense_place) - 1, axis=1)

    def sum_over_variants(self, values: np.ndarray) -> np.ndarray:
        parts, width = [], LANES[8 * values.itemsize]
        for first in range(0, values.shape[2], width):
            lanes = values[:, :, first : first + width]
            padded = np.zeros((-(-len(self) // 16) * 16, 4, width), values.dtype)
            for code, position in enumerate(CODE_ORDER):
                padded[: len(self), code, : lanes.shape[2]] = lanes[:, position]
            totals = np.zeros((4 * self.packed.shape[1], width), values.dtype)
            kernels.sum_over_variants(self.packed, padded, totals)
            parts.append(totals[: self.n_people, : lanes.shape[2]])
        return parts[0] if len(parts) == 1 else np.hstack(parts)

    def levels(self, people: np.ndarray) -> np.ndarray:
        return self._unpack(_LEVEL_OF_CODE[_CODES_IN_BYTE], people)

    def _unpack(self, by_byte: np.ndarray, people: np.ndarray) -> np.ndarray:
        out = np.empty((len(self), len(people)), np.uint8)
        kernels.unpack(
            self.packed, np.ascontiguousarray(by_byte).view(np.uint32).ravel(), people.astype(np.uint32), out
        )
        return out
