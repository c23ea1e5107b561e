"""Filling a missing call from the calls on either side: the three-SNP window of Kooperberg et al.

The paper learns the window in cases and controls apart. Filled calls then carry the status, and a
new person, whose status is unknown, cannot be filled. Here status plays no part.

    calls = read_windows(genotypes, rows, people)
    probabilities = look_up(learn_windows(calls, members), calls)
"""

import numpy as np

from genorisk.genotypes.levels import MISSING, PER_ALLELE, hard_calls
from genorisk.genotypes.matrix import Genotypes
from genorisk.genotypes.sums import Placement

_VARIANTS_AT_ONCE = 64


def window_rows(genotypes: Genotypes, rows: np.ndarray) -> np.ndarray:
    """(3, rows): the variant before, the variant itself and the one after; -1 past a chromosome's end."""
    windows = np.clip(rows + np.array([[-1], [0], [1]]), 0, genotypes.n_variants - 1)
    chromosome = genotypes.variants["chrom"]
    for side in (0, 2):
        elsewhere = (chromosome.gather(windows[side]) != chromosome.gather(rows)).to_numpy()
        windows[side, elsewhere | (windows[side] == rows)] = -1
    return windows


def read_windows(genotypes: Genotypes, rows: np.ndarray, people: np.ndarray) -> np.ndarray:
    """uint8 (3, rows, people): the calls at `window_rows`, with 3 for missing."""
    windows = window_rows(genotypes, rows)
    needed = np.unique(windows[windows >= 0])
    calls = hard_calls(genotypes.levels(needed, people))[np.searchsorted(needed, windows)]
    calls[windows < 0] = 3
    return calls


def learn_windows(calls: np.ndarray, members: np.ndarray | slice = slice(None)) -> np.ndarray:
    """(variants, call before, call after, 3): the chance of 0, 1 and 2 copies among the members.

    A missing neighbour is summed over, since whether a call is missing can itself betray status.
    """
    cells = (16 * calls[0] + 4 * calls[2] + calls[1])[:, members]
    counts = np.array([np.bincount(row, minlength=64) for row in cells], float).reshape(-1, 4, 4, 4)[..., :3]
    counts[:, 3] = counts.sum(axis=1)
    counts[:, :, 3] = counts.sum(axis=2)
    # One more person, at the variant's overall frequencies, decides windows that nobody has.
    overall = counts[:, 3:, 3:] + 1e-9
    counts += overall / overall.sum(axis=3, keepdims=True)
    return counts / counts.sum(axis=3, keepdims=True)


def look_up(tables: np.ndarray, calls: np.ndarray) -> np.ndarray:
    """Each person's entry (variants, people, ...) in `tables` (variants, 4, 4, ...), by their neighbouring calls."""
    return tables[np.arange(len(tables))[:, None], calls[0], calls[2]]


def expected_copies(calls: np.ndarray, members: np.ndarray | slice = slice(None)) -> np.ndarray:
    """(variants, call before, call after): what a missing call takes."""
    return learn_windows(calls, members) @ np.arange(3.0)


def fill_levels(levels: np.ndarray, calls: np.ndarray, members: np.ndarray) -> np.ndarray:
    """`levels` with each missing call at what the members' windows expect."""
    tables = np.rint(PER_ALLELE * expected_copies(calls, members)).astype(np.uint8)
    return np.where(levels == MISSING, look_up(tables, calls), levels)


def filled_in_score(genotypes: Genotypes, placement: Placement, gains: np.ndarray) -> np.ndarray:
    """What filling each person's missing calls adds to their score.

    `placement` locates the flattened `window_rows` of the variants, and `gains` (variants, 4, 4) is
    what a missing call adds, by the neighbouring calls.
    """
    people, total = np.arange(genotypes.n_people), np.zeros(genotypes.n_people)
    side, variant = np.divmod(placement.source, max(len(gains), 1))
    for start in range(0, len(gains), _VARIANTS_AT_ONCE):
        some = gains[start : start + _VARIANTS_AT_ONCE]
        here = np.flatnonzero((variant >= start) & (variant < start + len(some)))
        if not len(here):
            continue
        rows, places = np.unique(placement.rows[here], return_inverse=True)
        found = hard_calls(genotypes.levels(rows, people))[places]
        found = np.where(placement.swapped[here, None] & (found < 3), 2 - found, found)
        calls = _agreed(found, side[here] * len(some) + variant[here] - start, 3 * len(some)).reshape(3, len(some), -1)
        for gain in look_up(some, calls) * (calls[1] == 3):  # One by one, so that the order of addition is the model's.
            total += gain
    return total


def _agreed(found: np.ndarray, slots: np.ndarray, n_slots: int) -> np.ndarray:
    """(slots, people): the call of each slot's rows. A variant on several rows takes their rounded mean."""
    copies, called = np.zeros((2, n_slots, found.shape[1]), np.uint16)
    for slot, row in zip(slots, found, strict=True):
        copies[slot] += row % 3
        called[slot] += row < 3
    return np.where(called > 0, (2 * copies + called) // np.maximum(2 * called, 1), 3).astype(np.uint8)
