"""Kernels for the marginal statistics. Both are chi-squares with one degree of freedom."""

import numpy as np

from genorisk.cohort.exact_tests import PASSED
from genorisk.genotypes.levels import MISSING, centred
from genorisk.runtime.jit import kernel

FAILED = -1.0  # The statistic of a variant that failed QC.


@kernel
def trend_statistics(counts: np.ndarray, reasons: np.ndarray, out: np.ndarray) -> None:
    """Cochran-Armitage, from counts (variants, sets, status, 4) into `out` (variants, sets)."""
    for v in range(counts.shape[0]):
        for s in range(counts.shape[1]):
            controls = float(counts[v, s, 0, 0] + counts[v, s, 0, 1] + counts[v, s, 0, 2])
            cases = float(counts[v, s, 1, 0] + counts[v, s, 1, 1] + counts[v, s, 1, 2])
            in_controls = counts[v, s, 0, 1] + 2.0 * counts[v, s, 0, 2]
            in_cases = counts[v, s, 1, 1] + 2.0 * counts[v, s, 1, 2]
            n, copies = controls + cases, in_controls + in_cases
            spread = (n * (copies + 2.0 * (counts[v, s, 0, 2] + counts[v, s, 1, 2])) - copies**2) * cases * controls
            difference = controls * in_cases - cases * in_controls
            out[v, s] = FAILED if reasons[v, s] != PASSED else n * difference**2 / spread if spread > 0 else 0.0


@kernel
def approximate_scores(
    counts: np.ndarray, reasons: np.ndarray, sums: np.ndarray, mean_variance: np.ndarray, out: np.ndarray
) -> None:
    """Each set's exact score over an approximate variance.

    sums: per variant, Σ g·residual for each set, Σ residual over missing calls for each set, then
    the variant's weighted projections on the last set's covariates, which stand in for every set's.
    """
    n_sets = counts.shape[1]
    for v in range(len(counts)):
        explained = 0.0
        for c in range(2 * n_sets, sums.shape[1]):
            explained += sums[v, c] ** 2
        unexplained = 1.0
        for s in range(n_sets - 1, -1, -1):
            ones, twos = counts[v, s, 0, 1] + counts[v, s, 1, 1], counts[v, s, 0, 2] + counts[v, s, 1, 2]
            mean = (ones + 2.0 * twos) / max(ones + twos + counts[v, s, 0, 0] + counts[v, s, 1, 0], 1)
            variance = max(mean_variance[s] * (ones + 4.0 * twos - mean * (ones + 2.0 * twos)), 1e-12)
            if s == n_sets - 1:
                unexplained = max(1 - explained / variance, 0.02)
            score = sums[v, s] + mean * sums[v, n_sets + s]
            out[v, s] = score**2 / (variance * unexplained) if reasons[v, s] == PASSED else FAILED


@kernel
def level_moments(levels: np.ndarray, chosen: np.ndarray, members: np.ndarray, out: np.ndarray) -> None:
    """`out[j]`: mean and variance of row `chosen[j]` among the members, with missing calls at the mean."""
    size = 0
    for i in range(len(members)):
        size += members[i]
    for j in range(len(chosen)):
        row = levels[chosen[j]]
        called = total = squares = 0
        for start in range(0, len(row), 16384):  # Short enough for 32-bit sums, which vectorise well.
            part, inside = row[start : start + 16384], members[start : start + 16384]
            n = first = second = np.int32(0)
            for i in range(len(part)):
                counted = np.int32(inside[i] & (part[i] != MISSING))
                level = np.int32(counted * part[i])
                n, first, second = np.int32(n + counted), np.int32(first + level), np.int32(second + level * level)
            called, total, squares = called + int(n), total + int(first), squares + int(second)
        mean = total / max(called, 1)
        out[j, 0], out[j, 1] = mean, max(squares - mean * total, 0.0) / size


@kernel
def exact_scores(
    levels: np.ndarray,
    chosen: np.ndarray,
    centres: np.ndarray,
    residual: np.ndarray,
    variance: np.ndarray,
    basis: np.ndarray,
    out: np.ndarray,
) -> None:
    """The score test of each chosen row given a `NullModel`, with missing calls at the mean."""
    weighted = np.empty(levels.shape[1], np.float32)
    for j in range(len(chosen)):
        row, score, information = levels[chosen[j]], np.float32(0), np.float32(0)
        for i in range(len(row)):
            x = centred(row[i], centres[j])
            weighted[i] = x * variance[i]
            score += x * residual[i]
            information += x * weighted[i]
        remaining = float(information)
        for c in range(len(basis)):
            projection = np.float32(0)
            for i in range(len(row)):
                projection += weighted[i] * basis[c, i]
            remaining -= float(projection) ** 2
        out[j] = float(score) ** 2 / remaining if remaining > 1e-4 * information else 0.0


def moments(levels: np.ndarray, chosen: np.ndarray, members: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and SD of the chosen rows of `levels` among the members."""
    out = np.empty((len(chosen), 2))
    level_moments(levels, chosen, members, out)
    return out[:, 0], np.sqrt(out[:, 1])
