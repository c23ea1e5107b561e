"""What models said about people they were not fitted to."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import Self

import numpy as np

from genorisk.metrics.families import Families

MODEL, BASELINE, ADJUSTED_MODEL, ADJUSTED_BASELINE = range(4)
Z95 = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class Predictions:
    """log_odds: (4, people). The saved model; covariates alone; and each of those given ancestry and
        design variables too.
    fold: which model made the prediction; all 0 for one untouched test set.
    risk: (2, people), absolute risk under the model and the baseline, if a prevalence was given.
    family: one number for people who are related; None if nobody is.
    """

    people: np.ndarray
    status: np.ndarray
    score: np.ndarray
    log_odds: np.ndarray
    fold: np.ndarray
    risk: np.ndarray | None = None
    family: np.ndarray | None = None

    @classmethod
    def pooled(cls, folds: Sequence[Self]) -> Self:
        people, status, score, log_odds = (
            np.concatenate([getattr(part, name) for part in folds], axis=-1)
            for name in ("people", "status", "score", "log_odds")
        )
        risks = [part.risk for part in folds if part.risk is not None]
        fold = np.repeat(np.arange(len(folds)), [len(part.people) for part in folds])
        families = [part.family for part in folds if part.family is not None]
        return cls(
            people, status, score, log_odds, fold, *(np.hstack(parts) if parts else None for parts in (risks, families))
        )

    def take(self, chosen: np.ndarray) -> Self:
        arrays = (values[..., chosen] for values in (self.people, self.status, self.score, self.log_odds, self.fold))
        optional = (None if values is None else values[..., chosen] for values in (self.risk, self.family))
        return type(self)(*arrays, *optional)

    @cached_property
    def families(self) -> Families:
        return Families(np.arange(len(self.status)) if self.family is None else self.family)

    @property
    def inflation(self) -> float:
        """The factor on variances that would hold for independent people.

        Each of K folds trains the others' models, so their errors are correlated. Nadeau and Bengio's
        correction allows for that.
        """
        folds = len(np.unique(self.fold))
        return 1.0 if folds == 1 else 1 + folds / (folds - 1)

    @property
    def z(self) -> float:
        """Standard errors to either end of a 95% interval."""
        return Z95 * self.inflation**0.5

    def fold_intercepts(self) -> np.ndarray:
        """A design with an intercept for each fold, so that people are compared within folds."""
        return np.c_[np.ones(len(self.fold)), self.fold[:, None] == np.unique(self.fold)[1:]]
