"""A disease status."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from genorisk.model.calibration import Calibration, Modelled, RiskRequest, mean_of
from genorisk.outcomes.binary.link import expit, logit
from genorisk.outcomes.kernels import LOGISTIC, Likelihood
from genorisk.outcomes.outcome import Outcome

if TYPE_CHECKING:
    from genorisk.outcomes.figures import Measures


@dataclass(frozen=True, eq=False)
class Binary(Outcome):
    """`status` is 1.0 for a case, 0.0 for a control and NaN if unknown."""

    kind = "binary"
    regression = "logistic regression"
    typical_genetic_variance = 1.0
    follows = "Cases and controls are imbalanced in"

    status: np.ndarray

    @classmethod
    def unknown(cls, n_people: int) -> Self:
        """For people whose outcome plays no part."""
        return cls(np.full(n_people, np.nan))

    @cached_property
    def known(self) -> np.ndarray:
        return ~np.isnan(self.status)

    @cached_property
    def cases(self) -> np.ndarray:
        return self.status == 1

    @property
    def groups(self) -> dict[str, np.ndarray]:
        return {"cases": self.cases, "controls": self.controls}

    @property
    def typical(self) -> np.ndarray:
        return self.controls

    @property
    def counts(self) -> dict[str, int]:
        return {"cases": int(self.cases.sum()), "controls": int(self.controls.sum())}

    def describe(self) -> str:
        return f"{self.cases.sum():,} cases and {self.controls.sum():,} controls"

    def columns(self) -> dict[str, np.ndarray]:
        return {"status": self.status.astype(np.int8) if self.known.all() else self.status}

    def log_likelihoods(self, linear: np.ndarray) -> np.ndarray:
        return self.cases * linear - np.maximum(linear, 0) - np.log1p(np.exp(-np.abs(linear)))

    def working(self, linear: np.ndarray, members: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        fitted = expit(linear)
        if members is None:
            return self.cases - fitted, fitted * (1 - fitted)
        return members * (self.cases - fitted), members * fitted * (1 - fitted)

    def total_and_residual(self, linear: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From one exponential, in the precision of `linear`."""
        sign = np.where(self.cases, 1, -1).astype(linear.dtype)
        odds_against = np.exp(np.minimum(-sign * linear, 80))
        total = 1 + odds_against
        return -np.log(total).sum(axis=-1, dtype=float), sign * odds_against / total

    def weight_slope(self, linear: np.ndarray) -> np.ndarray:
        return 1 - 2 * expit(linear)

    def for_kernels(self, members: np.ndarray) -> Likelihood:
        return Likelihood(LOGISTIC, (self.cases & members).astype(np.float32), members.astype(np.float32))

    def explained(self, linear: np.ndarray, uncertainty: float) -> float:
        nodes, weights = np.polynomial.hermite_e.hermegauss(15)
        risks, weights = expit(linear[:, None] + np.sqrt(uncertainty) * nodes), weights / weights.sum()
        return float(((risks**2 @ weights).mean() - (risks @ weights).mean() ** 2) / self.status.var())

    def heritability(self, explained: Sequence[float], request: RiskRequest) -> float | None:
        """On the liability scale, which takes one prevalence."""
        from genorisk.outcomes.binary.measures import liability_scale

        if not isinstance(request.prevalence, float):
            return None
        without, with_genes = liability_scale(np.array(explained), request.prevalence, self.status.mean())
        return float(np.clip(with_genes - without, 0, 1))

    def average(self, draws: np.ndarray) -> np.ndarray:
        """The log-odds of the average probability."""
        return draws[0] if len(draws) == 1 else np.log(mean_of(expit(draws))) - np.log(mean_of(expit(-draws)))

    def case_shares(self, linear: np.ndarray) -> np.ndarray:
        return expit(linear)

    def sampling_shift(self, calibration: Calibration) -> float:
        from genorisk.outcomes.binary.calibration import BinaryCalibration

        assert isinstance(calibration, BinaryCalibration)
        return float(logit(self.status.mean()) - logit(calibration.case_fraction))

    def calibrate(self, people: Modelled, request: RiskRequest) -> Calibration:
        from genorisk.outcomes.binary.calibration import BinaryCalibration

        return BinaryCalibration.of(self, people, request)

    @property
    def measures(self) -> "Measures":
        from genorisk.outcomes.binary.measures import BinaryMeasures

        return BinaryMeasures()
