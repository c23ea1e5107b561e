"""The model without variants, in the coordinates that scans and solvers work in."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import solve_triangular

from genorisk.regression import LogisticFit, expit, fit_logistic


@dataclass(frozen=True)
class NullModel:
    """Status on the unpenalised columns, fitted to `members`. Arrays cover non-members too.

    basis: (k, people), the columns rotated so that their information matrix is the identity. The
        first is the intercept. A step in these coordinates is `rotation @ step` in the design's.
    ridge, pull: the curvature and slope there of the ridge that tames separation, if any.
    """

    members: np.ndarray
    fit: LogisticFit
    log_odds: np.ndarray
    residual: np.ndarray
    variance: np.ndarray
    basis: np.ndarray
    rotation: np.ndarray
    ridge: np.ndarray
    pull: np.ndarray

    @classmethod
    def of(cls, design: np.ndarray, status: np.ndarray, members: np.ndarray) -> Self:
        fit = fit_logistic(design[members], status[members])
        log_odds = design @ fit.weights
        fitted = expit(log_odds)
        variance = members * fitted * (1 - fitted)
        centring = np.eye(design.shape[1])
        centring[0, 1:] = -design[members, 1:].mean(axis=0)
        centring = centring[:, fit.used]
        columns = design @ centring
        factor = np.linalg.cholesky((columns.T * variance) @ columns + (centring.T * fit.ridge) @ centring)
        rotation = solve_triangular(factor, centring.T, lower=True).T
        return cls(
            members=members,
            fit=fit,
            log_odds=log_odds,
            residual=members * (status - fitted),
            variance=variance,
            basis=np.ascontiguousarray((design @ rotation).T, np.float32),
            rotation=rotation,
            ridge=(rotation.T * fit.ridge) @ rotation,
            pull=rotation.T @ (fit.ridge * fit.weights),
        )
