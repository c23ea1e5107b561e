"""A full logistic regression for each variant, started from the null model."""

import numpy as np

from genorisk.genotypes.levels import MISSING, PER_ALLELE, centred
from genorisk.outcomes.kernels import expit32
from genorisk.runtime.jit import Scalar, kernel, step
from genorisk.selection.algebra import dot, events_at_one_end, solve

_MOST_STEPS = 25
_CLOSE = 0.03  # In standard errors. The error left after a step this small is about its square.
_MOST_FIRTH_STEPS = 60
_FIRTH_CLOSE = 2e-3  # In standard errors. Those steps ignore the penalty's curvature, and so close in more slowly.


@step
def _allowance_for_skew(x: np.ndarray, weighted: np.ndarray, fitted: np.ndarray, change: float) -> Scalar:
    """The share of a Newton step that is exact if the curvature grows exponentially along it.

    With few cases it nearly does, and this saves one step in three.
    """
    second = third = np.float32(0)
    for i in range(len(x)):
        second += x[i] * weighted[i]
        third += x[i] * x[i] * weighted[i] * (np.float32(1) - np.float32(2) * fitted[i])
    growth = max(float(change * third / second), -0.8)
    return np.log1p(growth) / growth if abs(growth) > 1e-6 else 1.0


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
        share_called = dot(called, called) / n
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
                        information[c, d] = dot(variance, basis[d]) + ridge[c, d]
            solve(information, change)
            pivot = information[k, k]
            if not pivot > 1e-4 * curvature:
                break
            length = abs(change[k]) * np.sqrt(pivot)
            for c in range(k):
                length = max(length, abs(change[c]) / 3)
            damping = 2 / max(2.0, float(abs(change[k])))
            if not iteration:
                if abs(change[k]) > 0.4 and events_at_one_end(levels[v], status):
                    break
                damping = min(_allowance_for_skew(x, weighted, null_fitted, change[k]), 2 / float(abs(change[k])))
            for c in range(k + 1):
                weights[c] += change[c] * damping
            doubt = (1 - pivot / curvature) * (1 - share_called + abs(weights[k]))
            # The standard error is from before this step, which must therefore barely move the log-odds.
            settled = abs(change[k]) < 0.002 and abs(change[0] * basis[0, 0]) < 0.003
            if iteration and length < _CLOSE and settled and (thorough or doubt < 1e-3):
                out[v, 0], out[v, 1] = weights[k], 1 / np.sqrt(pivot)
                break
            if abs(weights[k]) > 10:
                break
            thorough = thorough or doubt >= 1e-3 or iteration >= 3


@kernel
def fit_rest_by_firth(
    levels: np.ndarray,
    centres: np.ndarray,
    status: np.ndarray,
    null_log_odds: np.ndarray,
    basis: np.ndarray,
    out: np.ndarray,
) -> None:
    """Firth's regression for the variants that are NaN in `out`. They stay so if it fails.

    Each step makes the columns orthonormal under the current weights. A person's leverage is then their weight times
    their sum of squares, and the Newton step along a column is its slope.
    """
    k, n = basis.shape
    columns, called, log_odds = np.empty((k + 1, n), np.float32), np.empty(n, np.float32), np.empty(n, np.float32)
    fitted, variance, work = np.empty(n, np.float32), np.empty(n, np.float32), np.empty(n, np.float32)
    slopes = np.empty(k + 1, np.float32)
    for v in range(len(levels)):
        if not np.isnan(out[v, 0]):
            continue
        for i in range(n):
            columns[k, i] = centred(levels[v, i], centres[v]) * np.float32(1 / PER_ALLELE)
            called[i], log_odds[i] = levels[v, i] != MISSING, null_log_odds[i]
        for c in range(k):
            for i in range(n):
                columns[c, i] = basis[c, i]
        effect, copies_per_unit, independent = 0.0, 1.0, True
        for _ in range(_MOST_FIRTH_STEPS):
            for i in range(n):
                fitted[i] = expit32(log_odds[i])
                variance[i] = called[i] * fitted[i] * (np.float32(1) - fitted[i])
            for c in range(k + 1):
                for i in range(n):
                    work[i] = variance[i] * columns[c, i]
                before = squares = dot(work, columns[c])
                for d in range(c):
                    slopes[d] = dot(work, columns[d])
                    squares -= slopes[d] * slopes[d]
                independent = independent and squares > 1e-3 * before
                for d in range(c):
                    slope = slopes[d]
                    for i in range(n):
                        columns[c, i] -= slope * columns[d, i]
                scale = np.float32(1) / np.sqrt(squares)
                for i in range(n):
                    columns[c, i] *= scale
            if not independent:
                break
            copies_per_unit *= scale
            work[:] = 0
            for c in range(k + 1):
                for i in range(n):
                    work[i] += columns[c, i] * columns[c, i]
            for i in range(n):
                penalty = variance[i] * work[i] * (np.float32(0.5) - fitted[i])
                work[i] = called[i] * (status[i] - fitted[i]) + penalty
            longest = np.float32(0)
            for c in range(k + 1):
                slopes[c] = dot(work, columns[c])
                longest = max(longest, abs(slopes[c]))
            share = np.float32(2 / max(2.0, abs(slopes[k]) * copies_per_unit, longest))
            effect += share * slopes[k] * copies_per_unit
            if longest < _FIRTH_CLOSE:
                out[v, 0], out[v, 1] = effect, copies_per_unit
                break
            for c in range(k + 1):
                slope = share * slopes[c]
                for i in range(n):
                    log_odds[i] += slope * columns[c, i]
