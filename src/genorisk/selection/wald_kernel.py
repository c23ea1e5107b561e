"""A full logistic regression for each variant, started from the null model."""

import numpy as np

from genorisk.genotypes.levels import MISSING, PER_ALLELE, centred
from genorisk.runtime.jit import Scalar, expit32, kernel, step

_MOST_STEPS = 25
_CLOSE = 0.03  # In standard errors. The error left after a step this small is about its square.


@step
def _dot(a: np.ndarray, b: np.ndarray) -> Scalar:
    total = np.float32(0)
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@step
def _solve(matrix: np.ndarray, vector: np.ndarray) -> None:
    """Overwrite `vector` with the solution, from the lower triangle. The last pivot stays in `matrix`."""
    size = len(vector)
    for j in range(size):
        for i in range(size - 1, j, -1):
            factor = matrix[i, j] / matrix[j, j]
            vector[i] -= factor * vector[j]
            for c in range(j + 1, i + 1):
                matrix[i, c] -= factor * matrix[c, j]
    for j in range(size - 1, -1, -1):
        for i in range(j + 1, size):
            vector[j] -= matrix[i, j] * vector[i]
        vector[j] /= matrix[j, j]


@kernel
def fit_each(
    levels: np.ndarray,
    centres: np.ndarray,
    status: np.ndarray,
    null_log_odds: np.ndarray,
    basis: np.ndarray,
    ridge: np.ndarray,
    pull: np.ndarray,
    out: np.ndarray,
) -> None:
    """`out[variant]`: log odds ratio and standard error among the called, or NaN if Newton fails.

    The covariates' own information stays near the identity, so it is recomputed only for variants
    where that could show in the result.
    """
    k, n = basis.shape
    x, called, log_odds = np.empty(n, np.float32), np.empty(n, np.float32), np.empty(n, np.float32)
    residual, variance, weighted = np.empty(n, np.float32), np.empty(n, np.float32), np.empty(n, np.float32)
    weights, change, information = np.empty(k + 1), np.empty(k + 1), np.empty((k + 1, k + 1))
    null_fitted = np.empty(n, np.float32)
    for i in range(n):
        null_fitted[i] = expit32(null_log_odds[i])
    for v in range(len(levels)):
        for i in range(n):
            x[i] = centred(levels[v, i], centres[v]) * np.float32(1 / PER_ALLELE)
            called[i] = levels[v, i] != MISSING
        share_called = _dot(called, called) / n
        weights[:] = 0
        out[v, :] = np.nan
        thorough = share_called < 0.9
        for iteration in range(_MOST_STEPS):
            if iteration:
                effect = np.float32(weights[k])
                for i in range(n):
                    log_odds[i] = null_log_odds[i] + effect * x[i]
                for c in range(k):
                    weight = np.float32(weights[c])
                    for i in range(n):
                        log_odds[i] += weight * basis[c, i]
                for i in range(n):
                    log_odds[i] = expit32(log_odds[i])
            fitted = log_odds if iteration else null_fitted
            score, curvature = np.float32(0), np.float32(0)
            for i in range(n):
                residual[i] = called[i] * (status[i] - fitted[i])
                weighted[i] = x[i] * fitted[i] * (np.float32(1) - fitted[i])
                score += x[i] * residual[i]
                curvature += x[i] * weighted[i]
            change[k], information[k, k] = score, curvature
            for c in range(k):
                slope, cross = np.float32(0), np.float32(0)
                for i in range(n):
                    slope += basis[c, i] * residual[i]
                    cross += basis[c, i] * weighted[i]
                change[c], information[k, c] = slope - pull[c], cross
                for d in range(k):
                    change[c] -= ridge[c, d] * weights[d]
                    information[c, d] = share_called if c == d else 0.0
                if thorough:
                    for i in range(n):
                        variance[i] = called[i] * fitted[i] * (np.float32(1) - fitted[i]) * basis[c, i]
                    for d in range(c + 1):
                        information[c, d] = _dot(variance, basis[d]) + ridge[c, d]
            _solve(information, change)
            pivot = information[k, k]
            if not pivot > 1e-4 * curvature:
                break
            length = abs(change[k]) * np.sqrt(pivot)
            for c in range(k):
                length = max(length, abs(change[c]) / 3)
            damping = 2 / max(2.0, float(abs(change[k])))
            for c in range(k + 1):
                weights[c] += change[c] * damping
            doubt = (1 - pivot / curvature) * (1 - share_called + abs(weights[k]))
            if iteration and length < _CLOSE and abs(change[k]) < 0.002 and (thorough or doubt < 1e-3):
                out[v, 0], out[v, 1] = weights[k], 1 / np.sqrt(pivot)
                break
            if abs(weights[k]) > 10:
                break
            thorough = thorough or doubt >= 1e-3 or iteration >= 3
