"""Saddlepoints of a score's distribution, and the p-values that they give.

Each kernel tilts the null distribution until the score's mean is the observed one, and then minus that. For each of
the two tails it writes `w`, the root of twice the divergence between tilted and null distribution, and `u`, the tilt
in its own standard errors. The tail's probability is then Φ(−w − log(u/w)/w) (Barndorff-Nielsen's formula).
"""

import numpy as np
from numpy import float32

from genorisk.genotypes.levels import MISSING
from genorisk.outcomes.kernels import expit32
from genorisk.runtime.jit import Scalar, exp32, kernel, step

MOST_STEPS = 60
CLOSE = 1e-3  # In the tilted score's SD.
LEAST_Z = 1.0  # Nearer the centre the formula is unstable, and not needed.
NEGLIGIBLE = 8.0  # The other tail is dropped once its log probability is this far below the observed one's.
_SATURATED = 12.0  # In log-odds.


def new_tails(n_variants: int) -> np.ndarray:
    """(variants, observed or other tail, w or u). A kernel leaves NaN in the bulk, and for a tail out of reach."""
    return np.full((n_variants, 2, 2), np.nan)


def two_sided_log_p(tails: np.ndarray) -> np.ndarray:
    """−log10 of the chance of a score at least as far from 0, on either side."""
    from scipy.special import log_ndtr

    w, u = np.moveaxis(np.maximum(tails, 1e-12), 2, 0)
    # At the edge of what a score can be, the tail is one point, whose chance is Chernoff's bound.
    observed, other = np.minimum(log_ndtr(-w - np.log(u / w) / w), -(w**2) / 2).T
    log_p = observed + np.log1p(np.exp(np.nan_to_num(other - observed, nan=-np.inf).clip(max=700)))
    return np.maximum(-log_p, 0) / np.log(10)


@step
def damping(largest_change: float) -> Scalar:
    """The share of a Newton step that cannot overshoot, where curvature grows at most exponentially along it."""
    return np.log1p(largest_change) / largest_change if largest_change > 1e-6 else 1.0


@step
def _moments(log_odds: np.ndarray, values: np.ndarray, present: np.ndarray, out: np.ndarray) -> None:
    """`out`: the means of the count and the score, the count's variance, their covariance and the score's variance."""
    count = score = variance = covariance = score_variance = 0.0
    for i in range(len(values)):
        chance = expit32(log_odds[i])
        mean = present[i] * chance
        spread = mean * (float32(1) - chance)
        count += mean
        score += mean * values[i]
        variance += spread
        covariance += spread * values[i]
        score_variance += spread * values[i] * values[i]
    out[0], out[1], out[2], out[3], out[4] = count, score, variance, covariance, score_variance


@step
def _move(log_odds: np.ndarray, values: np.ndarray, shift: float, tilt: float) -> Scalar:
    """Add a safe share of `shift + tilt · values` to the log-odds, and return that share."""
    largest = float32(0)
    for i in range(len(values)):
        change = float32(shift) + float32(tilt) * values[i]
        settled = abs(log_odds[i]) > _SATURATED and change * log_odds[i] > 0
        largest = max(largest, float32(0) if settled else abs(change))
    share = damping(float(largest))
    for i in range(len(values)):
        log_odds[i] += float32(share * shift) + float32(share * tilt) * values[i]
    return share


@step
def _divergence(tilted: np.ndarray, null: np.ndarray, present: np.ndarray) -> Scalar:
    """Kullback-Leibler, between the coins with these log-odds. Its terms nearly cancel, so sums are in doubles."""
    total, product = 0.0, 1.0
    for i in range(len(null)):
        if present[i]:
            new = min(tilted[i], float32(60))
            new_odds, old_odds = np.float64(exp32(new)), np.float64(exp32(null[i]))
            total += new_odds / (1 + new_odds) * (np.float64(new) - np.float64(null[i]))
            product *= (1 + new_odds) / (1 + old_odds)
        if not 1e-100 < product < 1e100:  # One logarithm serves many people.
            total, product = total - np.log(product), 1.0
    return max(total - np.log(product), 0.0)


@kernel
def binomial_tails(
    levels: np.ndarray,
    values: np.ndarray,
    log_odds: np.ndarray,
    trials: np.ndarray,
    totals: np.ndarray,
    scores: np.ndarray,
    tails: np.ndarray,
) -> None:
    """For `Σ values·count` among a variant's called people, where a count is binomial and the counts' sum is fixed.

    log_odds: each person's, up to a constant that the variant's total decides.
    trials, totals, scores: for each variant, a person's number of trials, the sum of counts, and the observed score.
    """
    n = len(log_odds)
    present, null, tilted, sums = np.empty(n, float32), np.empty(n, float32), np.empty(n, float32), np.empty(5)
    for v in range(len(levels)):
        x, total = values[v], totals[v] / trials[v]
        for i in range(n):
            present[i], null[i] = levels[v, i] != MISSING, log_odds[i]
        for _ in range(MOST_STEPS):
            _moments(null, x, present, sums)
            if not abs(total - sums[0]) > CLOSE * np.sqrt(sums[2]):
                break
            _move(null, x, (total - sums[0]) / sums[2], 0.0)
        centre, null_variance = sums[1] + sums[3] / sums[2] * (total - sums[0]), sums[2]
        distance = scores[v] / trials[v] - centre
        if not trials[v] * distance**2 > LEAST_Z**2 * (sums[4] - sums[3] ** 2 / sums[2]) > 0:
            continue
        for side in range(2):
            target, tilt, found = centre + (-distance if side else distance), 0.0, False
            for i in range(n):
                tilted[i] = null[i]
            for _ in range(MOST_STEPS):
                _moments(tilted, x, present, sums)
                slope, excess = sums[3] / sums[2], total - sums[0]
                gap, variance = target - sums[1] - slope * excess, sums[4] - slope * sums[3]
                found = gap**2 <= CLOSE**2 * variance and excess**2 <= 100 * CLOSE**2 * sums[2]
                negligible = side and trials[v] * tilt * gap > tails[v, 0, 0] ** 2 / 2 + NEGLIGIBLE
                if found or negligible or not variance > 1e-6:
                    break
                tilt += gap / variance * _move(tilted, x, excess / sums[2] - slope * gap / variance, gap / variance)
            if found or not side:
                tails[v, side, 0] = np.sqrt(2 * trials[v] * _divergence(tilted, null, present))
                tails[v, side, 1] = abs(tilt) * np.sqrt(trials[v] * max(variance, 0.0) * sums[2] / null_variance)
