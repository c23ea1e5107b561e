"""The part of a model trained with `--fill window` that fills missing calls."""

from dataclasses import dataclass

import numpy as np
import polars as pl


@dataclass(frozen=True)
class Windows:
    """neighbours: the variant before each of the model's, then the one after each. Where there is
        none, the variant itself stands in, and is missing whenever it matters.
    expected: (variants, call before, call after), the copies that a missing call takes.
    """

    neighbours: pl.DataFrame
    expected: np.ndarray

    def gains(self, weight: np.ndarray, frequency: np.ndarray) -> np.ndarray:
        """What a missing call adds to the score. With no neighbour to go by, nothing."""
        gains = weight[:, None, None] * (self.expected - 2 * frequency[:, None, None])
        gains[:, 3, 3] = 0
        return gains
