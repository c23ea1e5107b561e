"""Tables behind the figures. Each row summarises several people; none shows one."""

import numpy as np
import polars as pl

from genorisk.outcomes.binary.discrimination import roc_curve
from genorisk.outcomes.binary.link import expit, logit
from genorisk.outcomes.binary.outcome import Binary
from genorisk.outcomes.groups import wilson_interval
from genorisk.outcomes.newton import fit_regression
from genorisk.outcomes.predictions import BASELINE, MODEL, Predictions
from genorisk.regression import natural_spline

_BOTH = {"model": MODEL, "baseline": BASELINE}


def roc_table(predictions: Predictions[Binary]) -> pl.DataFrame:
    parts = []
    for name, which in _BOTH.items():
        # A model that is constant within each fold has no curve, however the folds differ.
        values = predictions.linear[which]
        varies = any(np.ptp(values[predictions.fold == k]) > 0 for k in np.unique(predictions.fold))
        false, true = roc_curve(predictions.outcome.status, values * varies)
        parts.append(pl.DataFrame({"model": name, "false_positive_rate": false, "sensitivity": true}))
    return pl.concat(parts)


def calibration_curve(predictions: Predictions[Binary], which: int) -> pl.DataFrame:
    """The share of cases as a smooth function of the predicted probability, with its 95% band."""
    log_odds = predictions.linear[which]
    low, high = np.quantile(log_odds, [0.025, 0.975])
    if high - low < 1e-6:
        return pl.DataFrame(schema=dict.fromkeys(("predicted", "observed", "low", "high"), pl.Float64))
    fewer = predictions.outcome.fewest
    knots = np.unique(np.quantile(log_odds, np.linspace(0.05, 0.95, 4 if fewer >= 100 else 3 if fewer >= 30 else 2)))
    knots = knots if len(knots) > 1 else np.array([low, high])
    spline = natural_spline(log_odds, knots)
    fit = fit_regression(spline, predictions.outcome)
    grid = np.linspace(low, high, 41)
    basis = natural_spline(grid, knots)
    centre = basis @ fit.weights
    width = predictions.z * predictions.families.errors(fit, spline, contrasts=basis)
    return pl.DataFrame(
        {
            "predicted": expit(grid),
            "observed": expit(centre),
            "low": expit(centre - width),
            "high": expit(centre + width),
        }
    )


def _predictive_value(
    prior: float, true: np.ndarray, false: np.ndarray, sizes: list[np.ndarray], z: float
) -> list[np.ndarray]:
    """Bayes' rule on the two rates, with an interval from their log ratio (Mercaldo et al., 2007)."""
    total = prior * true + (1 - prior) * false
    value = np.divide(prior * true, total, out=np.full(len(total), np.nan), where=total > 1e-12)
    true, false = ((rate * n + 0.5) / (n + 1) for rate, n in zip((true, false), sizes, strict=True))
    centre = logit(prior) + np.log(true / false)
    width = z * np.sqrt((1 - true) / (true * sizes[0]) + (1 - false) / (false * sizes[1]))
    return [value, np.minimum(expit(centre - width), value), np.maximum(expit(centre + width), value)]


def _positive_rates(
    predictions: Predictions[Binary], weights: np.ndarray, positive: np.ndarray
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """The share of cases and of controls who are `positive`, and how many independent people each is worth."""
    rates, sizes = [], []
    for members in (predictions.outcome.status == 1, predictions.outcome.status == 0):
        own, families = weights[members], predictions.take(members).families
        rates.append(np.average(positive[:, members], axis=1, weights=own))
        widening = families.widening(own * (positive[:, members] - rates[-1][:, None]))
        sizes.append(own.sum() ** 2 / (own**2).sum() / widening**2)
    return rates, sizes


def threshold_table(predictions: Predictions[Binary], weights: np.ndarray, thresholds: np.ndarray) -> pl.DataFrame:
    """Calling people at or above each threshold positive, in the population that `weights` rebuild.

    Thresholds are on absolute risk where there is one, and otherwise on the study probability.
    """
    status, z = predictions.outcome.status, predictions.z
    prevalence = np.average(status, weights=weights)
    odds, parts = thresholds / (1 - thresholds), []
    for name, which in _BOTH.items():
        risk = expit(predictions.linear[which]) if predictions.risk is None else predictions.risk[which]
        (true, false), sizes = _positive_rates(predictions, weights, risk >= thresholds[:, None])
        benefit = prevalence * true - (1 - prevalence) * false * odds
        spread = (
            prevalence**2 * true * (1 - true) / sizes[0]
            + ((1 - prevalence) * odds) ** 2 * false * (1 - false) / sizes[1]
        )
        width = z * np.sqrt(np.maximum(spread, 0))
        measures = {
            "sensitivity": [true, *wilson_interval(true, sizes[0], z)],
            "specificity": [1 - false, *wilson_interval(1 - false, sizes[1], z)],
            "ppv": _predictive_value(prevalence, true, false, sizes, z),
            "npv": _predictive_value(1 - prevalence, 1 - false, 1 - true, sizes[::-1], z),
            "net_benefit": [benefit, benefit - width, benefit + width],
        }
        columns = {
            measure + suffix: values
            for measure, triple in measures.items()
            for suffix, values in zip(("", "_low", "_high"), triple, strict=True)
        }
        treat_all = prevalence - (1 - prevalence) * odds
        parts.append(pl.DataFrame({"model": name, "threshold": thresholds, **columns, "treat_all": treat_all}))
    return pl.concat(parts).fill_nan(None)
