"""One person's imputation in one window, from the panel and their own calls alone.

A round selects states that match the latest guess at the person's two haplotypes, and draws paths
through them, the first of which is the next guess. Phase is never fixed: every path has its own.
"""

import numpy as np
from numpy import uint64

from genorisk.runtime.hashing import mix, uniform
from genorisk.runtime.jit import strict_kernel, strict_step
from genorisk.transfer.imputation.hmm import NO_CALL, STATES, forward, trace
from genorisk.transfer.imputation.states import choose_states, fill_keys

_ROUNDS = 10  # Those that count. Paths are stored with the first of every round leading.
_PATHS_PER_ROUND = 6
PATHS = _ROUNDS * _PATHS_PER_ROUND
_BURN_IN = 3
# Jumps per centimorgan start here, and follow the person's own paths, so no population size is needed.
_FIRST_RATE = 4.0
_PRIOR_JUMPS = 2.0
_LEAST_JUMP = 1e-4
_GOLDEN = 0.6180339887498949  # Steps of this spread the paths evenly over a gap.
_BELOW_ONE = 0.999999  # Even in float32.


@strict_step
def _jump_probability(expected_jumps: float) -> float:
    """Shared segments vary in age, which gives their length a heavier tail than the exponential."""
    return 1 - 1 / (1 + expected_jumps)


@strict_step
def _update_guess(calls: np.ndarray, carried: np.ndarray, slots: np.ndarray, key: int, guess: np.ndarray) -> None:
    """The path's alleles, made to agree with the calls."""
    for m in range(len(calls)):
        first, second = carried[m, slots[m, 0]], carried[m, slots[m, 1]]
        if calls[m] != NO_CALL and calls[m] != first + second:
            first = np.uint8(mix(key, uint64(m)) & uint64(1) if calls[m] == 1 else uint64(calls[m] >> 1))
            second = np.uint8(calls[m] - first)
        guess[0, m], guess[1, m] = first, second


@strict_kernel
def sample_paths(
    calls: np.ndarray,
    alleles: np.ndarray,
    keys: np.ndarray,
    distance: np.ndarray,
    key: int,
    table: np.ndarray,
    margins: np.ndarray,
    paths: np.ndarray,
) -> float:
    """Fill `paths` (markers, 2·PATHS) with the copied haplotypes, and return the person's jumps per centimorgan.

    alleles: the panel's (haplotypes, markers), and `keys` their `sort_panel`.
    distance: centimorgans from the marker before. `table` and `margins` are a `workspace`.
    """
    markers = len(calls)
    copied, carried = np.empty((markers, STATES), np.int32), np.empty((markers, STATES), np.uint8)
    slots, guess = np.empty((markers, 2), np.uint8), np.empty((2, markers), np.uint8)
    guess_keys, jump = np.empty((len(keys), 2, 2), np.uint64), np.empty(markers)
    rate, length = _FIRST_RATE, 0.0
    for m in range(markers):
        slots[m, 0] = slots[m, 1] = carried[m, 0] = 0
        length += distance[m]
    for turn in range(-_BURN_IN, _ROUNDS):
        key = mix(key, uint64(0))
        _update_guess(calls, carried, slots, key, guess)
        fill_keys(guess, guess_keys)
        choose_states(keys, guess_keys, mix(key, uint64(markers)), copied)
        for m in range(markers):
            jump[m] = _jump_probability(rate * distance[m] + _LEAST_JUMP) if m else 1.0
            for slot in range(STATES):
                carried[m, slot] = alleles[np.uint32(copied[m, slot]), m]
        forward(calls, carried, jump, table, margins)
        jumps, count = 0, 1 if turn < 0 else _PATHS_PER_ROUND
        for path in range(count - 1, -1, -1):
            jumps += trace(table, margins, jump, mix(key, uint64(markers + 1 + path)), slots)
            if turn >= 0:
                column = uint64(2 * (path * _ROUNDS + turn))
                for m in range(markers):
                    paths[m, column], paths[m, column + uint64(1)] = copied[m, slots[m, 0]], copied[m, slots[m, 1]]
        rate = (jumps / count + _PRIOR_JUMPS) / (2 * length + _PRIOR_JUMPS / _FIRST_RATE)
    return rate


@strict_kernel
def read_paths(
    paths: np.ndarray, rate: float, key: int, wanted: np.ndarray, flanks: np.ndarray, gaps: np.ndarray, out: np.ndarray
) -> None:
    """`out` (variants, 2 + PATHS / 4): the paths' sum of copies and of their squares; then the copies, four a byte.

    wanted: the panel's alleles (variants, haplotypes).
    flanks: (variants, 2), the markers either side, and `gaps` the centimorgans to them. Beyond
    the last marker, both flanks are that marker and the second gap is infinite.
    """
    gap, places = -1, np.empty(2 * PATHS, np.float32)
    strangers, sources = np.empty(2 * PATHS, np.uint32), np.empty(2 * PATHS, np.uint32)
    for v in range(len(wanted)):
        left, right = flanks[v, 0], flanks[v, 1]
        if left + right != gap:
            # A path jumps at one place in a gap, whichever variant is asked for; or, at -1, not at all.
            gap = left + right
            seed = mix(key, uint64(gap))
            place = uniform(seed, uint64(2 * PATHS))
            for h in range(2 * PATHS):
                place += _GOLDEN - (place + _GOLDEN >= 1)
                places[h] = -1.0 if left != right and paths[left, h] == paths[right, h] else place * _BELOW_ONE
                strangers[h] = ((mix(seed, uint64(h)) >> uint64(32)) * uint64(wanted.shape[1])) >> uint64(32)
        # Given a jump, was it after the variant, before it, or both, which leaves any haplotype at all?
        before = _jump_probability(rate * gaps[v, 0] + 1e-12)
        after = _jump_probability(rate * gaps[v, 1] + 1e-12)
        takes_right = np.float32(after / (before + after - before * after))
        keeps_left = np.float32((1 - before) * takes_right)
        for h in range(2 * PATHS):
            ahead, behind, stranger = paths[uint64(right), h], paths[uint64(left), h], strangers[h]
            jumped = ahead if places[h] >= takes_right else stranger
            sources[h] = behind if places[h] < keeps_left else jumped
        total = squares = 0
        for byte in range(PATHS // 4):
            packed = 0
            for h in range(8 * byte, 8 * byte + 8, 2):
                copies = int(np.int64(wanted[v, sources[h]] + wanted[v, sources[h + 1]]))
                total, squares, packed = total + copies, squares + copies * copies, packed >> 2 | copies << 6
            out[v, 2 + byte] = packed
        out[v, 0], out[v, 1] = total, squares
