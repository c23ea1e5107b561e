"""From a linear predictor to a person's expected value, and the range that their own value probably lies in.

The range comes from the training people's out-of-fold residuals, not from a normal curve, so it is lopsided where
the trait is skewed. It widens with the score or a covariate if the residuals do.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from genorisk.errors import InputError
from genorisk.model import Binned
from genorisk.model.calibration import Calibration, Modelled, RiskRequest
from genorisk.outcomes.quantitative.outcome import Quantitative
from genorisk.regression import linear_predictor

_TAILS = (0.025, 0.975)
_SCORING_STEPS = 20
_TAIL_SDS = 10.0


@dataclass(frozen=True)
class Spread:
    """log(mean absolute residual) = `weights` · (intercept, covariates' terms, score), kept within what was seen."""

    weights: list[float]
    least: float
    most: float

    @classmethod
    def of(cls, residuals: np.ndarray, people: Modelled) -> Self:
        """A gamma regression, shrunk to a constant unless it explains more than chance would."""
        sizes = np.abs(residuals)
        sizes = sizes.clip(1e-3 * sizes.mean(), max(np.quantile(sizes, 0.99), sizes.mean()))
        columns = np.c_[people.design[:, 1:], people.score]
        centres, scales = columns.mean(axis=0), np.where(np.ptp(columns, axis=0) > 0, columns.std(axis=0), np.inf)
        standard = (columns - centres) / scales
        projection, slopes = np.linalg.pinv(standard, rtol=1e-6), np.zeros(len(centres))
        for _ in range(_SCORING_STEPS):
            relative = sizes * np.exp(-(standard @ slopes).clip(-10, 10))
            relative /= relative.mean()
            slopes += projection @ (relative - 1) / 2  # Half steps, since whole ones can overshoot in a small group.
        chi_square = ((standard @ slopes) ** 2).sum() / max(relative.var(), 1e-12)
        slopes *= max(0, 1 - (len(slopes) + 2) / max(chi_square, 1e-12))
        level = np.log(sizes.mean())
        least, most = np.quantile(level + standard @ slopes, [0.01, 0.99])
        return cls([level - centres @ (slopes / scales), *(slopes / scales).tolist()], float(least), float(most))

    def __call__(self, people: Modelled) -> np.ndarray:
        return np.exp(linear_predictor(np.c_[people.design, people.score], self.weights).clip(self.least, self.most))


@dataclass(frozen=True)
class QuantitativeCalibration(Calibration):
    """residuals: out-of-fold residuals over their `spread`. tails: their 2.5th and 97.5th percentiles.
    ranks: the trait's distribution, if the model is for its normal scores.
    never_negative: whether no training value was below 0.
    """

    outcome = "quantitative"

    spread: Spread
    residuals: Binned
    tails: list[float]
    ranks: Binned | None
    never_negative: bool

    @classmethod
    def of(cls, outcome: Quantitative, people: Modelled, request: RiskRequest) -> Self:
        cls.check(request)
        residuals = outcome.values - people.linear
        spread = Spread.of(residuals, people)
        standard = residuals / spread(people)
        return cls(
            spread=spread,
            residuals=Binned.of(standard),
            # At ranks p·(n + 1), a new person falls between the two 95% of the time, however few the training people.
            tails=np.quantile(standard, _TAILS, method="weibull").tolist(),
            ranks=outcome.ranks,
            never_negative=bool(outcome.measured.min() >= 0),
        )

    @classmethod
    def check(cls, request: RiskRequest) -> None:
        for option, value in (("--prevalence", request.prevalence), ("--horizon", request.horizon)):
            if value is not None:
                raise InputError(f"A quantitative trait has a prediction, and no risk. Leave out {option}.")

    def columns(self, people: Modelled, request: RiskRequest) -> dict[str, np.ndarray]:
        self.check(request)
        linear, spread = people.linear, self.spread(people)
        margin = 0.0 if people.margin is None else people.margin
        low, high = (linear + np.sign(tail) * np.hypot(tail * spread, margin) for tail in self.tails)
        prediction = linear
        if self.ranks:
            # The mean on the trait's scale is that of every likely value turned back (Duan's smearing estimate).
            scores, values = _normal_scores(self.ranks, self.never_negative)
            weights = np.array(self.residuals.counts) / sum(self.residuals.counts)
            prediction = np.zeros(len(linear))
            for residual, weight in zip(self.residuals.means, weights, strict=True):
                prediction += weight * np.interp(linear + residual * spread, scores, values)
            low, high = np.interp(low, scores, values), np.interp(high, scores, values)
        if self.never_negative:
            low, high = low.clip(min=0), high.clip(min=0)
        return {
            "prediction": prediction,
            "prediction_low": np.minimum(low, prediction),
            "prediction_high": np.maximum(high, prediction),
        }

    def is_sound(self) -> bool:
        binned = self.residuals.is_sound() and (self.ranks is None or self.ranks.is_sound())
        return (
            binned and len(self.tails) == 2 and self.tails[0] <= self.tails[1] and self.spread.least <= self.spread.most
        )


def _normal_scores(ranks: Binned, never_negative: bool) -> tuple[np.ndarray, np.ndarray]:
    """Normal scores, and the trait's values at them. Beyond the outer bins the trait has normal tails."""
    from scipy.special import ndtri

    values = np.unique(ranks.means)
    scores = ndtri(ranks.percentile(values) / 100)
    below = min(_TAIL_SDS, values[0] / ranks.sd) if never_negative else _TAIL_SDS
    return (
        np.r_[scores[0] - below, scores, scores[-1] + _TAIL_SDS],
        np.r_[values[0] - below * ranks.sd, values, values[-1] + _TAIL_SDS * ranks.sd],
    )
