"""Scores from outside the cohort, as part of a model's genetic score.

Their weights are learnt in each training set, given all that is adjusted for, like any genetic weight. The cohort's
own variants are then fitted to what they leave.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from genorisk.model import Score
from genorisk.outcomes import Outcome, fit_regression
from genorisk.outcomes.newton import likelihood_ratio_p
from genorisk.runtime import parallel

_CONFOUNDED_P = 0.05
_CLEAR_Z = 2.58


@dataclass(frozen=True)
class OutsideScore:
    """A centred `score` on the cohort's own variants, and its `values` for everyone in the file."""

    score: Score
    values: np.ndarray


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
    """Maximum likelihood. Where the outcome follows ancestry or batch, a score must show an effect of its own.

    Nearly every score differs by ancestry, so there even a weight of pure noise would rank people by it.
    """
    adjusted, plain = fit_regression(design, outcome), fit_regression(design[:, :n_predictors], outcome)
    confounded = design.shape[1] > n_predictors and likelihood_ratio_p(adjusted, plain) < _CONFOUNDED_P
    weights, kept = np.zeros(values.shape[1]), np.arange(values.shape[1])
    while len(kept):
        fit = fit_regression(np.c_[design, values[:, kept]], outcome)
        own = fit.weights[design.shape[1] :]
        z_scores = np.nan_to_num(np.abs(own) / fit.errors[design.shape[1] :])
        if not confounded or z_scores.min() > _CLEAR_Z:
            weights[kept] = own
            break
        kept = np.delete(kept, z_scores.argmin())
    return weights
