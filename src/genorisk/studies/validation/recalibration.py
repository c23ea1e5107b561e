"""A new intercept and slope for a model, from an external cohort."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from genorisk.metrics import Predictions
from genorisk.metrics.accuracy import Figures, accuracy
from genorisk.metrics.predictions import MODEL
from genorisk.model import Binned, RiskModel, RiskScale
from genorisk.regression import fit_logistic
from genorisk.studies.validation.cohort import ExternalCohort
from genorisk.transfer.uncertainty import mean_log_odds


@dataclass(frozen=True)
class Recalibration:
    """`model` is recalibrated on everyone. In `tested`, each person has the line fitted without their fold."""

    model: RiskModel
    tested: Predictions
    figures: Figures


def recalibrate(
    model: RiskModel, external: ExternalCohort, tested: Predictions, draws: np.ndarray, strata: pl.Series | None
) -> Recalibration | None:
    """None, with a caution, where the model predicts nothing to draw a line through."""
    status, fold = tested.status, external.fold
    design = np.c_[np.ones(len(status)), tested.log_odds[MODEL]]
    intercept, slope = map(float, fit_logistic(design, status).weights)
    if slope <= 0:
        external.cohort.ledger.caution(
            "No recalibrated model was saved: here the model's log-odds do not rise with the share of cases."
        )
        return None
    log_odds = tested.log_odds.copy()
    for k in np.unique(fold):
        level, scale = fit_logistic(design[fold != k], status[fold != k]).weights
        log_odds[MODEL, fold == k] = mean_log_odds(level + scale * draws[:, fold == k])
    held_out = replace(tested, log_odds=log_odds, fold=fold, risk=None)
    line = {"intercept": intercept, "slope": slope}
    figures = line | {"folds": len(np.unique(fold))} | accuracy(held_out, MODEL)
    history = [*model.provenance.get("recalibrations", []), line | {"n": len(status)}]
    recalibrated = replace(
        model,
        variants=model.variants.with_columns(pl.col("weight") * slope),
        intercept=intercept + slope * model.intercept,
        covariate_weights=tuple(slope * weight for weight in model.covariate_weights),
        case_fraction=float(status.mean()),
        control_scores=Binned.of(slope * tested.score[status == 0]),
        risk_scale=RiskScale.of(intercept + slope * tested.log_odds[MODEL], status, strata),
        score_by_ancestry=tuple(slope * weight for weight in model.score_by_ancestry),
        provenance=model.provenance | {"recalibrations": history, "evaluation": {"test": accuracy(held_out, MODEL)}},
    )
    return Recalibration(recalibrated, held_out, figures)
