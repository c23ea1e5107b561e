"""The whole evaluation of one set of predictions."""

from dataclasses import dataclass, replace
from typing import Any, Self

import polars as pl

from genorisk.model import level_codes, levels_of
from genorisk.outcomes.figures import Accuracy, Difference, Effect, Json
from genorisk.outcomes.predictions import (
    ADJUSTED_BASELINE,
    ADJUSTED_MODEL,
    ADJUSTED_OUTSIDE,
    BASELINE,
    MODEL,
    OUTSIDE,
    Predictions,
)

FEWEST_PER_CLASS = 5
FEWEST_IN_LEVEL = 5  # Results do not name a smaller level, since it could point to a person.


@dataclass(frozen=True)
class Steps:
    """For a model with outside scores: the covariates with those alone, their gain, and what its own variants add."""

    with_outside: Accuracy
    outside_gain: Difference
    own_gain: Difference

    def as_json(self) -> Json:
        return {name: part.as_json() for name, part in vars(self).items()}


@dataclass(frozen=True)
class Evaluation:
    """The model and its baseline, as they are and given all that is adjusted for.

    `gain` and `effect` are the verdict on the genotypes. `tables` hold the numbers behind the figures.
    """

    test: Accuracy
    baseline: Accuracy
    versus_baseline: Difference
    adjusted: Accuracy
    adjusted_baseline: Accuracy
    gain: Difference
    effect: Effect
    steps: Steps | None
    tables: dict[str, pl.DataFrame]

    def without_calibration(self) -> Self:
        models: dict[str, Any] = {
            name: value.without_calibration() for name, value in vars(self).items() if isinstance(value, Accuracy)
        }
        tables = {name: table.clear() if "calibration" in name else table for name, table in self.tables.items()}
        return replace(self, tables=tables, **models)

    def as_json(self) -> Json:
        figures = {
            "test": self.test.as_json(),
            "baseline": self.baseline.as_json(),
            "versus_baseline": self.versus_baseline.as_json(),
            "gain": self.gain.as_json() | self.effect.as_json(),
            "adjusted": self.adjusted.as_json(),
            "adjusted_baseline": self.adjusted_baseline.as_json(),
        }
        return figures | {"steps": self.steps.as_json()} if self.steps else figures


def evaluate(
    predictions: Predictions, plain: Predictions | None = None, adjusted: Predictions | None = None
) -> Evaluation:
    """`plain` and `adjusted` stand in for those two pairs of models, where they were fitted out of fold."""
    measures, plain, adjusted = predictions.outcome.measures, plain or predictions, adjusted or predictions
    steps = None
    if len(predictions.linear) > OUTSIDE:
        steps = Steps(
            with_outside=measures.accuracy(plain, OUTSIDE),
            outside_gain=measures.difference(adjusted, ADJUSTED_OUTSIDE, ADJUSTED_BASELINE),
            own_gain=measures.difference(adjusted, ADJUSTED_MODEL, ADJUSTED_OUTSIDE),
        )
    curves = {
        "calibration": measures.calibration_curve(predictions, MODEL),
        "calibration_adjusted": measures.calibration_curve(predictions, ADJUSTED_MODEL),
    }
    return Evaluation(
        test=measures.accuracy(plain, MODEL),
        baseline=measures.accuracy(plain, BASELINE),
        versus_baseline=measures.difference(plain, MODEL, BASELINE),
        adjusted=measures.accuracy(adjusted, ADJUSTED_MODEL),
        adjusted_baseline=measures.accuracy(adjusted, ADJUSTED_BASELINE),
        gain=measures.difference(adjusted, ADJUSTED_MODEL, ADJUSTED_BASELINE),
        effect=measures.effect(predictions),
        steps=steps,
        tables=curves | measures.tables(predictions),
    )


def evaluate_groups(
    groups: pl.Series, predictions: Predictions, plain: Predictions | None = None, adjusted: Predictions | None = None
) -> dict[str, Evaluation | None]:
    """The same within each level; None for one too small to judge. The smallest are left out."""
    levels = levels_of(groups)
    codes = level_codes(groups, levels)
    results: dict[str, Evaluation | None] = {}
    for code, level in enumerate(levels):
        inside = codes == code
        if inside.sum() < FEWEST_IN_LEVEL:
            continue
        results[level] = None
        if predictions.outcome.take(inside).fewest >= FEWEST_PER_CLASS:
            stand_ins = [part and part.take(inside) for part in (plain, adjusted)]
            results[level] = evaluate(predictions.take(inside), *stand_ins)
    return results
