"""The one Newton fitter: any outcome, on the few columns that carry no lasso penalty."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from genorisk.outcomes.outcome import Outcome
from genorisk.regression import independent_columns

SEPARATION_PRIOR_SD = 2.5  # In log-odds or log hazard, per two SD or per unit of an indicator.
_MOST_STEPS = 40
_LONGEST_STEP = 5


@dataclass(frozen=True)
class Regression:
    """`used` marks the independent columns; the others have weight 0 and no standard error.

    Where the outcome has no intercept, the first weight centres the linear predictor.
    """

    weights: np.ndarray
    covariance: np.ndarray
    loglik: float
    residual: np.ndarray
    used: np.ndarray
    ridge: np.ndarray
    separated: bool

    @property
    def errors(self) -> np.ndarray:
        return np.where(self.used, np.sqrt(np.diag(self.covariance)), np.nan)


class _Point(NamedTuple):
    """The fit at some weights. `objective` is the log-likelihood less any penalty."""

    weights: np.ndarray
    linear: np.ndarray
    objective: float
    loglik: float
    residual: np.ndarray
    variance: np.ndarray
    information: np.ndarray


def running_off(linear: np.ndarray, largest_change: float) -> bool:
    """The mark of separation: Newton's method is still in full stride where the predictor is already extreme."""
    return bool(largest_change > 0.5 and np.abs(linear).max() > 20)


def fit_regression(
    design: np.ndarray,
    outcome: Outcome,
    offset: np.ndarray | float = 0.0,
    ridge: np.ndarray | None = None,
    start: np.ndarray | None = None,
    firth: bool = False,
) -> Regression:
    """Maximum likelihood, less `Σ ridge·weight²/2`. The first column of `design` is the intercept.

    Where the columns separate cases from the rest no maximum exists; a weak ridge then keeps the weights
    finite, and `separated` says so. With `firth`, Firth's penalty does that in every case.
    """
    # Centring keeps columns such as a year of birth well conditioned.
    centres = np.r_[0, design[:, 1:].mean(axis=0)]
    centred = design - centres
    centred[:, 1:] *= np.ptp(design[:, 1:], axis=0) > 0
    used = independent_columns(centred)
    free = used.copy()
    free[0] &= outcome.has_intercept
    columns = centred if free.all() else centred[:, free]
    ridge = np.zeros(len(used)) if ridge is None else ridge.astype(float)
    first = np.zeros(len(used)) if start is None else np.r_[start[0] + centres @ start, start[1:]]
    solution = _newton(columns, outcome, offset, ridge[free], first[free], firth)
    separated = solution is None
    if solution is None:
        indicator = ((design == design.min(axis=0)) | (design == design.max(axis=0))).all(axis=0)
        spread = np.where(indicator, np.ptp(design, axis=0), 2 * design.std(axis=0))
        ridge += (spread / (SEPARATION_PRIOR_SD * outcome.unit)) ** 2
        if outcome.fewest == 0:
            ridge[0] += 1e-4
        solution = _newton(columns, outcome, offset, ridge[free], np.zeros(free.sum()), False, bounded=True)
        assert solution is not None
    point, covariance = solution
    uncentre = np.eye(len(used))[:, free]
    uncentre[0] -= centres[free]
    return Regression(
        weights=uncentre @ point.weights,
        covariance=uncentre @ covariance @ uncentre.T,
        loglik=point.loglik,
        residual=point.residual,
        used=used,
        ridge=ridge,
        separated=separated,
    )


def _newton(
    design: np.ndarray,
    outcome: Outcome,
    offset: np.ndarray | float,
    ridge: np.ndarray,
    weights: np.ndarray,
    firth: bool,
    bounded: bool = False,
) -> tuple[_Point, np.ndarray] | None:
    """The maximum and the covariance of its weights; None if they run off to infinity."""

    def evaluate(trial: np.ndarray) -> _Point:
        linear = design @ trial + offset
        residual, variance = outcome.working(linear)
        information = outcome.information(design, linear, variance)
        loglik = float(outcome.log_likelihoods(linear).sum())
        penalty = ridge @ trial**2 / 2 - (np.linalg.slogdet(information)[1] / 2 if firth else 0)
        return _Point(trial, linear, loglik - penalty, loglik, residual, variance, information + np.diag(ridge))

    point = evaluate(weights)
    if not len(weights):
        return point, point.information
    for _ in range(_MOST_STEPS * (10 if firth or bounded else 1)):
        try:
            factor = cho_factor(point.information, check_finite=False)
        except np.linalg.LinAlgError:
            return None
        covariance, residual = cho_solve(factor, np.eye(len(weights)), check_finite=False), point.residual
        if firth:
            leverage = ((design @ covariance) * design).sum(axis=1) * point.variance
            residual = residual + leverage * outcome.weight_slope(point.linear) / 2
        change = covariance @ (design.T @ residual - ridge * point.weights)
        largest = np.abs(design @ change).max() / outcome.unit
        if largest < 1e-6:
            return point._replace(weights=point.weights + change), covariance
        if not outcome.is_quadratic:
            if not (firth or bounded) and running_off(point.linear - offset, largest):
                return None
            change *= min(1, _LONGEST_STEP / largest)
        for _ in range(30):
            trial = evaluate(point.weights + change)
            if trial.objective >= point.objective - 1e-9:
                break
            change /= 2
        point = trial
    return (point, covariance) if firth or bounded else None


def likelihood_ratio_p(full: Regression, null: Regression, inflation: float = 1.0) -> float:
    """The test of the columns that `full` has beyond those of `null`."""
    from scipy.special import chdtrc

    added = max(full.used.sum() - null.used.sum(), 1)
    return float(chdtrc(added, max(2 * (full.loglik - null.loglik), 0) / inflation))
