"""The part of a score trained with `--fill window` that fills missing calls."""

from dataclasses import dataclass

import numpy as np
import polars as pl


@dataclass(frozen=True)
class Windows:
    """For the score's first variants: those that the cohort itself chose, before any of outside scores.

    neighbours: the variant before each, then the one after each. Where there is none, the variant itself stands
        in, and is missing whenever it matters.
    expected: (variants, call before, call after), the copies that a missing call takes.
    weight: the part of each variant's weight that was learnt on filled calls.
    """

    neighbours: pl.DataFrame
    expected: np.ndarray
    weight: np.ndarray

    def gains(self, frequency: np.ndarray) -> np.ndarray:
        """What a missing call adds to the score. With no neighbour to go by, nothing."""
        gains = self.weight[:, None, None] * (self.expected - 2 * frequency[: len(self.weight), None, None])
        gains[:, 3, 3] = 0
        return gains
