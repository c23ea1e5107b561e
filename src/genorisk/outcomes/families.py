"""How much wider an interval must be because some of the people are related."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from genorisk.outcomes.newton import Regression


@dataclass(frozen=True)
class Families:
    """`labels` has one number for each family. Without relatives, every factor is exactly 1."""

    labels: np.ndarray

    @cached_property
    def _sizes(self) -> np.ndarray:
        return np.unique(self.labels, return_counts=True)[1]

    @property
    def any_related(self) -> bool:
        return len(self._sizes) < len(self.labels)

    @property
    def effective_number(self) -> float:
        """The number of equal families that would be as informative."""
        return float(len(self.labels) ** 2 / (self._sizes**2).sum())

    def widening(self, influence: np.ndarray) -> np.ndarray:
        """The factor on the standard error of an estimate whose error is the sum of `influence` (..., people).

        It is the ratio of the family-clustered error to the plain one, with Bell and McCaffrey's
        correction and Student's t for few families. It never narrows an interval.
        """
        n = len(self.labels)
        if not self.any_related or len(self._sizes) == 1:
            return np.full(influence.shape[:-1], np.sqrt(n) if self.any_related else 1.0)
        from scipy.special import stdtrit

        by_family = influence[..., np.argsort(self.labels, kind="stable")]
        totals = np.add.reduceat(by_family, np.cumsum(self._sizes) - self._sizes, axis=-1)
        clustered = (totals**2 / (1 - self._sizes / n)).sum(axis=-1)
        ratio = clustered / np.maximum((influence**2).sum(axis=-1) / (1 - 1 / n), 1e-300)
        student = stdtrit(max(self.effective_number - 1, 1), 0.975) / stdtrit(n - 1, 0.975)
        return np.maximum(np.sqrt(ratio) * student, 1)

    def errors(self, fit: Regression, design: np.ndarray, contrasts: np.ndarray | None = None) -> np.ndarray:
        """Standard errors of a regression's weights, or of `contrasts @ weights`."""
        if contrasts is None:
            plain, spread = fit.errors, fit.covariance
        else:
            spread = contrasts @ fit.covariance
            plain = np.sqrt(np.abs((spread * contrasts).sum(axis=1)))
        if not self.any_related:
            return plain
        return plain * self.widening(spread @ design.T * fit.residual)
