"""A measurement, such as LDL cholesterol."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from genorisk.errors import InputError, people_text
from genorisk.model import Binned
from genorisk.model.calibration import Calibration, Modelled, RiskRequest
from genorisk.outcomes.kernels import LINEAR, Likelihood
from genorisk.outcomes.outcome import Outcome

if TYPE_CHECKING:
    from genorisk.outcomes.figures import Measures

CAP_SDS = 5  # A normal trait passes this in one person in a million.
_STRATA = 4
_VERY_SKEWED = 2


@dataclass(frozen=True, eq=False)
class Quantitative(Outcome):
    """`measured` is on the trait's own scale, with NaN if unknown. The model is for `values`.

    rank_normalise: whether `scaled_on` is to learn `ranks`, the distribution that turns the one into the other.
    residual_sd: what the unpenalised columns leave of the values. The likelihood takes it as known.
    pooled_scores: the normal scores of people from several outer folds, each by their own model's `ranks`.
    """

    kind = "quantitative"
    regression = "linear regression"
    is_quadratic = True
    typical_genetic_variance = 0.25

    measured: np.ndarray
    rank_normalise: bool = False
    ranks: Binned | None = None
    residual_sd: float = 1.0
    pooled_scores: np.ndarray | None = None

    @cached_property
    def values(self) -> np.ndarray:
        """The measurements, or their normal scores."""
        if self.ranks is None:
            return self.measured
        if self.pooled_scores is not None:
            return self.pooled_scores
        from scipy.special import ndtri

        return ndtri(self.ranks.percentile(self.measured).clip(1e-4, 100 - 1e-4) / 100)

    @cached_property
    def known(self) -> np.ndarray:
        return ~np.isnan(self.measured)

    @property
    def cases(self) -> np.ndarray:
        return np.zeros(len(self), bool)

    @property
    def controls(self) -> np.ndarray:
        return self.cases

    def upper_group(self, members: np.ndarray) -> np.ndarray:
        """Above the members' own median."""
        values = self.measured[members & self.known]
        return members & (self.measured > np.median(values)) if len(values) else members & False

    @property
    def strata(self) -> np.ndarray:
        """Quarters of the trait."""
        return np.searchsorted(np.quantile(self.measured, np.arange(1, _STRATA) / _STRATA), self.measured)

    @property
    def fewest(self) -> int:
        """The people on the emptier side of the median, or off it where most share one value."""
        if not len(measured := self.measured[self.known]):
            return 0
        return int(min(len(measured) // 2, (measured != np.median(measured)).sum()))

    @property
    def counts(self) -> dict[str, int]:
        return {}

    def describe(self) -> str:
        return people_text(int(self.known.sum()))

    def columns(self) -> dict[str, np.ndarray]:
        return {"value": self.measured}

    @property
    def unit(self) -> float:
        return self.residual_sd

    def scaled_on(self, people: np.ndarray, design: np.ndarray) -> Self:
        people, design = people[self.known[people]], design[self.known[people]]
        if not len(people):
            return self
        ranked = replace(self, ranks=self.ranks or Binned.of(self.measured[people])) if self.rank_normalise else self
        values = ranked.values[people]
        residual_sd = _residual_sd(values, design)
        if residual_sd <= 1e-6 * values.std():
            raise InputError("The covariates determine the trait exactly, so nothing is left to predict. Remove one.")
        return replace(ranked, residual_sd=residual_sd)

    def followed_by(self, others: Sequence[Self]) -> Self:
        joined = super().followed_by(others)
        if self.ranks is None:
            return joined
        return replace(joined, pooled_scores=np.concatenate([part.values for part in (self, *others)]))

    def as_modelled_by(self, calibration: Calibration) -> Self:
        from genorisk.outcomes.quantitative.calibration import QuantitativeCalibration

        assert isinstance(calibration, QuantitativeCalibration)
        return replace(self, rank_normalise=calibration.ranks is not None, ranks=calibration.ranks)

    def cautions(self) -> list[str]:
        low, high = self.limits
        deviations = self.values - self.values.mean()
        skewness, found = np.mean(deviations**3) / deviations.std() ** 3, []
        if capped := int(((self.values < low) | (self.values > high)).sum()):
            found.append(
                f"In the training set, {people_text(capped, 'have')} a value outside {low:.4g} to {high:.4g}. The "
                "variants' weights were learnt with those limits in place of such values."
            )
        if abs(skewness) > _VERY_SKEWED and self.ranks is None:
            found.append(
                f"The trait is very skewed (skewness {skewness:.1f}), so a few people weigh heavily in R². "
                "Consider its logarithm, or --rank-normalise."
            )
        return found

    @property
    def limits(self) -> tuple[float, float]:
        """`CAP_SDS` robust SD either side of the median."""
        low, median, high = np.quantile(self.values, [0.05, 0.5, 0.95])
        reach = CAP_SDS * ((high - low) / 3.29 or self.values.std())
        return float(median - reach), float(median + reach)

    def for_learning(self, design: np.ndarray) -> tuple[Self, float]:
        """Values beyond `limits` count as those, so that a long tail cannot choose the variants."""
        capped = self.values.clip(*self.limits)
        unit = _residual_sd(capped, design)
        return type(self)((capped - capped.mean()) / unit), unit

    def log_likelihoods(self, linear: np.ndarray) -> np.ndarray:
        return -(((self.values - linear) / self.residual_sd) ** 2 + np.log(2 * np.pi * self.residual_sd**2)) / 2

    def working(self, linear: np.ndarray, members: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        weights = np.full(linear.shape, self.residual_sd**-2)
        if members is not None:
            weights *= members
        return weights * (self.values - linear), weights

    def weight_slope(self, linear: np.ndarray) -> np.ndarray:
        return np.zeros_like(linear)

    def for_kernels(self, members: np.ndarray) -> Likelihood:
        assert self.residual_sd == 1, "Kernels take the outcome of `for_learning`."
        return Likelihood(LINEAR, (self.values * members).astype(np.float32), members.astype(np.float32))

    def explained(self, linear: np.ndarray, uncertainty: float) -> float:
        return float((linear.var() + uncertainty) / self.values.var())

    def heritability(self, explained: Sequence[float], request: RiskRequest) -> float:
        return float(np.clip(explained[1] - explained[0], 0, 1))

    def calibrate(self, people: Modelled, request: RiskRequest) -> Calibration:
        from genorisk.outcomes.quantitative.calibration import QuantitativeCalibration

        return QuantitativeCalibration.of(self, people, request)

    @property
    def measures(self) -> "Measures":
        from genorisk.outcomes.quantitative.measures import QuantitativeMeasures

        return QuantitativeMeasures()


def _residual_sd(values: np.ndarray, design: np.ndarray) -> float:
    centred = np.c_[values, design] - np.c_[values, design].mean(axis=0)
    weights, _, rank, _ = np.linalg.lstsq(centred[:, 1:], centred[:, 0])
    residual = centred[:, 0] - centred[:, 1:] @ weights
    return float(np.sqrt(residual @ residual / max(len(values) - rank - 1, 1)))
