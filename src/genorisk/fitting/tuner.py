"""The one tuner: judges candidates by their log-likelihood in the people that each fold left out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from genorisk.fitting.calibration import unshrunk
from genorisk.fitting.candidates import Batch, Candidate, Models, Path, Tuning, single
from genorisk.fitting.settings import Settings
from genorisk.fitting.training_sets import TrainingSets
from genorisk.outcomes import fit_regression
from genorisk.runtime import parallel
from genorisk.runtime.checkpoints import stage


@dataclass(frozen=True)
class Following:
    """The usual way to tune a method: follow its `paths`. It is a stage, which a killed run need not repeat."""

    paths: Callable[[TrainingSets, Settings], list[Path]]

    def __call__(self, sets: TrainingSets, settings: Settings) -> Tuning:
        return stage("tuning", _tune_paths, self.paths, sets, settings)


def _tune_paths(
    paths: Callable[[TrainingSets, Settings], list[Path]], sets: TrainingSets, settings: Settings
) -> Tuning:
    return tune(sets, paths(sets, settings), settings)


def tune(sets: TrainingSets, paths: Sequence[Path], settings: Settings, label: str | None = "Fitting") -> Tuning:
    """Follow each path until its validation loss has clearly turned. Ties go to the simpler model."""
    return best_of([_follow(sets, path, settings) for path in parallel.track(paths, label)])


def best_of(tunings: Sequence[Tuning]) -> Tuning:
    return Tuning(
        best=max((tuning.best for tuning in tunings), key=lambda candidate: candidate.loglik),
        leaders=[leader for tuning in tunings for leader in tuning.leaders],
        curve=[row for tuning in tunings for row in tuning.curve],
        stalled=sum(tuning.stalled for tuning in tunings),
    )


def without_variants(sets: TrainingSets) -> Candidate:
    return _follow(sets, single({}, sets.without_variants({}).by_set), Settings()).best


def _follow(sets: TrainingSets, path: Path, settings: Settings) -> Tuning:
    """The path's best candidate that is small enough, and a row for every one tried."""
    chosen, peak, since_peak, stalled, curve = None, None, 0, False, []
    judged, outcome, most = sets.fold >= 0, sets.judged_outcome, settings.max_variants
    name = ", ".join(f"{key} {value}" if key != "method" else value for key, value in path.settings.items())
    for batch in path.batches:
        scores, offsets = _out_of_fold(sets, batch)
        scales = _scales(sets, scores, offsets) if path.scale_free else np.ones(len(scores))
        scores *= scales[:, None]
        own, other = (scores, offsets) if judged.all() else (scores[:, judged], offsets[:, judged])
        logliks = outcome.log_likelihoods(own + other)
        totals = merits = logliks.sum(axis=1)
        if path.shrunk and settings.rescales:
            merits = outcome.log_likelihoods(unshrunk(outcome, own, other)).sum(axis=1)
        sizes = np.count_nonzero(batch.by_set[-1].weights, axis=1)
        for i, setting in enumerate(batch.settings):
            row: dict[str, Any] = {"path": name, **path.settings, **setting}
            row |= {"n_variants": int(sizes[i]), "cv_loglik": float(merits[i])}
            if most:
                row[f"cv_{outcome.measures.name}"] = outcome.measures.headline(outcome, own[i] + other[i])
            curve.append(row)
        allowed = np.where(sizes <= (most or np.inf), merits, -np.inf)
        if allowed[i := int(allowed.argmax())] > (chosen.loglik if chosen else -np.inf):
            chosen = Candidate(
                settings=path.settings | batch.settings[i],
                final=_scaled(batch.by_set[-1].one(i), scales[i]),
                score=scores[i],
                offset=offsets[i],
                loglik=float(merits[i]),
                fold_rows=[models.rows[models.weights[i] != 0] for models in batch.by_set[:-1]],
            )
        since_peak += len(totals)
        if peak is None or totals.max() > peak.sum():
            peak, since_peak = logliks[totals.argmax()], len(totals) - 1 - int(totals.argmax())
        stalled = any(models.stalled for models in batch.by_set)
        if stalled or (path.patience and since_peak >= path.patience and _clearly_worse(logliks[-1], peak)):
            break
    path.batches.close()  # Frees the solvers.
    assert chosen is not None
    return Tuning(chosen, [chosen], curve, int(stalled))


def _out_of_fold(sets: TrainingSets, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
    """What variants and what the rest predict (settings, people), by the model that left the person out."""
    scores, offsets = np.zeros((2, len(batch.settings), len(sets.people)))
    for models, null, (left_out, design) in zip(batch.by_set, sets.nulls, sets.left_out, strict=False):
        scores[:, left_out] = models.scores[:, left_out]
        offsets[:, left_out] = models.unpenalised @ design.T + null.offset[left_out]
    return scores, offsets


def _scales(sets: TrainingSets, scores: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    intercept = np.ones(len(sets.people))
    fits = (
        fit_regression(np.c_[intercept, score], sets.outcome, offset)
        for score, offset in zip(scores, offsets, strict=True)
    )
    return np.array([max(fit.weights[1], 0) for fit in fits])


def _scaled(model: Models, scale: float) -> Models:
    return model if scale == 1 else replace(model, weights=model.weights * scale, scores=model.scores * scale).one(0)


def _clearly_worse(logliks: np.ndarray, peak: np.ndarray) -> bool:
    shortfall = peak - logliks
    return bool(shortfall.sum() > 2 + 2 * shortfall.std() * np.sqrt(len(shortfall)))
