"""The LD among a score's own variants, which says how much the score varies when some of them are missing."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Linkage:
    """The pairs of nearby variants that add most to the score's variance, or take most from it.

    first, second: rows of the score's variants. correlation: of their counted alleles.
    """

    first: np.ndarray
    second: np.ndarray
    correlation: np.ndarray

    def is_sound(self, n_variants: int) -> bool:
        rows = np.r_[self.first, self.second]
        return bool(((rows >= 0) & (rows < n_variants)).all() and (np.abs(self.correlation) <= 1).all())
