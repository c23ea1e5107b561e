"""How well a model tells cases from controls, and how well it is calibrated."""

from math import sqrt
from statistics import NormalDist
from typing import ClassVar

import numpy as np
import polars as pl

from genorisk.model import level_codes
from genorisk.model.calibration import RiskRequest
from genorisk.outcomes.binary import curves
from genorisk.outcomes.binary.discrimination import auc, auc_influence, delong
from genorisk.outcomes.binary.link import expit, logit
from genorisk.outcomes.binary.outcome import Binary
from genorisk.outcomes.figures import Accuracy, Difference, Effect, Estimate, Measures, two_sided_p
from genorisk.outcomes.groups import ratios_by_quantile
from genorisk.outcomes.newton import fit_regression
from genorisk.outcomes.predictions import Predictions


class BinaryMeasures(Measures[Binary]):
    name = "auc"
    chance = 0.5
    labels: ClassVar = {
        "auc": "AUC",
        "loglik": "Log-likelihood",
        "brier": "Brier score",
        "calibration_intercept": "Calibration intercept (ideal 0)",
        "calibration_slope": "Calibration slope (ideal 1)",
        "nagelkerke_r2": "Nagelkerke R²",
        "odds_ratio": "odds ratio",
        "liability_r2": "Variance explained on the liability scale",
    }

    def headline(self, outcome: Binary, linear: np.ndarray) -> float:
        return auc(outcome.status, linear)

    def accuracy(self, predictions: Predictions[Binary], which: int) -> Accuracy:
        outcome, log_odds, z, n = predictions.outcome, predictions.linear[which], predictions.z, len(predictions.people)
        areas, covariance = delong(outcome.status, log_odds, predictions.fold)
        area_error = sqrt(covariance[0, 0]) * _auc_widening(predictions, which)
        logliks, squared_errors = outcome.log_likelihoods(log_odds), (outcome.status - expit(log_odds)) ** 2
        loglik_width = z * _total_error(logliks, predictions)
        brier_width = z * _total_error(squared_errors, predictions) / n
        line, constant = np.c_[predictions.fold_intercepts(), log_odds], np.ones((n, 1))
        slope, level = fit_regression(line, outcome), fit_regression(constant, outcome, offset=log_odds)
        level_error = predictions.families.errors(level, constant)[0]
        return Accuracy(
            n=n,
            counts=outcome.counts,
            name=self.name,
            headline=Estimate.around(areas[0], z * area_error, 0, 1),
            loglik=Estimate.around(logliks.sum(), loglik_width, most=0),
            calibration_slope=Estimate.around(slope.weights[-1], z * predictions.families.errors(slope, line)[-1]),
            others={
                "calibration_intercept": Estimate.around(level.weights[0], z * level_error),
                "brier": Estimate.around(squared_errors.mean(), brier_width, 0, 1),
                "nagelkerke_r2": _nagelkerke_r2(outcome, logliks.sum(), loglik_width),
            },
        )

    def difference(self, predictions: Predictions[Binary], first: int, second: int) -> Difference:
        outcome, log_odds, scale = predictions.outcome, predictions.linear[[first, second]], sqrt(predictions.inflation)
        areas, covariance = delong(outcome.status, log_odds, predictions.fold)
        area, area_error = areas[0] - areas[1], sqrt(max(covariance[0, 0] + covariance[1, 1] - 2 * covariance[0, 1], 0))
        area_error *= _auc_widening(predictions, first, second)
        gains = np.subtract(*outcome.log_likelihoods(log_odds))
        gain_error = _total_error(gains, predictions)
        return Difference(
            name=self.name,
            headline=Estimate.around(area, predictions.z * area_error),
            headline_p=two_sided_p(area, area_error * scale),
            loglik=Estimate.around(gains.sum(), predictions.z * gain_error),
            loglik_p=two_sided_p(gains.sum(), gain_error * scale),
        )

    def effect(self, predictions: Predictions[Binary]) -> Effect:
        design, score = predictions.adjusting_design(), predictions.score
        columns = np.c_[design, score / max(score.std(), 1e-300)]
        fit = fit_regression(columns, predictions.outcome)
        effect, error = fit.weights[-1], predictions.families.errors(fit, columns)[-1]
        log_ratios = (effect + predictions.z * error * np.array([0, -1, 1])).clip(max=700)
        return Effect(
            name="odds_ratio",
            per_sd=Estimate.of(*np.exp(log_ratios)),
            p=two_sided_p(effect, error * sqrt(predictions.inflation)),
            neutral=1.0,
            others={} if predictions.weights is None else {"liability_r2": _liability_r2(predictions, design)},
        )

    def calibration_curve(self, predictions: Predictions[Binary], which: int) -> pl.DataFrame:
        return curves.calibration_curve(predictions, which)

    def tables(self, predictions: Predictions[Binary]) -> dict[str, pl.DataFrame]:
        weights = np.ones(len(predictions.people)) if predictions.weights is None else predictions.weights
        centre = logit(_prevalence(predictions))
        steps = expit(centre + np.log([1 / 3, 1 / 2, 1, 2, 3]))
        thresholds = np.unique([float(f"{step:.2g}") for step in steps]).clip(max=0.999)
        return {
            "roc": curves.roc_table(predictions),
            "quantiles": ratios_by_quantile(predictions, count="cases", ratio="odds_ratio"),
            "thresholds": curves.threshold_table(predictions, weights, thresholds),
            "decision": curves.threshold_table(predictions, weights, expit(centre + np.linspace(-2, 2, 41))),
        }

    def population_weights(self, outcome: Binary, request: RiskRequest, table: pl.DataFrame) -> np.ndarray | None:
        """They give each stratum its prevalence."""
        if request.prevalence is None:
            return None
        weights, codes, shares = np.ones(len(outcome)), np.zeros(len(outcome), int), [request.prevalence]
        if isinstance(request.prevalence, dict):
            assert request.strata is not None
            codes = level_codes(table[request.strata], list(request.prevalence))
            shares = list(request.prevalence.values())
        for code, share in enumerate(np.array(shares)):
            for group, target in ((outcome.cases, share), (outcome.controls, 1 - share)):
                members = (codes == code) & group
                weights[members] = target * (codes == code).sum() / max(members.sum(), 1)
        return weights


def _prevalence(predictions: Predictions[Binary]) -> float:
    return float(np.average(predictions.outcome.status, weights=predictions.weights))


def _total_error(values: np.ndarray, predictions: Predictions[Binary]) -> float:
    """The standard error of a sum, when the numbers of cases and controls were fixed by design."""
    centred, variance = values.astype(float), 0.0
    for group in (predictions.outcome.controls, predictions.outcome.cases):
        if group.any():
            centred[group] -= values[group].mean()
        if group.sum() > 1:
            variance += group.sum() * values[group].var(ddof=1)
    return sqrt(variance) * float(predictions.families.widening(centred))


def _auc_widening(predictions: Predictions[Binary], first: int, second: int | None = None) -> float:
    """The factor that relatives put on DeLong's error, of one AUC or of a difference (Obuchowski, 1997)."""
    if not predictions.families.any_related:
        return 1.0
    status, log_odds, fold = predictions.outcome.status, predictions.linear, predictions.fold
    other = 0 if second is None else auc_influence(status, log_odds[second], fold)
    return float(predictions.families.widening(auc_influence(status, log_odds[first], fold) - other))


def _nagelkerke_r2(outcome: Binary, loglik: float, half_width: float) -> Estimate:
    n = len(outcome)
    null = outcome.log_likelihoods(logit(outcome.status.mean())).sum()
    shortfalls = (null - loglik - np.array([0, -half_width, half_width])).clip(max=n)
    return Estimate.of(*np.expm1(2 * shortfalls / n) / np.expm1(2 * null / n))


def _liability_r2(predictions: Predictions[Binary], design: np.ndarray) -> Estimate:
    """R² with the score less R² without it, each on the liability scale."""
    pair = np.c_[predictions.outcome.status, predictions.score]
    status, score = (pair - design @ np.linalg.lstsq(design, pair)[0]).T
    if score.std() < 1e-12:
        return Estimate.of(0, 0, 0)
    correlation = np.clip(np.corrcoef(status, score)[0, 1], -0.999999, 0.999999)
    width = predictions.z / sqrt(max(len(status) - design.shape[1] - 2, 1))
    x, y = score / score.std(), status / max(status.std(), 1e-300)
    width *= float(predictions.families.widening(x * y - correlation * (x**2 + y**2) / 2))
    # A score that points the wrong way explains nothing.
    observed = np.maximum(np.tanh(np.arctanh(correlation) + np.array([0, -width, width])), 0) ** 2
    unexplained = status.var() / predictions.outcome.status.var()
    observed = 1 - unexplained + np.r_[0, observed * unexplained]  # The baseline's first.
    converted = liability_scale(observed, _prevalence(predictions), predictions.outcome.status.mean())
    return Estimate.of(*np.minimum(converted[1:] - converted[0], 1))


def liability_scale(observed: np.ndarray, prevalence: float, case_fraction: float) -> np.ndarray:
    """R² of status in a case-control sample as R² of liability in the population (Lee et al., 2012)."""
    k, p, normal = prevalence, case_fraction, NormalDist()
    threshold = normal.inv_cdf(1 - k)
    density = normal.pdf(threshold)
    scale = (k * (1 - k) / density) ** 2 / (p * (1 - p))
    shift = density / k * (p - k) / (1 - k)
    return scale * observed / np.maximum(1 + scale * shift * (shift - threshold) * observed, 1e-9)
