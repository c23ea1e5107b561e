"""How well a model tells who has the event first, and how well its risks are calibrated."""

from typing import ClassVar

import numpy as np
import polars as pl

from genorisk.outcomes.figures import Accuracy, Difference, Effect, Estimate, Measures, two_sided_p
from genorisk.outcomes.groups import ratios_by_quantile
from genorisk.outcomes.influence import (
    estimate,
    log_likelihood,
    paired_difference,
    sd_influence,
    share_estimate,
    standard_error,
)
from genorisk.outcomes.newton import fit_regression
from genorisk.outcomes.predictions import BASELINE, MODEL, Predictions
from genorisk.outcomes.survival import curves
from genorisk.outcomes.survival.concordance import c_index
from genorisk.outcomes.survival.horizon import AtHorizon
from genorisk.outcomes.survival.outcome import Survival
from genorisk.outcomes.survival.proportionality import hazard_ratio_by_period, proportional_hazards_p

_DRIFT_P = 0.01


class SurvivalMeasures(Measures[Survival]):
    name = "c_index"
    chance = 0.5
    labels: ClassVar = {
        "c_index": "Harrell's C",
        "loglik": "Partial log-likelihood",
        "horizon_auc": "AUC at the horizon",
        "brier": "Brier score at the horizon",
        "observed_risk": "Observed risk at the horizon",
        "calibration_ratio": "Observed over predicted risk (ideal 1)",
        "calibration_slope": "Calibration slope (ideal 1)",
        "hazard_ratio": "hazard ratio",
    }

    def headline(self, outcome: Survival, linear: np.ndarray) -> float:
        return c_index(outcome, linear, np.zeros(len(linear), int))[0]

    def accuracy(self, predictions: Predictions[Survival], which: int) -> Accuracy:
        outcome, linear = predictions.outcome, predictions.linear[which]
        line = np.c_[predictions.fold_intercepts(), linear]
        slope = fit_regression(line, outcome)
        slope_width = predictions.z * predictions.families.errors(slope, line)[-1]
        return Accuracy(
            n=len(linear),
            counts=outcome.counts,
            name=self.name,
            headline=share_estimate(*c_index(outcome, linear, predictions.fold), predictions),
            loglik=log_likelihood(predictions, which),
            calibration_slope=Estimate.around(slope.weights[-1], slope_width),
            others=_at_horizon(predictions, which),
        )

    def difference(self, predictions: Predictions[Survival], first: int, second: int) -> Difference:
        (share, influence), (other, of_other) = (
            c_index(predictions.outcome, predictions.linear[row], predictions.fold) for row in (first, second)
        )
        return paired_difference(self.name, share - other, influence - of_other, predictions, (first, second))

    def effect(self, predictions: Predictions[Survival]) -> Effect:
        columns = _with_score(predictions)
        fit = fit_regression(columns, predictions.outcome)
        effect, error = fit.weights[-1], predictions.families.errors(fit, columns)[-1]
        with_sd = np.hypot(error, effect * standard_error(sd_influence(predictions.score), predictions))
        log_ratios = (effect + predictions.z * with_sd * np.array([0, -1, 1])).clip(max=700)
        return Effect(
            name="hazard_ratio",
            per_sd=Estimate.of(*np.exp(log_ratios)),
            p=two_sided_p(effect, error * predictions.inflation**0.5),
            neutral=1.0,
            tests={
                "proportional_hazards_p": proportional_hazards_p(predictions, columns, fit, -1),
                "baseline_proportional_hazards_p": proportional_hazards_p(predictions, columns, fit, -2),
            },
        )

    def cautions(self, accuracy: Accuracy, effect: Effect) -> list[str]:
        found = [
            f"The hazard ratio of {subject} changes over time (p = {p:.1g}), and the model takes it to be constant. "
            "It is an average, so check calibration at your horizon."
            for subject, name in (("the score", "proportional"), ("the covariates", "baseline_proportional"))
            if (p := effect.tests[f"{name}_hazards_p"]) is not None and p < _DRIFT_P
        ]
        if "observed_risk" in accuracy.others and not accuracy.others["observed_risk"].defined:
            found.append("Too few people were followed to the horizon to check risk there. Give a shorter --horizon.")
        return found

    def calibration_curve(self, predictions: Predictions[Survival], which: int) -> pl.DataFrame:
        return curves.calibration_curve(predictions, which)

    def tables(self, predictions: Predictions[Survival]) -> dict[str, pl.DataFrame]:
        return {
            "quantiles": ratios_by_quantile(predictions, count="events", ratio="hazard_ratio"),
            "incidence": curves.incidence_by_quantile(predictions),
            "periods": hazard_ratio_by_period(predictions, _with_score(predictions)),
        }


def _with_score(predictions: Predictions[Survival]) -> np.ndarray:
    """The last two columns are the adjusted baseline and the score in SDs."""
    return np.c_[predictions.adjusting_design(), predictions.score / max(predictions.score.std(), 1e-300)]


def _at_horizon(predictions: Predictions[Survival], which: int) -> dict[str, Estimate]:
    """Among the people who have a risk, which leaves out any whose horizon passes the ages that were followed."""
    horizon = predictions.horizon
    if horizon is None or which not in (MODEL, BASELINE):
        return {}
    if predictions.risk is None:
        return {"horizon_auc": _auc(predictions, predictions.linear[which], horizon)}
    has_risk = ~np.isnan(predictions.risk[which])
    risk, predictions = predictions.risk[which, has_risk], predictions.take(has_risk)
    if not has_risk.any() or not (fate := AtHorizon.of(predictions.outcome, horizon)).is_reached:
        return dict.fromkeys(("horizon_auc", "brier", "observed_risk", "calibration_ratio"), Estimate())
    return {
        "horizon_auc": _auc(predictions, risk, horizon),
        "brier": estimate(*fate.mean((fate.case - risk) ** 2), predictions, 0, 1),
        "observed_risk": curves.observed_risk(predictions, horizon),
        "calibration_ratio": _observed_over_predicted(predictions, fate, risk),
    }


def _auc(predictions: Predictions[Survival], values: np.ndarray, horizon: float) -> Estimate:
    """Within each fold, since pooling would compare different models; then averaged by the folds' cases."""
    area, influence, cases = 0.0, np.zeros(len(values)), 0
    for members in (predictions.fold == fold for fold in np.unique(predictions.fold)):
        fate = AtHorizon.of(predictions.outcome.take(members), horizon)
        count = int(fate.case.sum())
        if fate.is_reached and count >= 2 and np.count_nonzero(fate.weights[~fate.case]) >= 2:
            own_area, own_influence = fate.auc(values[members])
            area, cases = area + count * own_area, cases + count
            influence[members] = count * own_influence
    return share_estimate(area / cases, influence / cases, predictions) if cases else Estimate()


def _observed_over_predicted(predictions: Predictions[Survival], fate: AtHorizon, risk: np.ndarray) -> Estimate:
    observed, influence = fate.mean(fate.case)
    if observed == 0 or not risk.any():
        return Estimate()
    of_log_ratio = influence / observed - (risk - risk.mean()) / risk.sum()
    log_ratio = estimate(np.log(observed / risk.mean()), of_log_ratio, predictions)
    return Estimate.of(*np.exp([log_ratio.value, log_ratio.low, log_ratio.high]))
