"""Reading a target's genotypes as copies of another list's alleles."""

import numpy as np

from genorisk.genotypes import Genotypes
from genorisk.genotypes.levels import MISSING, PER_ALLELE


def oriented_levels(target: Genotypes, rows: np.ndarray, swapped: np.ndarray, people: np.ndarray) -> np.ndarray:
    """Levels of `rows` in any order, of the other allele where `swapped`, and missing for a row of -1."""
    levels = np.full((len(rows), len(people)), MISSING, np.uint8)
    distinct, place = np.unique(rows[rows >= 0], return_inverse=True)
    levels[rows >= 0] = target.levels(distinct, people)[place]
    levels[swapped] = 2 * PER_ALLELE - levels[swapped]  # Missing wraps round to itself.
    return levels
