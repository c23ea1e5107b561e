"""The distributions that a model keeps of its training people, binned so that nobody stands alone."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Self

import numpy as np

_MOST_BINS = 200
_FEWEST_IN_BIN = 5


@dataclass(frozen=True)
class Binned:
    """The mean and the size of equal-count bins of some values."""

    means: list[float]
    counts: list[int]

    @classmethod
    def of(cls, values: np.ndarray) -> Self:
        bins = np.array_split(np.sort(values), max(1, min(_MOST_BINS, len(values) // _FEWEST_IN_BIN)))
        return cls([float(part.mean()) for part in bins], [len(part) for part in bins])

    def scaled(self, factor: float) -> Self:
        """By a positive factor."""
        return type(self)([factor * mean for mean in self.means], self.counts)

    def is_sound(self) -> bool:
        return len(self.means) == len(self.counts) > 0 and min(self.counts) > 0

    @property
    def mean(self) -> float:
        return float(np.average(self.means, weights=self.counts))

    @property
    def sd(self) -> float:
        return float(np.average((np.array(self.means) - self.mean) ** 2, weights=self.counts) ** 0.5)

    def percentile(self, values: np.ndarray) -> np.ndarray:
        """Mid-ranks from 0 to 100, with normal tails beyond the outer bins."""
        points, bin_point = np.unique(self.means, return_inverse=True)
        if len(points) == 1:
            return 50 + 50 * np.sign(values - points[0])
        sizes = np.bincount(bin_point, self.counts)
        ranks = (np.cumsum(sizes) - sizes / 2) / sizes.sum()
        normal, beyond = NormalDist(), np.linspace(0, 5, 51)[1:]
        low = [normal.cdf(normal.inv_cdf(ranks[0]) - z) for z in beyond[::-1]]
        high = [normal.cdf(normal.inv_cdf(ranks[-1]) + z) for z in beyond]
        knots = np.r_[points[0] - self.sd * beyond[::-1], points, points[-1] + self.sd * beyond]
        return 100 * np.interp(values, knots, np.r_[low, ranks, high])
