"""Whether the parts of a model fit together. A model read from a file is checked before anyone is scored."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from genorisk.model.axes import Axes
from genorisk.model.risk_model import RiskModel
from genorisk.model.score import BY_COPIES, Score

LARGEST_NUMBER = 1e100  # Squares and sums of such numbers still do not overflow.

Checks = Iterator[tuple[str, Any]]


def faulty_part(model: RiskModel) -> str | None:
    """The first part that no training could have produced."""
    return next((part for part, sound in _checks(model) if not sound), None)


def _checks(model: RiskModel) -> Checks:
    yield from _score_checks(model.score)
    yield "covariates", all(_distinct(covariate.levels or ()) for covariate in model.covariates)
    n_terms = sum(len(covariate.terms) for covariate in model.covariates)
    yield "covariate weights", _numbers([model.intercept, *model.covariate_weights], 1 + n_terms)
    yield "calibration", model.calibration is None or model.calibration.is_sound()


def _score_checks(score: Score) -> Checks:
    weights = score.variants.select("weight", *([] if score.is_additive else BY_COPIES))
    yield "weights", _numbers(weights, *weights.shape)
    yield "frequencies", score.variants["frequency"].is_between(0, 1).all()
    yield "score distribution", score.distribution is None or score.distribution.is_sound()
    yield "linkage", score.linkage is None or score.linkage.is_sound(score.n_variants)
    yield "ancestry axes", score.axes is None or _axes(score.axes, score.by_ancestry)
    if windows := score.windows:
        count = len(windows.weight)
        yield "windows", 0 < count <= score.n_variants and len(windows.neighbours) == 2 * count
        yield "windows", _numbers(windows.weight, count) and _numbers(windows.expected, count, 4, 4)
        yield "windows", (np.abs(windows.expected - 1) <= 1 + 1e-9).all()


def _numbers(values: Any, *shape: int) -> bool:
    array = values.to_numpy() if isinstance(values, pl.Series | pl.DataFrame) else np.asarray(values)
    return array.dtype.kind in "if" and array.shape == shape and bool((np.abs(array) < LARGEST_NUMBER).all())


def _distinct(names: Any) -> bool:
    return all(isinstance(name, str) for name in names) and len({name.lower() for name in names}) == len(names)


def _axes(axes: Axes, by_ancestry: tuple[float, ...]) -> bool:
    return (
        _numbers(axes.loadings, len(axes.variants), axes.n_components)
        and _numbers(axes.limits, 2, axes.n_components + 1)
        and (not by_ancestry or _numbers(by_ancestry, axes.n_components + 1))
        and bool(axes.variants["frequency"].is_between(0, 1, closed="none").all())
    )
