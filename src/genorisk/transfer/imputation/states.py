"""State selection: which panel haplotypes are worth copying, and where.

At a stop every few markers, the panel is sorted by the alleles that lead up to it, and by those that
lead away, as in a positional Burrows-Wheeler transform. A guess at a person's haplotype then finds
its longest matches by binary search, so the cost hardly grows with the panel.
"""

import numpy as np
from numpy import int32, uint64

from genorisk.runtime.hashing import mix
from genorisk.runtime.jit import kernel, step
from genorisk.transfer.imputation.hmm import STATES

MOST_HAPLOTYPES = 1 << 20
_NUMBER = uint64(MOST_HAPLOTYPES - 1)  # A key's low bits, which hold its haplotype's number.
STRIDE = 4
_LEAD = 4  # A key starts this far past its stop, so that a match covers the stop.
_MATCHES = 2  # For each stop, direction and haplotype of the person.
_LONG_AGO = 1 << 20


@kernel
def fill_keys(alleles: np.ndarray, keys: np.ndarray) -> None:
    """`keys` (stops, direction, haplotypes) from `alleles` (haplotypes, markers), the nearest in the top bit."""
    markers = alleles.shape[1]
    for h in range(len(alleles)):
        for direction in range(2):
            key, read = uint64(0), 0
            for count in range(len(keys)):
                stop = len(keys) - 1 - count if direction else count
                reach = markers - stop * STRIDE + _LEAD - 1 if direction else stop * STRIDE + _LEAD
                while read < reach and read < markers:
                    allele = alleles[h, markers - 1 - read if direction else read]
                    key, read = (key >> uint64(1)) | (uint64(allele) << uint64(63)), read + 1
                keys[stop, direction, h] = key & ~_NUMBER


def sort_panel(alleles: np.ndarray) -> np.ndarray:
    """The keys of `alleles` (haplotypes, markers), numbered and sorted."""
    keys = np.empty((-(-alleles.shape[1] // STRIDE), 2, len(alleles)), np.uint64)
    fill_keys(alleles, keys)
    keys |= np.arange(len(alleles), dtype=np.uint64)
    keys.sort(axis=2)
    return keys


@step
def choose_states(panel: np.ndarray, guess: np.ndarray, key: int, copied: np.ndarray) -> None:
    """Fill `copied` (markers, STATES) with the panel haplotypes whose keys are nearest those of the `guess`.

    A new match takes the slot that was wanted longest ago, from halfway between then and now.
    """
    n = panel.shape[2]
    book = np.empty((3, STATES), int32)
    holder, wanted_at, since = book[0], book[1], book[2]
    for slot in range(STATES):
        holder[slot], wanted_at[slot], since[slot] = mix(key, uint64(slot)) % uint64(n), -len(copied), 0
    # Search 4·stop + 2·direction + side. Among haplotypes that match throughout, the same few are taken at every stop.
    ties = mix(key, uint64(STATES)) % uint64(n), mix(key, uint64(STATES + 1)) % uint64(n)
    keys, below = np.empty(4 * len(panel), uint64), np.empty(4 * len(panel), uint64)
    for search in range(len(keys)):
        keys[search], below[search] = guess[search >> 2, (search >> 1) & 1, search & 1] | ties[search & 1], 0
    size = uint64(n)
    while size > 1:  # All the searches take each step together, so that their waits for memory overlap.
        half = size >> uint64(1)
        for search in range(len(keys)):
            found = panel[uint64(search >> 2), uint64((search >> 1) & 1), below[search] + half]
            below[search] += half * uint64(found < keys[search])
        size -= half
    for search in range(len(keys)):
        marker, ordered = (search >> 2) * STRIDE, panel[search >> 2, (search >> 1) & 1]
        sought, low = keys[search], int(np.int64(below[search]))
        high = low + 1
        for _ in range(_MATCHES):
            if high >= n or (low >= 0 and (ordered[low] ^ sought) < (ordered[high] ^ sought)):
                match, low = int32(ordered[low] & _NUMBER), low - 1
            else:
                match, high = int32(ordered[high] & _NUMBER), high + 1
            oldest = int32(_LONG_AGO * STATES)
            for slot in range(STATES):
                rank = int32((-_LONG_AGO if holder[slot] == match else wanted_at[slot]) * STATES + slot)
                oldest = rank if rank < oldest else oldest
            slot = int(oldest % STATES)
            if holder[slot] != match:
                while 2 * since[slot] < wanted_at[slot] + marker:
                    copied[since[slot], slot] = holder[slot]
                    since[slot] += 1
                holder[slot] = match
            wanted_at[slot] = marker
    for slot in range(STATES):
        for m in range(since[slot], len(copied)):
            copied[m, slot] = holder[slot]
