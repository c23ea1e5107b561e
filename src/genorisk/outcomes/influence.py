"""Intervals for an estimate whose error is a sum with a term for each person, their influence."""

import numpy as np

from genorisk.outcomes.figures import Difference, Estimate, two_sided_p
from genorisk.outcomes.predictions import Z95, Predictions


def standard_error(influence: np.ndarray, predictions: Predictions) -> float:
    """Allowing for relatives, but not for outer folds, which `Predictions.z` does.

    When a few people hold most of the influence, as with few events or a long tail, the error is itself uncertain.
    It is then widened by Student's t, with Satterthwaite's degrees of freedom.
    """
    from scipy.special import stdtrit

    n, squares = len(influence), influence**2
    if n < 2 or not squares.any():
        return 0.0
    shares = squares / squares.sum()
    freedom = min(2 / max(shares @ shares - 1 / n, 1e-12), n - 1)
    plain = np.sqrt(squares.sum() * n / (n - 1)) * stdtrit(freedom, 0.975) / Z95
    return float(plain * predictions.families.widening(influence))


def estimate(
    value: float, influence: np.ndarray, predictions: Predictions, least: float = -np.inf, most: float = np.inf
) -> Estimate:
    return Estimate.around(value, predictions.z * standard_error(influence, predictions), least, most)


def share_estimate(share: float, influence: np.ndarray, predictions: Predictions) -> Estimate:
    """For a share of pairs, such as C. On Fisher's z scale the interval holds even with a few dozen events."""
    if not 0 < share < 1:
        return Estimate.of(share, share, share)
    half_width = predictions.z * standard_error(influence, predictions) / (2 * share * (1 - share))
    return Estimate.of(share, *(1 + np.tanh(np.arctanh(2 * share - 1) + np.array([-half_width, half_width]))) / 2)


def p_value(value: float, influence: np.ndarray, predictions: Predictions) -> float | None:
    """The test of 0 that agrees with `estimate`."""
    return two_sided_p(value, standard_error(influence, predictions) * predictions.inflation**0.5)


def log_likelihood(predictions: Predictions, which: int) -> Estimate:
    terms = predictions.outcome.log_likelihoods(predictions.linear[which])
    return estimate(terms.sum(), terms - terms.mean(), predictions)


def sd_influence(score: np.ndarray) -> np.ndarray:
    """On the logarithm of the score's SD. An effect per SD has this error too."""
    squares = (score - score.mean()) ** 2
    return (squares - squares.mean()) / (2 * max(squares.sum(), 1e-300))


def paired_difference(
    name: str, gain: float, influence: np.ndarray, predictions: Predictions, rows: tuple[int, int]
) -> Difference:
    """A `gain` in the headline measure of one row of `predictions.linear` over another, and that in log-likelihood."""
    terms = np.subtract(*predictions.outcome.log_likelihoods(predictions.linear[list(rows)]))
    return Difference(
        name=name,
        headline=estimate(gain, influence, predictions),
        headline_p=p_value(gain, influence, predictions),
        loglik=estimate(terms.sum(), terms - terms.mean(), predictions),
        loglik_p=p_value(terms.sum(), terms - terms.mean(), predictions),
    )
