"""What a model says of an external cohort, beside the simpler models that it is compared with."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from genorisk.model import Modelled, RiskModel, RiskRequest
from genorisk.outcomes import Outcome, Predictions, fit_regression
from genorisk.outcomes.predictions import BASELINE, MODEL
from genorisk.studies.validation.cohort import ExternalCohort
from genorisk.studies.validation.in_population import as_judged
from genorisk.transfer.scoring import Scored, apply_score
from genorisk.transfer.uncertainty import ten_draws

_LEAST_SLOPE = 1e-6


@dataclass(frozen=True)
class ExternalPredictions:
    """`modelled` is the judged people as a calibrated model sees them; None for a bare score."""

    scored: Scored
    tested: Predictions
    modelled: Modelled | None
    in_population: dict[str, pl.Series]


def predict_external(model: RiskModel, external: ExternalCohort, request: RiskRequest) -> ExternalPredictions:
    """Nothing about a model is refitted. Only the terms that it is compared with are, out of fold."""
    cohort, people, outcome, design = external.cohort, external.people, external.outcome, external.design
    scored = apply_score(
        model.score,
        cohort.genotypes,
        external.options.min_coverage,
        external.absent,
        external.imputer,
        external.failed,
        fill_from=None if model.score.centred else cohort.mask(people),
    )
    score, in_population = as_judged(model, scored, external)
    matrix, table, modelled = design.matrix[people], cohort.rows_of(people), None

    def fitted(columns: np.ndarray, added: np.ndarray | None = None) -> np.ndarray:
        return out_of_fold(columns, outcome, external.fold, added, scaled=model.calibration is None)

    if model.calibration:
        draws = ten_draws(scored.departures)
        modelled = model.applied_to(score, table, None if draws is None else draws[:, people])
        plain = [outcome.average(modelled.draws), model.applied_to(np.zeros(len(people)), table).linear]
        genetic = score if draws is None else plain[MODEL] - plain[BASELINE]
    else:
        genetic = (score - score.mean()) / max(score.std(), 1e-300)
        plain = [fitted(matrix[:, : design.n_predictors], added) for added in (genetic, None)]
    adjusted = [fitted(matrix, genetic), fitted(matrix)] if design.adjusts else plain
    linear, one_fold = np.array([*plain, *adjusted]), np.zeros(len(people), int)
    tested = Predictions(people, outcome, score, linear, one_fold, cohort.families[people])
    return ExternalPredictions(scored, _with_risks(tested, model, modelled, external, request), modelled, in_population)


def out_of_fold(
    columns: np.ndarray, outcome: Outcome, fold: np.ndarray, score: np.ndarray | None, scaled: bool
) -> np.ndarray:
    """The linear predictor from the columns and perhaps a score, which is `scaled` but never turned round."""
    linear = np.empty(len(fold))
    # An intercept alone changes nobody's rank, so everyone shares one; separate folds would shuffle the ranks.
    parts = [(fold != k, fold == k) for k in np.unique(fold)] if columns.shape[1] > 1 else [(fold >= 0, fold >= 0)]
    for inside, outside in parts:
        offset, theirs = np.zeros(len(fold)) if score is None else score, outcome.take(inside)
        if score is not None and scaled:
            slope = fit_regression(np.c_[columns, score][inside], theirs).weights[-1]
            offset = score * max(slope, _LEAST_SLOPE * outcome.unit)
        weights = fit_regression(columns[inside], theirs, offset[inside]).weights
        linear[outside] = columns[outside] @ weights + offset[outside]
    return linear


def _with_risks(
    tested: Predictions, model: RiskModel, modelled: Modelled | None, external: ExternalCohort, request: RiskRequest
) -> Predictions:
    """A model's columns are those that `predict` gives. The baseline's risk, and a bare score's, are fitted here."""
    table = external.cohort.rows_of(tested.people)
    if model.calibration is None or modelled is None:
        here = [_in_parts(tested, row, external) for row in (MODEL, BASELINE)]
        calibrations = [tested.outcome.calibrate(people, request) for people in here]
        return replace(tested.calibrated_by(calibrations, here, request), columns={})
    without_score = replace(modelled, score=np.zeros(len(tested.people)), departures=None)
    tested = tested.calibrated_by([model.calibration] * 2, [modelled, without_score], request)
    if tested.risk is None or tested.horizon is not None:
        return tested
    covariates_alone = Modelled((), [0.0], model.calibration.as_in_risk(without_score, request).linear, table)
    baseline = tested.outcome.calibrate(covariates_alone, request).risk(covariates_alone, request)
    return replace(tested, risk=np.array([tested.risk[MODEL], baseline]))


def _in_parts(tested: Predictions, row: int, external: ExternalCohort) -> Modelled:
    """A linear predictor that was fitted here, with each covariate's part, which a calibration may need apart."""
    design, linear = external.design, tested.linear[row]
    predictors = design.matrix[tested.people, : design.n_predictors]
    weights = np.linalg.lstsq(np.c_[predictors, tested.score], linear)[0][:-1].tolist()
    return Modelled(design.covariates, weights, 0 * linear, external.cohort.rows_of(tested.people)).moved_to(linear)
