"""Kernels for `columns`. All their sums are of whole numbers, and so exact in any order."""

import numpy as np
from numpy import uint64

from genorisk.genotypes.dosage_kernels import NO_DOSAGE, UNITS_PER_ALLELE
from genorisk.runtime.jit import Scalar, add_rows, kernel, popcount, step, strict_kernel

_EVEN_BITS = uint64(0x5555555555555555)
_PEOPLE_PER_TILE = 2048  # Their totals stay in the nearest cache.


@step
def _lowest_call(bits: Scalar) -> Scalar:
    return np.int64(popcount(~bits & (bits - uint64(1))) >> uint64(1))


@kernel
def missing_hard_calls(packed: np.ndarray, n_people: int, edges: np.ndarray, people: np.ndarray) -> None:
    """List each variant's people without a call in `people[edges[variant] : edges[variant + 1]]`.

    `people` has room for everyone, and two more.
    """
    row_bytes = np.zeros(8 * -(-packed.shape[1] // 8), np.uint8)
    row, one, size = row_bytes.view(np.uint64), uint64(1), 0
    for variant in range(len(packed)):
        edges[variant] = size
        for byte in range(packed.shape[1]):
            row_bytes[byte] = packed[variant, byte]
        if n_people % 4:
            row_bytes[n_people // 4] &= (1 << 2 * (n_people % 4)) - 1
        anything = uint64(0)
        for word in range(len(row)):
            row[word] &= ~(row[word] >> one) & _EVEN_BITS
            anything |= row[word]
        if not anything:
            continue
        for word in range(len(row)):
            bits, count = row[word], int(popcount(row[word]))
            # Two are written whether or not they exist, which spares a branch that cannot be predicted.
            for k in range(2):
                people[size + k], bits = 32 * word + _lowest_call(bits), bits & (bits - one)
            for k in range(2, count):
                people[size + k], bits = 32 * word + _lowest_call(bits), bits & (bits - one)
            size += count
    edges[len(packed)] = size


@kernel
def missing_dosages(units: np.ndarray, edges: np.ndarray, people: np.ndarray) -> None:
    """As `missing_hard_calls`."""
    size = 0
    for variant in range(len(units)):
        edges[variant] = size
        largest = np.uint16(0)
        for person in range(units.shape[1]):
            largest = max(largest, units[variant, person])
        if largest == NO_DOSAGE:
            for person in range(units.shape[1]):
                people[size] = person
                size += units[variant, person] == NO_DOSAGE
    edges[len(units)] = size


@kernel
def add_where_missing(
    edges: np.ndarray, people: np.ndarray, variants: np.ndarray, values: np.ndarray, totals: np.ndarray
) -> None:
    """`totals[person] += values[entry]`, for each person without a call at `variants[entry]`."""
    for entry in range(len(variants)):
        for place in range(edges[variants[entry]], edges[variants[entry] + 1]):
            add_rows(totals, np.intp(people[place]), values, (entry,))


@strict_kernel
def add_dosages(units: np.ndarray, variants: np.ndarray, values: np.ndarray, totals: np.ndarray) -> None:
    """`totals[person] += values[entry, genotype]`, on the straight line between whole genotypes, and rounded."""
    for start in range(0, len(totals), _PEOPLE_PER_TILE):
        tile = totals[start : start + _PEOPLE_PER_TILE]
        for entry in range(len(variants)):
            none, one, two, missing = values[entry, 0], values[entry, 1], values[entry, 2], values[entry, 3]
            first, second = (one - none) / UNITS_PER_ALLELE, (two - one) / UNITS_PER_ALLELE
            row = units[variants[entry], start : start + _PEOPLE_PER_TILE]
            for person in range(len(tile)):
                # From the heterozygote, so that it is the same whichever allele the file counts.
                beyond = np.float64(np.int32(np.int32(row[person]) - UNITS_PER_ALLELE))
                value = one + np.rint(beyond * (second if beyond > 0 else first))
                tile[person] += missing if beyond > UNITS_PER_ALLELE else value


@kernel
def fill_lane(variants: np.ndarray, values: np.ndarray, genotypes: np.ndarray, table: np.ndarray, lane: int) -> None:
    """Add each entry's `values` to `table[its variant, code, lane]`. `genotypes` has that of each code."""
    for entry in range(len(variants)):
        for code in range(4):
            table[variants[entry], code, lane] += values[entry, genotypes[code]]
