"""The one tuner: judges candidates by their log-likelihood in the people that each fold left out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from genorisk import parallel
from genorisk.fitting.candidates import Path, Stretch
from genorisk.fitting.training_sets import TrainingSets
from genorisk.regression import log_likelihoods

_PATIENCE = 3


@dataclass(frozen=True)
class Candidate:
    """One setting: its model on all training people, and how its fold models fared.

    Both scores follow the training people: `score` is out of fold, `fitted_score` is not.
    """

    settings: dict[str, Any]
    rows: np.ndarray
    weights: np.ndarray
    frequency: np.ndarray
    score: np.ndarray
    fitted_score: np.ndarray
    logliks: np.ndarray

    @property
    def loglik(self) -> float:
        return float(self.logliks.sum())


@dataclass(frozen=True)
class Tuning:
    """The best candidate of each path, and a row of `curve` for every candidate tried."""

    leaders: list[Candidate]
    curve: list[dict[str, Any]]

    @property
    def best(self) -> Candidate:
        return max(self.leaders, key=lambda candidate: candidate.loglik)


def tune(sets: TrainingSets, paths: Sequence[Path]) -> Tuning:
    """Follow each path until its validation loss has clearly turned. Ties go to the simpler model."""
    leaders, curve = [], []
    for number, path in enumerate(parallel.track(paths, "Fitting"), 1):
        best, since_best = None, 0
        for stretch in path.stretches:
            scores, logliks = _out_of_fold(sets, stretch)
            totals, final = logliks.sum(axis=1), stretch.by_set[-1]
            sizes = np.count_nonzero(final.weights, axis=1)
            for settings, total, size in zip(stretch.settings, totals, sizes, strict=True):
                curve.append(
                    {"path": number} | path.settings | settings | {"n_variants": int(size), "cv_loglik": float(total)}
                )
            i = int(totals.argmax())
            since_best += len(totals)
            if best is None or totals[i] > best.loglik:
                used, settings = np.flatnonzero(final.weights[i]), path.settings | stretch.settings[i]
                model = final.rows[used], final.weights[i, used], final.frequency[used]
                best = Candidate(settings, *model, scores[i], final.scores[i].astype(float), logliks[i])
                since_best = len(totals) - 1 - i
            if path.may_stop_early and since_best >= _PATIENCE and _clearly_worse(logliks[-1], best.logliks):
                break
        assert best is not None
        leaders.append(best)
        path.stretches.close()  # Frees the solvers.
    return Tuning(leaders, curve)


def null_loglik(sets: TrainingSets) -> float:
    """The cross-validated log-likelihood without variants."""
    return float(_out_of_fold(sets, sets.without_variants({}))[1].sum())


def _out_of_fold(sets: TrainingSets, stretch: Stretch) -> tuple[np.ndarray, np.ndarray]:
    """Scores and log-likelihoods (settings, people), each from the model that left the person out."""
    scores, log_odds = np.empty((2, len(stretch.settings), len(sets.people)))
    for fold, models in enumerate(stretch.by_set[:-1]):
        left_out = np.flatnonzero(sets.fold == fold)
        scores[:, left_out] = models.scores[:, left_out]
        log_odds[:, left_out] = models.unpenalised @ sets.design.matrix[sets.people[left_out]].T
    return scores, log_likelihoods(sets.status, scores + log_odds)


def _clearly_worse(logliks: np.ndarray, best: np.ndarray) -> bool:
    shortfall = best - logliks
    return bool(shortfall.sum() > 2 + 2 * shortfall.std() * np.sqrt(len(shortfall)))
