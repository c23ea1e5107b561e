"""A new intercept and slope for a model, from an external cohort."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from genorisk.model import Binned, Modelled, RiskModel, RiskRequest
from genorisk.outcomes import Predictions, fit_regression
from genorisk.outcomes.figures import Accuracy
from genorisk.outcomes.predictions import MODEL
from genorisk.studies.validation.cohort import ExternalCohort


@dataclass(frozen=True)
class Recalibration:
    """`model` is recalibrated on everyone. In `tested`, each person has the line fitted without their fold."""

    model: RiskModel
    intercept: float
    slope: float
    tested: Predictions
    accuracy: Accuracy

    def as_json(self) -> dict[str, Any]:
        line = {"intercept": self.intercept, "slope": self.slope, "folds": len(np.unique(self.tested.fold))}
        return line | self.accuracy.as_json()


def recalibrate(
    model: RiskModel, external: ExternalCohort, tested: Predictions, modelled: Modelled, request: RiskRequest
) -> Recalibration | None:
    """None, with a caution, where the model predicts nothing to draw a line through."""
    outcome, fold = tested.outcome, external.fold
    design = np.c_[np.ones(len(fold)), tested.linear[MODEL]]
    intercept, slope = map(float, fit_regression(design, outcome).weights)
    if slope <= 0:
        external.cohort.ledger.caution(
            "No recalibrated model was saved: here the outcome does not rise with the model's prediction."
        )
        return None
    linear = tested.linear.copy()
    for k in np.unique(fold):
        level, scale = fit_regression(design[fold != k], outcome.take(fold != k)).weights
        linear[MODEL, fold == k] = outcome.average(level + scale * modelled.draws[:, fold == k])
    rescaled = replace(
        model,
        score=replace(model.score.scaled(slope), distribution=Binned.of(slope * tested.score[outcome.typical])),
        intercept=intercept + slope * model.intercept,
        covariate_weights=tuple(slope * weight for weight in model.covariate_weights),
        outside={name: slope * factor for name, factor in model.outside.items()},
    )
    people = rescaled.applied_to(slope * tested.score, modelled.table).moved_to(design @ [intercept, slope])
    calibration = outcome.calibrate(people, request)
    columns = list(calibration.columns(people.moved_to(linear[MODEL]), request).items())[:1]
    named = {f"recalibrated_{name.removeprefix('study_')}": values for name, values in columns}
    held_out = replace(tested, linear=linear, fold=fold, risk=None, weights=None, columns=named)
    accuracy = outcome.measures.accuracy(held_out, MODEL)
    history = [*model.provenance.get("recalibrations", []), {"intercept": intercept, "slope": slope, "n": len(fold)}]
    provenance = model.provenance | {"recalibrations": history, "evaluation": {"test": accuracy.as_json()}}
    recalibrated = replace(rescaled, calibration=calibration, provenance=provenance)
    return Recalibration(recalibrated, intercept, slope, held_out, accuracy)
