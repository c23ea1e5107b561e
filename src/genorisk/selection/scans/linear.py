"""The scan of a quantitative trait."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy import float32

from genorisk.genotypes.levels import MISSING, PER_ALLELE, centred, deviations
from genorisk.outcomes import Quantitative
from genorisk.regression import independent_columns
from genorisk.runtime.jit import kernel
from genorisk.selection.algebra import dot, solve
from genorisk.selection.scans import saddlepoint
from genorisk.selection.scans.scan import Estimates, Scan, adjusted, centres_of, normal_log_p


@dataclass(frozen=True, eq=False)
class LinearScan(Scan):
    """The residuals are float32 with a mean square of 1; `unit` brings them back to the trait's scale."""

    name = "linear"

    unit: float

    @classmethod
    def of(cls, outcome: Quantitative, design: np.ndarray) -> Self:
        columns = design - np.r_[0, design[:, 1:].mean(axis=0)]
        columns[:, 1:] *= np.ptp(design[:, 1:], axis=0) > 0
        basis = np.linalg.qr(columns[:, independent_columns(columns)]).Q.T
        residual = outcome.values - (basis @ outcome.values) @ basis
        unit = float(residual.std())
        return cls(np.ascontiguousarray(basis, float32), (residual / unit).astype(float32), separated=False, unit=unit)

    def estimate(self, levels: np.ndarray, frequency: np.ndarray) -> Estimates:
        fits = np.empty((len(levels), 2))
        _fit_each(levels, centres_of(frequency), self.residual, self.basis, fits)
        return Estimates(beta=self.unit * fits[:, 0], error=self.unit * fits[:, 1], firth=np.zeros(len(fits), bool))

    def wald_log_p(self, z: np.ndarray, n_called: np.ndarray) -> np.ndarray:
        """Student's t. Below the smallest float, by the normal deviate that Hill (1970) gives for it."""
        from scipy.special import stdtr

        freedom = np.maximum(n_called - len(self.basis) - 1, 1)
        p = 2 * stdtr(freedom, -np.abs(z))
        far = normal_log_p(np.sqrt((freedom - 0.5) * np.log1p(z**2 / freedom)))
        return np.where(p > 1e-300, np.abs(np.log10(np.maximum(p, 1e-300))), far)

    def saddlepoint_log_p(self, levels: np.ndarray, frequency: np.ndarray) -> np.ndarray:
        """The trait's distribution is unknown, so its residuals stay as they are, and the alleles are dealt at random.

        The observed score enters by its partial correlation, which allows for the covariates.
        """
        n_called, raw = (levels != MISSING).sum(axis=1), deviations(levels, frequency)
        copies, residuals = (adjusted(values, levels, self.basis, 1.0) for values in (raw, self.residual))
        # People hold two alleles, but one on a male's X, or in effect among the inbred: the variance tells.
        allele_variance = frequency * (1 - frequency)
        trials = (4 * allele_variance * n_called / _sum_of_squares(raw)).clip(1, 2)
        scale = np.sqrt(trials * allele_variance * (n_called - len(self.basis)) / _sum_of_squares(copies))
        # Counting the rarer allele keeps chances near 0, where single precision is finest. Two tails hide the sign.
        scores = (copies * residuals).sum(axis=1, dtype=float) * scale * np.where(frequency > 0.5, -1, 1)
        totals = trials * n_called * np.minimum(frequency, 1 - frequency)
        tails = saddlepoint.new_tails(len(levels))
        saddlepoint.binomial_tails(levels, residuals, np.zeros(levels.shape[1], float32), trials, totals, scores, tails)
        return saddlepoint.two_sided_log_p(tails)


def _sum_of_squares(rows: np.ndarray) -> np.ndarray:
    return np.maximum((rows * rows).sum(axis=1, dtype=float), 1e-12)


@kernel
def _fit_each(
    levels: np.ndarray, centres: np.ndarray, residual: np.ndarray, basis: np.ndarray, out: np.ndarray
) -> None:
    """`out[variant]`: the slope and its standard error among the called.

    Among everyone the basis is orthonormal and the residuals are at right angles to it, so the normal equations
    need only the people without a call taken away.
    """
    k, n = basis.shape
    x, gram, right, solution = np.empty(n, float32), np.empty((k + 1, k + 1)), np.empty(k + 1), np.empty(k + 1)
    for v in range(len(levels)):
        absent = 0
        for i in range(n):
            x[i] = centred(levels[v, i], centres[v]) * float32(1 / PER_ALLELE)
            absent += levels[v, i] == MISSING
        gram[:], right[:], squares = 0, 0, float(n)
        for c in range(k):
            gram[c, c], gram[k, c] = 1 + 1e-6, dot(x, basis[c])  # The trace is for a category with nobody called.
        gram[k, k], right[k] = dot(x, x), dot(x, residual)
        for i in range(n if absent else 0):
            if levels[v, i] == MISSING:
                squares -= residual[i] ** 2
                for c in range(k):
                    right[c] -= basis[c, i] * residual[i]
                    for d in range(c + 1):
                        gram[c, d] -= basis[c, i] * basis[d, i]
        spread, freedom = gram[k, k], n - absent - k - 1
        for c in range(k + 1):
            solution[c] = right[c]
        solve(gram, solution)
        for c in range(k + 1):
            squares -= solution[c] * right[c]
        out[v, :] = np.nan
        if gram[k, k] > 1e-4 * spread and freedom > 0:
            out[v, 0], out[v, 1] = solution[k], np.sqrt(max(squares, 1e-6 * n) / freedom / gram[k, k])
