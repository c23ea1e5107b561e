"""Ordinary logistic regression, for the few columns that carry no lasso penalty."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve

SEPARATION_PRIOR_SD = 2.5  # Log-odds per two SD, or per unit of an indicator.
_MOST_STEPS = 40


def expit(log_odds: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-np.maximum(log_odds, -700)))


def logit(probability: np.ndarray | float) -> np.ndarray:
    return np.log(probability) - np.log1p(-probability)


def log_likelihoods(status: np.ndarray, log_odds: np.ndarray) -> np.ndarray:
    """Each person's log-likelihood."""
    return status * log_odds - np.maximum(log_odds, 0) - np.log1p(np.exp(-np.abs(log_odds)))


def linear_predictor(design: np.ndarray, weights: Iterable[float]) -> np.ndarray:
    """`design @ weights`, column by column: a matrix product's last bits depend on a person's row number."""
    return sum((weight * column for weight, column in zip(weights, design.T, strict=True)), np.zeros(len(design)))


def natural_spline(x: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """An intercept, x, and the terms of a cubic spline that is straight beyond its outer knots."""
    cubes = np.maximum(x[:, None] - knots, 0) ** 3
    bends = (cubes[:, :-1] - cubes[:, -1:]) / (knots[-1] - knots[:-1])
    return np.c_[np.ones(len(x)), x, bends[:, :-1] - bends[:, -1:]]


def independent_columns(design: np.ndarray, tolerance: float = 1e-10) -> np.ndarray:
    """Which columns are not a linear combination of earlier ones."""
    remainder = design.T @ design
    sizes = np.diag(remainder).copy()
    independent = np.zeros(len(sizes), bool)
    for j in range(len(sizes)):
        if remainder[j, j] > tolerance * sizes[j] > 0:
            independent[j] = True
            remainder[j:, j:] -= np.outer(remainder[j:, j], remainder[j, j:] / remainder[j, j])
    return independent


def running_off(log_odds: np.ndarray, largest_change: float) -> bool:
    """The mark of separation: Newton's method is still in full stride where probabilities are already 0 or 1."""
    return bool(largest_change > 0.5 and np.abs(log_odds).max() > 20)


@dataclass(frozen=True)
class LogisticFit:
    """`used` marks the independent columns; the others have weight 0 and no standard error."""

    weights: np.ndarray
    covariance: np.ndarray
    loglik: float
    used: np.ndarray
    ridge: np.ndarray
    separated: bool

    @property
    def errors(self) -> np.ndarray:
        return np.where(self.used, np.sqrt(np.diag(self.covariance)), np.nan)


def fit_logistic(
    design: np.ndarray,
    status: np.ndarray,
    offset: np.ndarray | float = 0.0,
    ridge: np.ndarray | None = None,
    start: np.ndarray | None = None,
    firth: bool = False,
) -> LogisticFit:
    """Maximum likelihood, less `Σ ridge·weight²/2`. The first column of `design` is the intercept.

    Where the columns separate the classes no maximum exists; a weak ridge then keeps the weights
    finite, and `separated` says so. With `firth`, Firth's penalty does that in every case.
    """
    # Centring keeps columns such as a year of birth well conditioned.
    centres = np.r_[0, design[:, 1:].mean(axis=0)]
    centred = design - centres
    centred[:, 1:] *= np.ptp(design[:, 1:], axis=0) > 0
    used = independent_columns(centred)
    columns = centred if used.all() else centred[:, used]
    ridge = np.zeros(len(used)) if ridge is None else ridge.astype(float)
    first = np.zeros(len(used)) if start is None else np.r_[start[0] + centres @ start, start[1:]]
    solution = _newton(columns, status, offset, ridge[used], first[used], firth)
    separated = solution is None
    if solution is None:
        indicator = ((design == design.min(axis=0)) | (design == design.max(axis=0))).all(axis=0)
        ridge += (np.where(indicator, np.ptp(design, axis=0), 2 * design.std(axis=0)) / SEPARATION_PRIOR_SD) ** 2
        ridge[0] += 1e-4 * (np.ptp(status) == 0)
        solution = _newton(columns, status, offset, ridge[used], np.zeros(used.sum()), False, bounded=True)
        assert solution is not None
    weights, covariance, loglik = solution
    uncentre = np.eye(len(used))[:, used]
    uncentre[0] -= centres[used]
    return LogisticFit(uncentre @ weights, uncentre @ covariance @ uncentre.T, loglik, used, ridge, separated)


def _newton(
    design: np.ndarray,
    status: np.ndarray,
    offset: np.ndarray | float,
    ridge: np.ndarray,
    weights: np.ndarray,
    firth: bool,
    bounded: bool = False,
) -> tuple[np.ndarray, np.ndarray, float] | None:
    """Weights, their covariance and the log-likelihood; None if the weights run off to infinity."""

    def evaluate(trial: np.ndarray) -> tuple[float, float, np.ndarray, np.ndarray]:
        log_odds = design @ trial + offset
        fitted = expit(log_odds)
        information = (design.T * (fitted * (1 - fitted))) @ design
        loglik = float(log_likelihoods(status, log_odds).sum())
        penalty = ridge @ trial**2 / 2 - (np.linalg.slogdet(information)[1] / 2 if firth else 0)
        return loglik - penalty, loglik, fitted, information + np.diag(ridge)

    objective, loglik, fitted, information = evaluate(weights)
    for _ in range(_MOST_STEPS * (10 if firth or bounded else 1)):
        try:
            covariance = cho_solve(
                cho_factor(information, check_finite=False), np.eye(len(weights)), check_finite=False
            )
        except np.linalg.LinAlgError:
            return None
        residual = status - fitted
        if firth:
            leverage = ((design @ covariance) * design).sum(axis=1) * fitted * (1 - fitted)
            residual = residual + leverage * (0.5 - fitted)
        change = covariance @ (design.T @ residual - ridge * weights)
        largest = np.abs(design @ change).max()
        if largest < 1e-6:
            return weights + change, covariance, loglik
        if not (firth or bounded) and running_off(design @ weights, largest):
            return None
        change *= min(1, 5 / largest)
        for _ in range(30):
            trial = evaluate(weights + change)
            if trial[0] >= objective - 1e-9:
                break
            change /= 2
        weights = weights + change
        objective, loglik, fitted, information = trial
    return (weights, covariance, loglik) if firth or bounded else None
