"""Kernels on 2-bit hard calls, as a .bed stores them: a row per variant, four people per byte.

Codes: 0 is two copies of the counted allele, 1 missing, 2 one copy, 3 none.
"""

import numpy as np
from numpy import intp, uint64

from genorisk.runtime.jit import LANES, add_rows, kernel, popcount, step

CROSS_LANES = LANES[32]
_EVEN_BITS = uint64(0x5555555555555555)
_FIELD = uint64(21)  # Three counts share one 64-bit sum, so that one vector reduction serves all.
MAX_PEOPLE = 2**21 - 1
_PEOPLE_PER_TILE = 16384


@kernel
def count_calls(packed: np.ndarray, masks: np.ndarray, counts: np.ndarray) -> None:
    """Fill `counts[variant, group]` with people holding 0, 1, 2 copies and missing.

    `masks[group]` has a bit per person; see `hardcalls.bit_masks` for their order.
    """
    groups, words = masks.shape
    row_bytes = np.zeros(16 * words, np.uint8)
    row = row_bytes.view(np.uint64)
    low, high = np.empty(words, np.uint64), np.empty(words, np.uint64)
    sizes = np.zeros(groups, np.uint64)
    for group in range(groups):
        for w in range(words):
            sizes[group] += popcount(masks[group, w])
    field = (uint64(1) << _FIELD) - uint64(1)
    for variant in range(len(packed)):
        for byte in range(packed.shape[1]):
            row_bytes[byte] = packed[variant, byte]
        for w in range(words):
            first, second = row[w], row[words + w]
            low[w] = (first & _EVEN_BITS) | ((second & _EVEN_BITS) << uint64(1))
            high[w] = ((first >> uint64(1)) & _EVEN_BITS) | (second & ~_EVEN_BITS)
        for group in range(groups):
            total = uint64(0)
            for w in range(words):
                lows, highs = low[w] & masks[group, w], high[w] & masks[group, w]
                total += popcount(lows) + (popcount(highs) << _FIELD) + (popcount(lows & highs) << (_FIELD + _FIELD))
            none = total >> (_FIELD + _FIELD)
            missing, one = (total & field) - none, ((total >> _FIELD) & field) - none
            counts[variant, group, 0] = none
            counts[variant, group, 1] = one
            counts[variant, group, 2] = sizes[group] - none - one - missing
            counts[variant, group, 3] = missing


@step
def _aligned_table(rows: int, lanes: int, like: np.ndarray) -> np.ndarray:
    """Zeroed rows that never straddle a cache line."""
    space = np.zeros(rows * lanes + 16, like.dtype)
    start = (-intp(space.ctypes.data) % 64) // space.itemsize
    return space[start : start + rows * lanes].reshape(rows, lanes)


@kernel
def sum_over_variants(packed: np.ndarray, values: np.ndarray, totals: np.ndarray) -> None:
    """`totals[person] += values[variant, code]` over variants, `LANES` sums at once.

    Four variants' codes are regrouped into one byte per person, which indexes a table of their
    256 possible sums. `values` is padded with zeros to a multiple of 16 variants, and `totals` to
    a multiple of 4 people.
    """
    rows = values.reshape(-1, values.shape[2])
    table = _aligned_table(4 * 256, values.shape[2], values)
    regrouped = np.empty((4, _PEOPLE_PER_TILE // 4), np.uint32)
    index = regrouped.view(np.uint8)
    last = len(packed) - 1
    for start in range(0, packed.shape[1], _PEOPLE_PER_TILE // 4):
        stop = min(start + _PEOPLE_PER_TILE // 4, packed.shape[1])
        for first in range(0, len(packed), 16):
            table[:] = 0
            for quad in range(4):
                v = first + 4 * quad
                for byte in range(256):
                    terms = (
                        4 * v + (byte & 3),
                        4 * v + 4 + (byte >> 2 & 3),
                        4 * v + 8 + (byte >> 4 & 3),
                        4 * v + 12 + (byte >> 6),
                    )
                    add_rows(table, 256 * quad + byte, rows, terms)
                a, b = packed[min(v, last), start:stop], packed[min(v + 1, last), start:stop]
                c, d = packed[min(v + 2, last), start:stop], packed[min(v + 3, last), start:stop]
                for i in range(stop - start):
                    # Transpose a 4 × 4 matrix of codes by two swaps of bit fields.
                    word = np.uint32(a[i] | b[i] << 8 | c[i] << 16 | d[i] << 24)
                    swap = np.uint32((word ^ (word >> 6)) & 0x00CC00CC)
                    word = np.uint32(word ^ swap ^ (swap << 6))
                    swap = np.uint32((word ^ (word >> 12)) & 0x0000F0F0)
                    regrouped[quad, i] = word ^ swap ^ (swap << 12)
            for i in range(4 * (stop - start)):
                entries = (intp(index[0, i]), 256 + index[1, i], 512 + index[2, i], 768 + index[3, i])
                add_rows(totals, 4 * start + i, table, entries)


@kernel
def sum_over_people(packed: np.ndarray, values: np.ndarray, totals: np.ndarray) -> None:
    """`totals[variant] += values[person, code]` over people, `CROSS_LANES` sums at once.

    Each packed byte indexes a table of its four people's 256 possible sums. `values` is padded
    with zeros to a multiple of 64 people.
    """
    rows = values.reshape(-1, CROSS_LANES)
    table = _aligned_table(16 * 256, CROSS_LANES, values)
    for start in range(0, packed.shape[1], 16):
        width = min(16, packed.shape[1] - start)
        for offset in range(width):
            p = 16 * (start + offset)
            for byte in range(256):
                entry = 256 * offset + byte
                for lane in range(CROSS_LANES):
                    table[entry, lane] = 0
                terms = (p + (byte & 3), p + 4 + (byte >> 2 & 3), p + 8 + (byte >> 4 & 3), p + 12 + (byte >> 6))
                add_rows(table, entry, rows, terms)
        for variant in range(len(packed)):
            b = packed[variant, start:]
            if width == 16:
                entries = (
                    intp(b[0]), 256 + b[1], 512 + b[2], 768 + b[3],
                    1024 + b[4], 1280 + b[5], 1536 + b[6], 1792 + b[7],
                    2048 + b[8], 2304 + b[9], 2560 + b[10], 2816 + b[11],
                    3072 + b[12], 3328 + b[13], 3584 + b[14], 3840 + b[15],
                )  # fmt: skip
                add_rows(totals, variant, table, entries)
            else:
                for offset in range(width):
                    add_rows(totals, variant, table, (256 * offset + b[offset],))


@kernel
def sum_over_missing(packed: np.ndarray, values: np.ndarray, totals: np.ndarray) -> None:
    """`totals[pass, variant] += values[pass, person]` over the few people whose call is missing.

    `values` is padded to a multiple of 64 people, and has the two halves of the cohort interleaved.
    """
    words = len(values[0]) // 64
    row_bytes = np.zeros(16 * words, np.uint8)
    row, missing = row_bytes.view(np.uint64), np.empty(words, np.uint64)
    found, one = np.empty(len(values[0]) + 2, np.int64), uint64(1)
    # Someone without weight, such as a test person, would still change how the others' terms are grouped and rounded.
    weighted = np.zeros(words, np.uint64)
    for lanes in range(len(values)):
        for person in range(64 * words):
            for lane in range(CROSS_LANES):
                weighted[person >> 6] |= uint64(values[lanes, person, lane] != 0) << uint64(person & 63)
    for variant in range(len(packed)):
        for byte in range(packed.shape[1]):
            row_bytes[byte] = packed[variant, byte]
        anything = uint64(0)
        for w in range(words):  # The cohort's first half takes the even bits, and its second the odd.
            first, second = row[w], row[words + w]
            missing[w] = (first & ~(first >> one) & _EVEN_BITS) | ((second << one) & ~second & ~_EVEN_BITS)
            missing[w] &= weighted[w]
            anything |= missing[w]
        if not anything:
            continue
        size = 0
        for w in range(words):
            bits, count = missing[w], int(popcount(missing[w]))
            # Two are written whether or not they exist, which spares a branch that cannot be predicted.
            for k in range(2):
                found[size + k], bits = 64 * w + np.int64(popcount(~bits & (bits - one))), bits & (bits - one)
            for k in range(2, count):
                found[size + k], bits = 64 * w + np.int64(popcount(~bits & (bits - one))), bits & (bits - one)
            size += count
        for lanes in range(len(values)):
            own, total = values[lanes], totals[lanes]
            for i in range(0, size - 3, 4):
                add_rows(total, variant, own, (found[i], found[i + 1], found[i + 2], found[i + 3]))
            for i in range(size - size % 4, size):
                add_rows(total, variant, own, (found[i],))


@kernel
def unpack(packed: np.ndarray, by_byte: np.ndarray, people: np.ndarray, out: np.ndarray) -> None:
    """One byte per call, for the listed people. `by_byte` holds the four output bytes of each input."""
    quads = np.empty(packed.shape[1], np.uint32)
    row = quads.view(np.uint8)
    for variant in range(len(packed)):
        for byte in range(len(quads)):
            quads[byte] = by_byte[packed[variant, byte]]
        for i in range(len(people)):
            out[variant, i] = row[people[i]]


@kernel
def pack(calls: np.ndarray, packed: np.ndarray) -> None:
    """From copies, with 3 for missing, in rows padded to a multiple of 4 people."""
    for variant in range(len(calls)):
        quads = calls[variant].view(np.uint32)
        for byte in range(len(quads)):
            quad = quads[byte]
            high = ~quad & 0x02020202
            codes = high | ((high >> 1) ^ quad) & 0x01010101  # 0, 1, 2, 3 become 3, 2, 0, 1.
            packed[variant, byte] = codes | codes >> 6 | codes >> 12 | codes >> 18
