"""How much of a measurement a model predicts, and how well it is calibrated.

No interval assumes that residuals are normal, or equally spread.
"""

from typing import ClassVar

import numpy as np
import polars as pl

from genorisk.outcomes.figures import Accuracy, Difference, Effect, Estimate, Measures
from genorisk.outcomes.groups import QuantileGroups
from genorisk.outcomes.influence import (
    estimate,
    log_likelihood,
    p_value,
    paired_difference,
    sd_influence,
    standard_error,
)
from genorisk.outcomes.newton import fit_regression
from genorisk.outcomes.predictions import Predictions
from genorisk.outcomes.quantitative.outcome import Quantitative


class QuantitativeMeasures(Measures[Quantitative]):
    name = "r2"
    chance = 0.0
    labels: ClassVar = {
        "r2": "R²",
        "loglik": "Log-likelihood",
        "rmse": "Root mean squared error",
        "calibration_intercept": "Mean of observed less predicted (ideal 0)",
        "calibration_slope": "Calibration slope (ideal 1)",
        "effect": "change in the trait",
    }

    def headline(self, outcome: Quantitative, linear: np.ndarray) -> float:
        return 1 - _unexplained(outcome.values, linear)[0]

    def accuracy(self, predictions: Predictions[Quantitative], which: int) -> Accuracy:
        values, linear, n = predictions.outcome.values, predictions.linear[which], len(predictions.people)
        residuals = values - linear
        unexplained, influence = _unexplained(values, linear)
        # A constant prediction has an error of the second order alone: that of the squared mean.
        r2_error = np.hypot(standard_error(influence, predictions), np.sqrt(2) / n)
        squared_error = np.mean(residuals**2)
        rmse_error = standard_error((residuals**2 - squared_error) / n, predictions)
        slopes, of_slopes = _least_squares(np.c_[predictions.fold_intercepts(), linear], predictions.outcome)
        return Accuracy(
            n=n,
            counts=predictions.outcome.counts,
            name=self.name,
            headline=Estimate.of(*(1 - _on_log_scale(unexplained, predictions.z * r2_error)[[0, 2, 1]])),
            loglik=log_likelihood(predictions, which),
            calibration_slope=estimate(slopes[-1], of_slopes[-1], predictions),
            others={
                "calibration_intercept": _mean(residuals, predictions),
                "rmse": Estimate.of(*np.sqrt(_on_log_scale(squared_error, predictions.z * rmse_error))),
            },
        )

    def difference(self, predictions: Predictions[Quantitative], first: int, second: int) -> Difference:
        (left, of_left), (other, of_other) = (
            _unexplained(predictions.outcome.values, predictions.linear[row]) for row in (first, second)
        )
        return paired_difference(self.name, other - left, of_other - of_left, predictions, (first, second))

    def effect(self, predictions: Predictions[Quantitative]) -> Effect:
        columns = np.c_[predictions.adjusting_design(), predictions.score / max(predictions.score.std(), 1e-300)]
        weights, influence = _least_squares(columns, predictions.outcome)
        return Effect(
            name="effect",
            per_sd=estimate(weights[-1], influence[-1] + weights[-1] * sd_influence(predictions.score), predictions),
            p=p_value(weights[-1], influence[-1], predictions),
            neutral=0.0,
        )

    def calibration_curve(self, predictions: Predictions[Quantitative], which: int) -> pl.DataFrame:
        """Means in groups by the prediction. The quartiles show how far single people lie from them."""
        values, linear = predictions.outcome.values, predictions.linear[which]
        groups = QuantileGroups.equal(linear, predictions.outcome.fewest)
        means = [_mean(values[members], predictions.take(members)) for members in groups.members()]
        lower, upper = np.transpose([np.quantile(values[members], [0.25, 0.75]) for members in groups.members()])
        table = groups.table(
            predicted=np.bincount(groups.number, linear) / groups.sizes,
            observed=np.array([mean.value for mean in means]),
            low=np.array([mean.low for mean in means]),
            high=np.array([mean.high for mean in means]),
            lower_quartile=lower,
            upper_quartile=upper,
        )
        varies = any(np.ptp(linear[predictions.fold == fold]) > 0 for fold in np.unique(predictions.fold))
        return table if varies else table.clear()

    def tables(self, predictions: Predictions[Quantitative]) -> dict[str, pl.DataFrame]:
        return {"quantiles": _by_score_quantile(predictions)}


def _unexplained(values: np.ndarray, linear: np.ndarray) -> tuple[float, np.ndarray]:
    """The squared error over the variance, which is 1 − R², and each person's influence on it."""
    errors, deviations = (values - linear) ** 2, (values - values.mean()) ** 2
    if np.ptp(values) == 0:
        return np.nan, np.zeros(len(values))
    ratio = float(errors.sum() / deviations.sum())
    return ratio, (errors - ratio * deviations) / deviations.sum()


def _on_log_scale(value: float, half_width: float) -> np.ndarray:
    """A positive value, and the ends of an interval that is symmetric about its logarithm."""
    return value * np.exp(np.array([0, -1, 1]) * min(half_width / max(value, 1e-300), 700))


def _mean(values: np.ndarray, predictions: Predictions) -> Estimate:
    return estimate(values.mean(), (values - values.mean()) / len(values), predictions)


def _least_squares(design: np.ndarray, outcome: Quantitative) -> tuple[np.ndarray, np.ndarray]:
    """The weights, NaN where redundant, and (weights, people): how each would move without each person (HC3)."""
    fit = fit_regression(design, outcome)
    pull = fit.covariance @ design.T
    leverage = (pull * design.T).sum(axis=0) / outcome.residual_sd**2
    return np.where(fit.used, fit.weights, np.nan), pull * fit.residual / np.maximum(1 - leverage, 1e-3)


def _by_score_quantile(predictions: Predictions[Quantitative]) -> pl.DataFrame:
    """Each group's `mean`, and its `difference` from the middle group given covariates and ancestry."""
    groups, design = (
        QuantileGroups.of_score(predictions.score, predictions.outcome.fewest),
        predictions.adjusting_design(),
    )
    weights, influence = _least_squares(np.c_[design, groups.indicators], predictions.outcome)
    difference, width = np.zeros((2, len(groups.sizes)))
    difference[groups.compared] = weights[design.shape[1] :]
    width[groups.compared] = [predictions.z * standard_error(row, predictions) for row in influence[design.shape[1] :]]
    table = groups.table(
        mean=np.bincount(groups.number, predictions.outcome.values) / groups.sizes,
        difference=difference,
        low=difference - width,
        high=difference + width,
    )
    return table if len(groups.sizes) > 1 else table.clear()
