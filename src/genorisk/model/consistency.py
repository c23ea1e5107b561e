"""Whether the parts of a model fit together. A model read from a file is checked before anyone is scored."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from genorisk.model.axes import Axes
from genorisk.model.distribution import Binned
from genorisk.model.risk import RiskScale
from genorisk.model.risk_model import RiskModel
from genorisk.model.score import BY_COPIES

_LARGEST = 1e100  # Squares and sums of such numbers still do not overflow.

Checks = Iterator[tuple[str, Any]]


def faulty_part(model: RiskModel) -> str | None:
    """The first part that no training could have produced."""
    return next((part for part, sound in _checks(model) if not sound), None)


def _checks(model: RiskModel) -> Checks:
    names = [covariate.name for covariate in model.covariates]
    yield "weights", _numbers(model.variants["weight"], model.n_variants)
    yield "frequencies", model.variants["frequency"].is_between(0, 1).all()
    yield "covariates", all(isinstance(c.name, str) and _distinct(c.levels or ()) for c in model.covariates)
    n_terms = sum(len(covariate.terms) for covariate in model.covariates)
    yield "covariate weights", _numbers([model.intercept, *model.covariate_weights], 1 + n_terms)
    yield "case fraction", 0 < model.case_fraction < 1
    yield "score distribution", _binned(model.control_scores)
    yield "risk scale", _risk_scale(model.risk_scale)
    yield "ancestry axes", model.axes is None or _axes(model.axes, model.score_by_ancestry)
    for score in model.published:
        weights = score.variants.select(BY_COPIES if BY_COPIES[0] in score.variants else "weight")
        yield "published scores", score.name in names and _numbers(weights, *weights.shape)
        yield "published scores", score.variants["frequency"].is_between(0, 1).all()
    if windows := model.windows:
        yield "windows", len(windows.neighbours) == 2 * model.n_variants > 0
        yield "windows", _numbers(windows.expected, model.n_variants, 4, 4)
        yield "windows", (np.abs(windows.expected - 1) <= 1 + 1e-9).all()


def _numbers(values: Any, *shape: int) -> bool:
    array = values.to_numpy() if isinstance(values, pl.Series | pl.DataFrame) else np.asarray(values)
    return array.dtype.kind in "if" and array.shape == shape and bool((np.abs(array) < _LARGEST).all())


def _distinct(names: Any) -> bool:
    return all(isinstance(name, str) for name in names) and len({name.lower() for name in names}) == len(names)


def _binned(bins: Binned) -> bool:
    return all(_numbers(part, len(bins.means)) for part in (bins.means, bins.counts)) and min(bins.counts) > 0


def _risk_scale(scale: RiskScale) -> bool:
    knots, weights = scale.bend.knots, scale.bend.weights
    return (
        (knots == weights == [] or (_numbers([knots, weights], 2, 3) and knots[0] < knots[1] < knots[2]))
        and all(_binned(part.cases) and _binned(part.controls) for part in (scale.overall, *scale.strata.values()))
        and isinstance(scale.column, str if scale.strata else type(None))
    )


def _axes(axes: Axes, score_by_ancestry: tuple[float, ...]) -> bool:
    return (
        _numbers(axes.loadings, len(axes.variants), axes.n_components)
        and _numbers(axes.limits, 2, axes.n_components + 1)
        and _numbers(score_by_ancestry, axes.n_components + 1)
        and bool(axes.variants["frequency"].is_between(0, 1, closed="none").all())
    )
