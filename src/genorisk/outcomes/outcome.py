"""What every kind of outcome supplies. Nothing outside this package needs to know which kind it has."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np

from genorisk.model.calibration import Calibration, Modelled, RiskRequest, mean_of
from genorisk.outcomes.kernels import Likelihood

if TYPE_CHECKING:
    from genorisk.outcomes.figures import Measures


@dataclass(frozen=True, eq=False)
class Outcome(ABC):
    """The outcome of some people. Every array field has an entry for each of them.

    A `linear` predictor is an array (..., people), so that one call can judge many models.

    kind: as `metrics.json` has it. regression: the model's name in prose.
    has_intercept: false where the likelihood cannot see a constant.
    is_quadratic: one Newton step, however long, reaches the maximum.
    typical_genetic_variance: of the linear predictor, on the scale of `for_learning`; a start for priors.
    follows: how a sentence opens which says that the outcome goes with something.
    """

    kind: ClassVar[str]
    regression: ClassVar[str]
    has_intercept: ClassVar[bool] = True
    is_quadratic: ClassVar[bool] = False
    typical_genetic_variance: ClassVar[float]
    follows: ClassVar[str] = "The outcome varies with"

    # Who is who.

    @property
    @abstractmethod
    def known(self) -> np.ndarray:
        """Who has an outcome. Likelihoods are only for those who do."""

    @property
    @abstractmethod
    def cases(self) -> np.ndarray:
        """Who has the disease or the event. Hardy-Weinberg equilibrium is tested in everyone else."""

    @property
    def controls(self) -> np.ndarray:
        return self.known & ~self.cases

    def upper_group(self, members: np.ndarray) -> np.ndarray:
        """Those of the `members` whose missing calls variant QC compares with the other members'."""
        return members & self.cases

    @property
    def groups(self) -> dict[str, np.ndarray]:
        """The groups that a table of characteristics sets side by side."""
        return {"with the event": self.cases, "without": self.controls} if self.cases.any() else {"": self.known}

    @property
    def typical(self) -> np.ndarray:
        """Those among whom a score is ranked, as the nearest thing to the population."""
        return self.known

    @property
    def strata(self) -> np.ndarray:
        """Small whole numbers that splits and folds are balanced on."""
        return self.cases.astype(int)

    @property
    def fewest(self) -> int:
        """The size of the smallest group that a comparison rests on."""
        return int(min(self.cases.sum(), self.controls.sum()))

    @property
    @abstractmethod
    def counts(self) -> dict[str, int]:
        """The groups' sizes, as `metrics.json` has them beside `n`."""

    @abstractmethod
    def describe(self) -> str:
        """Such as "40 cases and 60 controls"."""

    @abstractmethod
    def columns(self) -> dict[str, np.ndarray]:
        """The outcome as tables of people show it, with NaN where it is unknown."""

    def cautions(self) -> list[str]:
        """What a reader of a model that was trained on these people must know of their outcome."""
        return []

    def __len__(self) -> int:
        return len(self.known)

    def take(self, people: np.ndarray) -> Self:
        return replace(self, **{name: values[people] for name, values in self._arrays().items()})

    def followed_by(self, others: Sequence[Self]) -> Self:
        joined = {name: np.concatenate([getattr(part, name) for part in (self, *others)]) for name in self._arrays()}
        return replace(self, **joined)

    def _arrays(self) -> dict:
        values = {item.name: getattr(self, item.name) for item in fields(self)}
        return {name: value for name, value in values.items() if isinstance(value, np.ndarray)}

    # The scale that it is modelled on.

    @property
    def unit(self) -> float:
        """The change in the linear predictor that counts as 1 in tolerances and priors."""
        return 1.0

    def scaled_on(self, people: np.ndarray, design: np.ndarray) -> Self:
        """With whatever scale it needs learnt from the listed people, who have the rows of `design`."""
        return self

    def as_modelled_by(self, calibration: Calibration) -> Self:
        """On the scale that a model with this calibration predicts."""
        return self

    def for_learning(self, design: np.ndarray) -> tuple[Self, float]:
        """What genetic weights are learnt from, whose `unit` is 1; and the factor that brings them back."""
        return self, 1.0

    # The likelihood.

    @abstractmethod
    def log_likelihoods(self, linear: np.ndarray) -> np.ndarray:
        """Each person's term."""

    @abstractmethod
    def working(self, linear: np.ndarray, members: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Residuals and weights: the slope and the curvature of each person's term. Both are 0 for non-members."""

    def total_and_residual(self, linear: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The log-likelihood and the residuals at once, for searches that try many models."""
        return self.log_likelihoods(linear).sum(axis=-1, dtype=float), self.working(linear)[0]

    def information(self, design: np.ndarray, linear: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The curvature of the log-likelihood in the weights of `design`, given the `working` weights."""
        return (design.T * weights) @ design

    @abstractmethod
    def weight_slope(self, linear: np.ndarray) -> np.ndarray:
        """d log(weight) / d linear, which Firth's correction needs."""

    @abstractmethod
    def for_kernels(self, members: np.ndarray) -> Likelihood:
        """The same `working` values, in a form that compiled solvers take."""

    def explained(self, linear: np.ndarray, uncertainty: float) -> float | None:
        """The share of the outcome's variance that `linear` would explain, were it known exactly.

        `uncertainty` is the variance that it still has. None where the outcome has no such share.
        """
        return None

    def heritability(self, explained: Sequence[float], request: RiskRequest) -> float | None:
        """From the shares `explained` without and with the genetic values."""
        return None

    # Calibration and accuracy.

    def average(self, draws: np.ndarray) -> np.ndarray:
        """The linear predictor that stands for several `draws` (draws, people) of it."""
        return mean_of(draws)

    def case_shares(self, linear: np.ndarray) -> np.ndarray | None:
        """The share of cases at each value of a fitted linear predictor, for outcomes that have one."""
        return None

    def sampling_shift(self, calibration: Calibration) -> float | None:
        """What a model's linear predictor lacks here only because its study recruited another share of cases."""
        return None

    @abstractmethod
    def calibrate(self, people: Modelled, request: RiskRequest) -> Calibration:
        """From these same people, whose scores must be out of fold."""

    @property
    @abstractmethod
    def measures(self) -> "Measures": ...
