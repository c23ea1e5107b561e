"""What models said about people they were not fitted to."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import NormalDist
from typing import Generic, Self, TypeVar

import numpy as np
import polars as pl

from genorisk.model import Calibration, Modelled, RiskRequest
from genorisk.outcomes.families import Families
from genorisk.outcomes.outcome import Outcome

MODEL, BASELINE, ADJUSTED_MODEL, ADJUSTED_BASELINE, OUTSIDE, ADJUSTED_OUTSIDE = range(6)
Z95 = NormalDist().inv_cdf(0.975)

Kind = TypeVar("Kind", bound=Outcome, covariant=True)
_PER_PERSON = ("people", "score", "linear", "fold", "family", "risk", "weights")


@dataclass(frozen=True)
class Predictions(Generic[Kind]):
    """Arrays end in a person's place in `people`.

    linear: a row for the saved model, one for the covariates alone, and one for each of those given all that is
        adjusted for. A model with outside scores has two more, for the covariates with those scores alone.
    fold: which model made the prediction; all 0 for one untouched test set.
    family: one number for people who are related; None if nobody is.
    risk: (2, people), absolute risk under the model and the baseline, if there is one. horizon: its span of time.
    weights: what turns these people into the population that `risk` refers to; None if they are like it already.
    columns: what the model's calibration says of each person, and the first of those for the baseline.
    """

    people: np.ndarray
    outcome: Kind
    score: np.ndarray
    linear: np.ndarray
    fold: np.ndarray
    family: np.ndarray | None = None
    risk: np.ndarray | None = None
    horizon: float | None = None
    weights: np.ndarray | None = None
    columns: dict[str, np.ndarray] = field(default_factory=dict)

    def calibrated_by(
        self, calibrations: Sequence[Calibration], people: Sequence[Modelled], request: RiskRequest
    ) -> Self:
        """With `risk` and `columns`. Each sequence has the model's entry, then the baseline's."""
        model, baseline = (
            calibration.columns(seen, request) for calibration, seen in zip(calibrations, people, strict=True)
        )
        first = {f"baseline_{name.removeprefix('study_')}": baseline[name] for name in list(baseline)[:1]}
        return replace(
            self,
            risk=np.array([model["risk"], baseline["risk"]]) if "risk" in model and "risk" in baseline else None,
            horizon=float(model["horizon"][0]) if "horizon" in model else None,
            columns=model | first,
        )

    def in_population(self, request: RiskRequest, table: pl.DataFrame) -> Self:
        """With `weights`. `table` has these people's rows."""
        return replace(self, weights=self.outcome.measures.population_weights(self.outcome, request, table))

    @classmethod
    def pooled(cls, folds: Sequence[Self]) -> Self:
        if len({part.horizon for part in folds}) > 1:  # Risks over different spans cannot be judged together.
            folds = [replace(part, risk=None, horizon=None, columns={}) for part in folds]
        first = folds[0]
        columns = {name: np.hstack([part.columns[name] for part in folds]) for name in first.columns}
        arrays: dict = {name: np.hstack([getattr(part, name) for part in folds]) for name in first._arrays()}
        arrays["fold"] = np.repeat(np.arange(len(folds)), [len(part.people) for part in folds])
        return replace(
            first, outcome=first.outcome.followed_by([part.outcome for part in folds[1:]]), columns=columns, **arrays
        )

    def take(self, chosen: np.ndarray) -> Self:
        arrays = {name: values[..., chosen] for name, values in self._arrays().items()}
        columns = {name: values[chosen] for name, values in self.columns.items()}
        return replace(self, outcome=self.outcome.take(chosen), columns=columns, **arrays)

    def _arrays(self) -> dict:
        return {name: getattr(self, name) for name in _PER_PERSON if getattr(self, name) is not None}

    @cached_property
    def families(self) -> Families:
        return Families(np.arange(len(self.people)) if self.family is None else self.family)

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

    def adjusting_design(self) -> np.ndarray:
        """The columns that the score's effect is estimated beside."""
        return np.c_[self.fold_intercepts(), self.linear[ADJUSTED_BASELINE]]
