"""The scan of time to an event: Cox regression with delayed entry, and Efron's handling of ties as in R's coxph."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg import solve_triangular

from genorisk.genotypes.levels import deviations
from genorisk.outcomes import Survival, fit_regression
from genorisk.selection.scans import cox_kernel, saddlepoint
from genorisk.selection.scans.cox_kernel import FollowUp
from genorisk.selection.scans.scan import Estimates, Scan, Shape, adjusted, centres_of

_MOST_STEPS = 30


@dataclass(frozen=True, eq=False)
class CoxScan(Scan):
    """The basis has no intercept, since the baseline hazard absorbs one.

    linear: float32 log hazard ratios of the model without variants.
    ridge, pull: the curvature and slope, in the basis, of the ridge that tames separation, if any.
    expected: each person's expected number of events.
    weighted_basis: the intercept and covariates, orthonormal under those.
    """

    name = "cox"
    ratio = "hazard_ratio"

    follow_up: FollowUp
    linear: np.ndarray
    ridge: np.ndarray
    pull: np.ndarray
    expected: np.ndarray
    weighted_basis: np.ndarray

    @classmethod
    def of(cls, outcome: Survival, design: np.ndarray) -> Self:
        """The fit that training uses, with Breslow's ties, is the start for that with Efron's."""
        start, follow_up = fit_regression(design, outcome), FollowUp.of(outcome)
        free = np.flatnonzero(start.used)[1:]
        columns = (design[:, free] - design[:, free].mean(axis=0)).T
        weights, penalty = start.weights[free], start.ridge[free]
        # In these coordinates the information is near the identity, so that single precision suffices for it.
        rotation = np.linalg.cholesky(start.covariance[np.ix_(free, free)]).T
        for _ in range(_MOST_STEPS):
            basis = np.ascontiguousarray(rotation @ columns, np.float32)
            linear = (weights @ columns).astype(np.float32)
            residual, information = cox_kernel.derivatives(follow_up, linear, basis)
            information += (rotation * penalty) @ rotation.T + 1e-6 * np.eye(len(free))
            rotation = solve_triangular(np.linalg.cholesky(information), rotation, lower=True)
            change = rotation @ (columns @ residual - penalty * weights)
            if np.abs(change).max(initial=0) < 1e-3:
                break
            weights = weights + change @ rotation
        expected = np.maximum(outcome.event - residual, 0)
        with_intercept = np.vstack([np.ones(len(linear)), basis])
        gram = (with_intercept * expected) @ with_intercept.T + 1e-6 * np.eye(len(with_intercept))
        return cls(
            basis=np.ascontiguousarray(rotation @ columns, np.float32),
            residual=residual,
            separated=start.separated,
            follow_up=follow_up,
            linear=linear,
            ridge=(rotation * penalty) @ rotation.T,
            pull=rotation @ (penalty * weights),
            expected=expected,
            weighted_basis=solve_triangular(np.linalg.cholesky(gram), with_intercept, lower=True).astype(np.float32),
        )

    @cached_property
    def shape(self) -> Shape:
        """Residuals are symmetric where about half have the event, but the likelihood is still a Poisson count's."""
        own = Shape.of(self.residual)
        return own._replace(skewness=max(abs(own.skewness), self.expected.mean() ** -0.5))

    def estimate(self, levels: np.ndarray, frequency: np.ndarray) -> Estimates:
        fits, centres = np.empty((len(levels), 3)), centres_of(frequency)
        cox_kernel.fit_each(levels, centres, self.follow_up, self.linear, self.basis, self.ridge, self.pull, fits)
        return Estimates(beta=fits[:, 0], error=fits[:, 1], firth=fits[:, 2] > 0)

    def saddlepoint_log_p(self, levels: np.ndarray, frequency: np.ndarray) -> np.ndarray:
        """Each event falls on one of the people then at risk, with the chances that their covariates give."""
        copies = adjusted(deviations(levels, frequency), levels, self.weighted_basis, self.expected)
        tails = saddlepoint.new_tails(len(levels))
        cox_kernel.score_tails(levels, copies, self.follow_up, self.linear, tails)
        return saddlepoint.two_sided_log_p(tails)
