"""Scores from outside the cohort, as part of a model's genetic score.

Their weights are learnt in each training set, given all that is adjusted for, like any genetic weight. The cohort's
own variants are then fitted to what they leave.

The mix is an elastic net, as in PRSmix (Truong et al. 2024). Its penalties are chosen by Stein's unbiased estimate of
what it would gain in new people, which needs no further folds.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve

from genorisk.fitting.kernels.mix_kernel import elastic_net
from genorisk.model import Score
from genorisk.outcomes import Outcome, Regression, fit_regression
from genorisk.outcomes.newton import likelihood_ratio_p
from genorisk.runtime import parallel

_CONFOUNDED_P = 0.05
_THRESHOLDS = (0.7, 0.5, 0.35, 0.25, 0.17, 0.11, 0.07, 0.04, 0.02, 0.0)  # As shares of the one that leaves no score.
_RIDGES = (0.003, 0.03, 0.3, 3.0)
_MANY = 5  # A mix of pure noise costs more, the more scores it has. Up to this number, each asks for more evidence.
_NOTHING_OF_ITS_OWN = 1e-6  # The share of a score's variance that the design leaves.


@dataclass(frozen=True)
class _Standard:
    """Scores get weight only if together they reach `p`. The sparsest mix within `slack` of the best gain is taken."""

    p: float
    slack: float


_USUAL = _Standard(p=0.1, slack=1.0)
# Nearly every score differs by ancestry. Where the outcome does too, a weight of pure noise would rank people by it.
_WHERE_CONFOUNDED = _Standard(p=0.005, slack=2.0)


@dataclass(frozen=True, eq=False)
class OutsideScore(ABC):
    """Its `values` for everyone in the file, centred on the training people."""

    name: str
    values: np.ndarray
    n_variants: int

    @property
    @abstractmethod
    def score(self) -> Score:
        """On the cohort's own variants. Of hundreds, only those that get a weight are ever asked."""


def mix_scores(
    values: np.ndarray, design: np.ndarray, n_predictors: int, outcome: Outcome, sets: Sequence[np.ndarray]
) -> np.ndarray:
    """Each set's weights (sets, scores) on the columns of `values`, learnt from its members alone."""
    if not values.size:
        return np.zeros((len(sets), 0))

    def mix(members: np.ndarray) -> np.ndarray:
        return _fit_mix(values[members], design[members], n_predictors, outcome.take(members))

    return np.array(list(parallel.imap(mix, sets)))


def _fit_mix(values: np.ndarray, design: np.ndarray, n_predictors: int, outcome: Outcome) -> np.ndarray:
    null, plain = fit_regression(design, outcome), fit_regression(design[:, :n_predictors], outcome)
    confounded = design.shape[1] > n_predictors and likelihood_ratio_p(null, plain) < _CONFOUNDED_P
    standard = _WHERE_CONFOUNDED if confounded else _USUAL
    weights = np.zeros(values.shape[1])
    slopes, information, total = _given_design(values, design, null, outcome)
    kept = np.flatnonzero((np.ptp(values, axis=0) > 0) & (information.diagonal() > _NOTHING_OF_ITS_OWN * total))
    # Scaling by the whole spread penalises most the scores that are mostly ancestry.
    scale = np.sqrt(total[kept])
    slopes, gram = slopes[kept] / scale, information[np.ix_(kept, kept)] / np.outer(scale, scale)
    if not len(kept) or _p_of_any_effect(slopes, gram) > standard.p / min(len(kept), _MANY):
        return weights
    mixes = [mix for mix in _elastic_nets(slopes, gram) if mix.gain > 0]
    if not mixes:
        return weights
    least = max(mix.gain for mix in mixes) - standard.slack
    chosen = min((mix for mix in mixes if mix.gain >= least), key=lambda mix: (mix.size, -mix.gain))
    weights[kept] = chosen.weights / scale
    # The likelihood is not quadratic where scores are strong, so the mix's own slope is fitted exactly.
    slope = fit_regression(np.c_[design, values @ weights], outcome, start=np.r_[null.weights, 0]).weights[-1]
    return weights * slope * chosen.real


def _given_design(
    values: np.ndarray, design: np.ndarray, null: Regression, outcome: Outcome
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The likelihood's slopes in the scores' weights, its curvature given the design, and each one's without that."""
    linear, adjusting = design @ null.weights, design[:, null.used][:, 1:]
    residual, variance = outcome.working(linear)
    columns, width = np.c_[adjusting, values], adjusting.shape[1]
    columns -= variance @ columns / variance.sum()
    whole = outcome.information(columns, linear, variance)
    spread = np.sqrt(np.maximum(whole.diagonal()[:width], 1e-300))[:, None]
    across = whole[:width, width:] / spread
    explained = across.T @ np.linalg.lstsq(whole[:width, :width] / (spread * spread.T), across)[0]
    return residual @ columns[:, width:], whole[width:, width:] - explained, whole.diagonal()[width:]


def _p_of_any_effect(slopes: np.ndarray, gram: np.ndarray) -> float:
    """One strong score, many that lean one way, or many of either sign: the harmonic mean of those three tests."""
    from scipy.special import chdtrc

    sd = np.sqrt(gram.diagonal())
    z, correlation = slopes / sd, gram / np.outer(sd, sd)
    strongest = 1 / np.mean(1 / np.maximum(chdtrc(1, z**2), 1e-300))
    leaning = chdtrc(1, z.sum() ** 2 / max(correlation.sum(), 1e-9))
    repetition = (correlation**2).sum() / len(z)  # Satterthwaite's scale for the sum of squares.
    either = chdtrc(len(z) / repetition, z @ z / repetition)
    return float(1 / np.mean(1 / np.maximum([strongest, leaning, either], 1e-300)))


@dataclass(frozen=True)
class _Mix:
    """`real` is the share of its apparent slope that will hold in new people, and `gain` their log-likelihood."""

    weights: np.ndarray
    size: int
    real: float
    gain: float


def _elastic_nets(slopes: np.ndarray, gram: np.ndarray) -> Iterator[_Mix]:
    """By Stein's lemma, fitting adds a mix's degrees of freedom to its apparent slope."""
    for ridge in _RIDGES:
        weights = np.zeros(len(slopes))
        for share in _THRESHOLDS:
            elastic_net(gram, slopes, share * np.abs(slopes).max(), ridge, weights)
            active = gram[np.ix_(weights != 0, weights != 0)]
            freedom = np.trace(solve(active + ridge * np.eye(len(active)), active, assume_a="pos"))
            apparent = slopes @ weights
            real = max(apparent - freedom, 0)
            yield _Mix(weights.copy(), len(active), real / apparent, real**2 / (2 * weights @ gram @ weights))
