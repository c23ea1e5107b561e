"""KING-robust kinship on bit planes: `planes[person]` is heterozygous, homozygous, and two copies."""

import numpy as np
from numpy import uint64

from genorisk.genotypes.levels import MISSING, PER_ALLELE
from genorisk.runtime.jit import Scalar, kernel, popcount, step

_FIELD = uint64(0xFFFF)  # Four counts share one 64-bit sum, so planes hold fewer than 65,536 variants.


@kernel
def fill_planes(levels: np.ndarray, start: int, planes: np.ndarray) -> None:
    """From `levels` (variants, people) to `planes` (people, 3, bytes), eight variants to a byte, from `start` on."""
    bits = np.empty((3, levels.shape[1]), np.uint8)
    for first in range(0, len(levels), 8):
        bits[:] = 0
        for variant in range(first, min(first + 8, len(levels))):
            bit = np.uint8(1 << (variant - first))
            for person in range(levels.shape[1]):
                level = levels[variant, person]
                two = (level > PER_ALLELE + PER_ALLELE // 2) & (level != MISSING)
                homozygous = two | (level <= PER_ALLELE // 2)
                bits[0, person] |= bit if not homozygous and level != MISSING else np.uint8(0)
                bits[1, person] |= bit if homozygous else np.uint8(0)
                bits[2, person] |= bit if two else np.uint8(0)
        for person in range(levels.shape[1]):
            for plane in range(3):
                planes[person, plane, (start + first) // 8] = bits[plane, person]


@step
def _compare(planes: np.ndarray, i: int, j: int) -> tuple[Scalar, Scalar, Scalar]:
    """The squared distance between two people, and each one's heterozygous calls, where both are called."""
    total = uint64(0)
    for w in range(planes.shape[2]):
        opposite = planes[i, 1, w] & planes[j, 1, w] & (planes[i, 2, w] ^ planes[j, 2, w])
        total += (
            popcount(opposite)
            + (popcount(planes[i, 0, w] & planes[j, 0, w]) << uint64(16))
            + (popcount(planes[i, 0, w] & planes[j, 1, w]) << uint64(32))
            + (popcount(planes[i, 1, w] & planes[j, 0, w]) << uint64(48))
        )
    both = np.int64((total >> uint64(16)) & _FIELD)
    only_i, only_j = np.int64((total >> uint64(32)) & _FIELD), np.int64(total >> uint64(48))
    return 4 * np.int64(total & _FIELD) + only_i + only_j, both + only_i, both + only_j


@kernel
def compare_pairs(planes: np.ndarray, pairs: np.ndarray, out: np.ndarray) -> None:
    for k in range(len(pairs)):
        out[k, 0], out[k, 1], out[k, 2] = _compare(planes, pairs[k, 0], pairs[k, 1])


@kernel
def screen_pairs(planes: np.ndarray, first: int, threshold: float, close: np.ndarray) -> None:
    """`close[i − first, j]`, for j < i: whether the pair's kinship exceeds `threshold`."""
    for j in range(first + len(close)):  # Outermost, so that the band of people stays in the cache.
        for i in range(max(first, j + 1), first + len(close)):
            distance, het_i, het_j = _compare(planes, i, j)
            if distance < (2 - 4 * threshold) * min(het_i, het_j):
                close[i - first, j] = True
