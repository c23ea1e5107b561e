"""Exact tests on genotype counts, and the filters built on them.

Both tests sum the probabilities of all tables that are no likelier than the observed one, walking
outwards from it by the ratio of neighbouring probabilities.
"""

from functools import cache

import numpy as np

from genorisk.runtime.jit import kernel, step

PASSED, MISSING_CALLS, RARE, HARDY_WEINBERG, MISSING_BY_STATUS, HETEROZYGOUS_MALES = range(6)
_TIE = 1 + 1e-9
_NEGLIGIBLE = 1e-17


@cache
def log_factorials(n_people: int) -> np.ndarray:
    return np.r_[0, np.cumsum(np.log(np.arange(1, 2 * n_people + 1, dtype=np.longdouble)))].astype(float)


@step
def _hardy_weinberg(none: int, one: int, two: int, log_factorial: np.ndarray, enough: float) -> float:
    """The p-value, or a lower bound on it as soon as its log is known to reach `enough`."""
    f, n = log_factorial, none + one + two
    log_observed = (
        one * np.log(2.0) + f[n] - f[none] - f[one] - f[two] + f[one + 2 * none] + f[one + 2 * two] - f[2 * n]
    )
    if log_observed >= enough:
        return 1.0
    if log_observed < -690:
        return 0.0
    total, term, a, h, b = 1.0, 1.0, none, one, two
    while h >= 2 and term > _NEGLIGIBLE:
        term *= h * (h - 1.0) / (4.0 * (a + 1) * (b + 1))
        a, h, b = a + 1, h - 2, b + 1
        total += term if term <= _TIE else 0.0
    term, a, h, b = 1.0, none, one, two
    while min(a, b) >= 1 and term > _NEGLIGIBLE:
        term *= 4.0 * a * b / ((h + 2.0) * (h + 1))
        a, h, b = a - 1, h + 2, b - 1
        total += term if term <= _TIE else 0.0
    return min(1.0, total * np.exp(log_observed))


@step
def _fisher(w: int, x: int, y: int, z: int, log_factorial: np.ndarray, enough: float) -> float:
    """The same for the table [[w, x], [y, z]]."""
    f = log_factorial
    log_observed = f[w + x] + f[y + z] + f[w + y] + f[x + z] - f[w] - f[x] - f[y] - f[z] - f[w + x + y + z]
    if log_observed >= enough:
        return 1.0
    if log_observed < -690:
        return 0.0
    total = 1.0
    for a, b, c, d in ((w, x, y, z), (x, w, z, y)):
        term = 1.0
        while min(a, d) >= 1 and term > _NEGLIGIBLE:
            term *= a * float(d) / ((b + 1.0) * (c + 1))
            a, b, c, d = a - 1, b + 1, c + 1, d - 1
            total += term if term <= _TIE else 0.0
    return min(1.0, total * np.exp(log_observed))


@kernel
def p_values(counts: np.ndarray, diploid: np.ndarray, log_factorial: np.ndarray, out: np.ndarray) -> None:
    """`out[variant]`: Hardy-Weinberg in `diploid[variant]`, and missingness by status in `counts[variant, status]`."""
    for v in range(len(counts)):
        a, b = counts[v, 0], counts[v, 1]
        out[v, 0] = _hardy_weinberg(
            np.int64(diploid[v, 0]), np.int64(diploid[v, 1]), np.int64(diploid[v, 2]), log_factorial, 0.0
        )
        out[v, 1] = _fisher(np.int64(a[3]), a[0] + a[1] + a[2], np.int64(b[3]), b[0] + b[1] + b[2], log_factorial, 0.0)


@kernel
def apply_filters(
    counts: np.ndarray, diploid: np.ndarray, limits: np.ndarray, log_factorial: np.ndarray, reasons: np.ndarray
) -> None:
    """The first filter that each variant fails in each set of people, with Hardy-Weinberg last.

    counts: (variants, sets, status, 4). diploid: (variants, sets, 4). limits: geno, maf, hwe, test-missing.
    """
    geno, maf, hwe, by_status = limits[0], limits[1], limits[2], limits[3]
    log_hwe, log_by_status = np.log(hwe), np.log(by_status)
    for v in range(counts.shape[0]):
        for s in range(counts.shape[1]):
            controls = counts[v, s, 0, 0] + counts[v, s, 0, 1] + counts[v, s, 0, 2]
            cases = counts[v, s, 1, 0] + counts[v, s, 1, 1] + counts[v, s, 1, 2]
            lost_controls, lost_cases = np.int64(counts[v, s, 0, 3]), np.int64(counts[v, s, 1, 3])
            called, lost = controls + cases, lost_controls + lost_cases
            ones = counts[v, s, 0, 1] + counts[v, s, 1, 1]
            copies = ones + 2 * (counts[v, s, 0, 2] + counts[v, s, 1, 2])
            minor = min(copies, 2 * called - copies)
            none, one, two = np.int64(diploid[v, s, 0]), np.int64(diploid[v, s, 1]), np.int64(diploid[v, s, 2])
            if lost > geno * (called + lost) * _TIE:
                reasons[v, s] = MISSING_CALLS
            elif minor == 0 or ones == called or minor * _TIE < maf * 2 * called:
                reasons[v, s] = RARE
            elif _fisher(lost_controls, controls, lost_cases, cases, log_factorial, log_by_status) < by_status:
                reasons[v, s] = MISSING_BY_STATUS
            elif _hardy_weinberg(none, one, two, log_factorial, log_hwe) < hwe:
                reasons[v, s] = HARDY_WEINBERG
            else:
                reasons[v, s] = PASSED
