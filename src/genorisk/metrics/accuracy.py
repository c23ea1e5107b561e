"""The figures of `metrics.json`, each with its 95% interval."""

from math import erfc, sqrt
from statistics import NormalDist
from typing import Any

import numpy as np

from genorisk.metrics.discrimination import auc_influence, delong
from genorisk.metrics.families import within_status
from genorisk.metrics.predictions import ADJUSTED_BASELINE, ADJUSTED_MODEL, Predictions
from genorisk.regression import expit, fit_logistic, log_likelihoods, logit

Figures = dict[str, Any]


def two_sided_p(estimate: float, error: float) -> float | None:
    return erfc(abs(estimate) / error / sqrt(2)) if error > 0 else None


def figure(name: str, estimate: float, *interval: float) -> Figures:
    """An estimate with its interval, or None for both where it is undefined."""
    defined = bool(np.isfinite([estimate, *interval]).all())
    return {name: float(estimate) if defined else None, f"{name}_ci": [float(v) for v in interval] if defined else None}


def _symmetric(name: str, estimate: float, half_width: float, low: float = -np.inf, high: float = np.inf) -> Figures:
    return figure(name, estimate, max(estimate - half_width, low), min(estimate + half_width, high))


def total_error(values: np.ndarray, predictions: Predictions) -> float:
    """The standard error of a sum, when the numbers of cases and controls were fixed by design."""
    status = predictions.status
    groups = (values[status == 0], values[status == 1])
    plain = sqrt(sum(len(group) * group.var(ddof=1) for group in groups if len(group) > 1))
    return plain * float(predictions.families.widening(within_status(values, status)))


def _auc_widening(predictions: Predictions, first: int, second: int | None = None) -> float:
    """The factor that relatives put on DeLong's error, of one AUC or of a difference (Obuchowski, 1997)."""
    if not predictions.families.any_related:
        return 1.0
    status, log_odds, fold = predictions.status, predictions.log_odds, predictions.fold
    other = 0 if second is None else auc_influence(status, log_odds[second], fold)
    return float(predictions.families.widening(auc_influence(status, log_odds[first], fold) - other))


def accuracy(predictions: Predictions, which: int) -> Figures:
    """How well one row of `predictions.log_odds` discriminates and is calibrated."""
    status, log_odds, z = predictions.status, predictions.log_odds[which], predictions.z
    n, cases = len(status), int(status.sum())
    areas, covariance = delong(status, log_odds, predictions.fold)
    logliks, squared_errors = log_likelihoods(status, log_odds), (status - expit(log_odds)) ** 2
    loglik_width = z * total_error(logliks, predictions)
    null = log_likelihoods(status, logit(cases / n)).sum()
    r2 = np.expm1(2 * (null - logliks.sum() - np.array([0, -loglik_width, loglik_width])).clip(max=n) / n) / np.expm1(
        2 * null / n
    )
    families, line, constant = predictions.families, np.c_[predictions.fold_intercepts(), log_odds], np.ones((n, 1))
    slope, level = fit_logistic(line, status), fit_logistic(constant, status, offset=log_odds)
    return {
        "n": n,
        "cases": cases,
        "controls": n - cases,
        **_symmetric("auc", areas[0], z * sqrt(covariance[0, 0]) * _auc_widening(predictions, which), 0, 1),
        **_symmetric("loglik", logliks.sum(), loglik_width, high=0),
        **_symmetric("brier", squared_errors.mean(), z * total_error(squared_errors, predictions) / n, 0, 1),
        **_symmetric(
            "calibration_intercept", level.weights[0], z * families.errors(level, constant, status, log_odds)[0]
        ),
        **_symmetric("calibration_slope", slope.weights[-1], z * families.errors(slope, line, status)[-1]),
        **figure("nagelkerke_r2", *r2),
    }


def difference(predictions: Predictions, first: int, second: int) -> Figures:
    """What one row of `predictions.log_odds` gains over another, paired by person."""
    status, log_odds, scale = predictions.status, predictions.log_odds[[first, second]], sqrt(predictions.inflation)
    areas, covariance = delong(status, log_odds, predictions.fold)
    area, area_error = areas[0] - areas[1], sqrt(max(covariance[0, 0] + covariance[1, 1] - 2 * covariance[0, 1], 0))
    area_error *= _auc_widening(predictions, first, second)
    gains = np.subtract(*log_likelihoods(status, log_odds))
    gain_error = total_error(gains, predictions)
    return {
        **_symmetric("auc", area, predictions.z * area_error),
        "auc_p": two_sided_p(area, area_error * scale),
        **_symmetric("loglik", gains.sum(), predictions.z * gain_error),
        "loglik_p": two_sided_p(gains.sum(), gain_error * scale),
    }


def genetic_gain(predictions: Predictions, prevalence: float | None) -> Figures:
    """What the score adds to covariates, design variables and ancestry."""
    status, score, z = predictions.status, predictions.score, predictions.z
    design = adjusting_design(predictions)
    columns = np.c_[design, score / max(score.std(), 1e-300)]
    fit = fit_logistic(columns, status)
    effect, error = fit.weights[-1], predictions.families.errors(fit, columns, status)[-1]
    return {
        **difference(predictions, ADJUSTED_MODEL, ADJUSTED_BASELINE),
        **figure("odds_ratio_per_sd", *np.exp(effect + z * error * np.array([0, -1, 1]))),
        "odds_ratio_p": two_sided_p(effect, error * sqrt(predictions.inflation)),
        **(_liability_r2(predictions, design, prevalence) if prevalence else {}),
    }


def adjusting_design(predictions: Predictions) -> np.ndarray:
    """The columns that the score's effect is estimated beside."""
    return np.c_[predictions.fold_intercepts(), predictions.log_odds[ADJUSTED_BASELINE]]


def _liability_r2(predictions: Predictions, design: np.ndarray, prevalence: float) -> Figures:
    """R² with the score less R² without it, each on the liability scale."""
    pair = np.c_[predictions.status, predictions.score]
    status, score = (pair - design @ np.linalg.lstsq(design, pair)[0]).T
    if score.std() < 1e-12:
        return figure("liability_r2", 0, 0, 0)
    correlation = np.clip(np.corrcoef(status, score)[0, 1], -0.999999, 0.999999)
    width = predictions.z / sqrt(max(len(status) - design.shape[1] - 2, 1))
    x, y = score / score.std(), status / max(status.std(), 1e-300)
    width *= float(predictions.families.widening(x * y - correlation * (x**2 + y**2) / 2))
    # A score that points the wrong way explains nothing.
    observed = np.maximum(np.tanh(np.arctanh(correlation) + np.array([0, -width, width])), 0) ** 2
    unexplained = status.var() / predictions.status.var()
    observed = 1 - unexplained + np.r_[0, observed * unexplained]  # The baseline's first.
    converted = liability_scale(observed, prevalence, predictions.status.mean())
    return figure("liability_r2", *np.minimum(converted[1:] - converted[0], 1))


def liability_scale(observed: np.ndarray, prevalence: float, case_fraction: float) -> np.ndarray:
    """R² of status in a case-control sample as R² of liability in the population (Lee et al., 2012)."""
    k, p, normal = prevalence, case_fraction, NormalDist()
    threshold = normal.inv_cdf(1 - k)
    density = normal.pdf(threshold)
    scale = (k * (1 - k) / density) ** 2 / (p * (1 - p))
    shift = density / k * (p - k) / (1 - k)
    return scale * observed / np.maximum(1 + scale * shift * (shift - threshold) * observed, 1e-9)
