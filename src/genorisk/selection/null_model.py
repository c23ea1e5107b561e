"""The model without variants, in the coordinates that scans and solvers work in."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import solve_triangular

from genorisk.outcomes import Outcome, Regression, fit_regression


@dataclass(frozen=True)
class NullModel:
    """The outcome on the unpenalised columns, fitted to `members`. Arrays cover non-members too.

    offset: what outside scores add to each person's `linear` predictor; 0 without any.
    residual, variance: the working values there, and 0 for non-members.
    basis: (k, people), the columns rotated so that they are orthonormal under `variance`. The
        first is the intercept. A step in these coordinates is `rotation @ step` in the design's.
    ridge, pull: the curvature and slope there of the ridge that tames separation, if any.
    """

    outcome: Outcome
    members: np.ndarray
    fit: Regression
    offset: np.ndarray
    linear: np.ndarray
    residual: np.ndarray
    variance: np.ndarray
    basis: np.ndarray
    rotation: np.ndarray
    ridge: np.ndarray
    pull: np.ndarray

    @classmethod
    def of(cls, design: np.ndarray, outcome: Outcome, members: np.ndarray, offset: np.ndarray | None = None) -> Self:
        offset = np.zeros(len(members)) if offset is None else offset
        fit = fit_regression(design[members], outcome.take(members), offset[members])
        linear = design @ fit.weights + offset
        residual, variance = outcome.working(linear, members)
        centring = np.eye(design.shape[1])
        centring[0, 1:] = -design[members, 1:].mean(axis=0)
        centring = centring[:, fit.used]
        columns = design @ centring
        information = (columns.T * variance) @ columns + (centring.T * fit.ridge) @ centring
        # A column can vary only among people who carry no weight, such as those who left before any event.
        factor = np.linalg.cholesky(information + 1e-13 * np.diag(np.diag(information) + 1))
        rotation = solve_triangular(factor, centring.T, lower=True).T
        return cls(
            outcome=outcome,
            members=members,
            fit=fit,
            offset=offset,
            linear=linear,
            residual=residual,
            variance=variance,
            basis=np.ascontiguousarray((design @ rotation).T, np.float32),
            rotation=rotation,
            ridge=(rotation.T * fit.ridge) @ rotation,
            pull=rotation.T @ (fit.ridge * fit.weights),
        )

    @property
    def is_plain(self) -> bool:
        """Whether it only counts cases and controls, so that a table of genotypes by status tests a variant."""
        return self.outcome.kind == "binary" and len(self.basis) == 1 and not self.offset.any()
