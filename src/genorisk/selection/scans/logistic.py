"""The scan of a disease status."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from genorisk.genotypes.levels import MISSING, PER_ALLELE, deviations
from genorisk.outcomes import Binary, fit_regression
from genorisk.selection import wald_kernel
from genorisk.selection.null_model import NullModel
from genorisk.selection.scans import saddlepoint
from genorisk.selection.scans.scan import Estimates, Scan, adjusted, centres_of


@dataclass(frozen=True, eq=False)
class LogisticScan(Scan):
    name = "logistic"
    ratio = "odds_ratio"

    outcome: Binary
    design: np.ndarray
    null: NullModel
    status: np.ndarray
    log_odds: np.ndarray

    @classmethod
    def of(cls, outcome: Binary, design: np.ndarray) -> Self:
        null = NullModel.of(design, outcome, outcome.known)
        return cls(
            basis=null.basis,
            residual=null.residual,
            separated=null.fit.separated,
            outcome=outcome,
            design=design,
            null=null,
            status=outcome.status.astype(np.float32),
            log_odds=null.linear.astype(np.float32),
        )

    def estimate(self, levels: np.ndarray, frequency: np.ndarray) -> Estimates:
        fits, centres, null = np.empty((len(levels), 2)), centres_of(frequency), self.null
        wald_kernel.fit_each(levels, centres, self.status, self.log_odds, self.basis, null.ridge, null.pull, fits)
        firth = np.isnan(fits[:, 0])
        if firth.any():
            wald_kernel.fit_rest_by_firth(levels, centres, self.status, self.log_odds, self.basis, fits)
        for variant in np.flatnonzero(np.isnan(fits[:, 0])):
            fits[variant] = self._firth_with_care(levels[variant])
        return Estimates(beta=fits[:, 0], error=fits[:, 1], firth=firth)

    def _firth_with_care(self, levels: np.ndarray) -> tuple[float, float]:
        """In double precision and with a line search, for the few variants that defeat the kernels."""
        called = np.flatnonzero(levels != MISSING)
        if len(called) < 2 or np.ptp(levels[called]) == 0:
            return np.nan, np.nan
        columns = np.c_[self.design[called], levels[called] / PER_ALLELE]
        fit = fit_regression(columns, self.outcome.take(called), firth=True)
        return (fit.weights[-1], fit.errors[-1]) if fit.used[-1] else (np.nan, np.nan)

    def saddlepoint_log_p(self, levels: np.ndarray, frequency: np.ndarray) -> np.ndarray:
        """Each person is a case with the chance that their covariates give, and the number of cases is fixed."""
        copies = adjusted(deviations(levels, frequency), levels, self.basis, self.null.variance)
        cases = np.flatnonzero(self.status)
        totals, scores = (levels[:, cases] != MISSING).sum(axis=1, dtype=float), copies[:, cases].sum(1, dtype=float)
        tails = saddlepoint.new_tails(len(levels))
        saddlepoint.binomial_tails(levels, copies, self.log_odds, np.ones(len(levels)), totals, scores, tails)
        return saddlepoint.two_sided_log_p(tails)
