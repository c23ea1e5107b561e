"""The whole evaluation of one set of predictions."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from genorisk.metrics import curves
from genorisk.metrics.accuracy import Figures, accuracy, difference, genetic_gain
from genorisk.metrics.predictions import ADJUSTED_BASELINE, ADJUSTED_MODEL, BASELINE, MODEL, Predictions
from genorisk.model import Prevalence, level_codes, levels_of
from genorisk.regression import expit, logit

FEWEST_PER_CLASS = 5
FEWEST_IN_LEVEL = 5  # Results do not name a smaller level, since it could point to a person.


@dataclass(frozen=True)
class Evaluation:
    figures: Figures
    tables: dict[str, pl.DataFrame]


def population_weights(status: np.ndarray, prevalence: Prevalence | None, strata: pl.Series | None) -> np.ndarray:
    """Weights that turn the study sample into a population with the given prevalence in each stratum."""
    weights = np.ones(len(status))
    if prevalence is None:
        return weights
    codes, shares = np.zeros(len(status), int), [prevalence]
    if isinstance(prevalence, dict):
        assert strata is not None
        codes, shares = level_codes(strata, list(prevalence)), list(prevalence.values())
    for code, share in enumerate(np.array(shares)):
        for value, target in ((1, share), (0, 1 - share)):
            members = (codes == code) & (status == value)
            weights[members] = target * (codes == code).sum() / max(members.sum(), 1)
    return weights


def headline_figures(predictions: Predictions, prevalence: float | None = None) -> Figures:
    """The model, its baseline and the verdict on the genotypes, as `metrics.json` has them."""
    return {
        "test": accuracy(predictions, MODEL),
        "baseline": accuracy(predictions, BASELINE),
        "versus_baseline": difference(predictions, MODEL, BASELINE),
        "gain": genetic_gain(predictions, prevalence),
        "adjusted": accuracy(predictions, ADJUSTED_MODEL),
        "adjusted_baseline": accuracy(predictions, ADJUSTED_BASELINE),
    }


def evaluate(predictions: Predictions, weights: np.ndarray) -> Evaluation:
    """`weights` are the `population_weights` of the predicted people."""
    share = float(np.average(predictions.status, weights=weights))
    steps = expit(logit(share) + np.log([1 / 3, 1 / 2, 1, 2, 3]))
    thresholds = np.unique([float(f"{step:.2g}") for step in steps]).clip(max=0.999)
    return Evaluation(
        headline_figures(predictions, None if predictions.risk is None else share),
        {
            "roc": curves.roc_table(predictions),
            "calibration": curves.calibration_curve(predictions, MODEL),
            "calibration_adjusted": curves.calibration_curve(predictions, ADJUSTED_MODEL),
            "quantiles": curves.quantile_odds_ratios(predictions),
            "thresholds": curves.threshold_table(predictions, weights, thresholds),
            "decision": curves.threshold_table(predictions, weights, expit(logit(share) + np.linspace(-2, 2, 41))),
        },
    )


def evaluate_groups(predictions: Predictions, weights: np.ndarray, groups: pl.Series) -> dict[str, Evaluation | None]:
    """The same within each level; None for one with too few cases or controls. The smallest are left out."""
    levels = levels_of(groups)
    codes, results = level_codes(groups, levels), {}
    for code, level in enumerate(levels):
        inside = codes == code
        if inside.sum() < FEWEST_IN_LEVEL:
            continue
        enough = np.bincount(predictions.status[inside], minlength=2).min() >= FEWEST_PER_CLASS
        results[level] = evaluate(predictions.take(inside), weights[inside]) if enough else None
    return results
