"""The one tuner: judges candidates by their log-likelihood in the people that each fold left out."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from genorisk.fitting.calibration import unshrunk
from genorisk.fitting.candidates import Candidate, Models, Path, Stretch, Tuning, single
from genorisk.fitting.training_sets import TrainingSets
from genorisk.metrics.discrimination import auc
from genorisk.regression import fit_logistic, log_likelihoods
from genorisk.runtime import parallel

_WORTH_A_PLACE = 1.0  # Log-likelihood that a member of a stack must add: Akaike's price of a parameter.
_WORTH_A_MODEL = 2.0  # And that the whole must add to the model without variants, being the best of several tries.


def tune(
    sets: TrainingSets, paths: Sequence[Path], max_variants: int | None = None, label: str | None = "Fitting"
) -> Tuning:
    """Follow each path until its validation loss has clearly turned. Ties go to the simpler model."""
    curve: list[dict[str, Any]] = []
    leaders = [_follow(sets, path, max_variants, curve) for path in parallel.track(paths, label)]
    return Tuning(max(leaders, key=lambda candidate: candidate.loglik), leaders, curve)


def without_variants(sets: TrainingSets) -> Candidate:
    return tune(sets, [single({}, sets.without_variants({}).by_set)], label=None).best


def _follow(sets: TrainingSets, path: Path, max_variants: int | None, curve: list[dict[str, Any]]) -> Candidate:
    """The path's best candidate that is small enough. Every one tried is added to `curve`."""
    chosen, peak, since_peak = None, None, 0
    name = ", ".join(f"{key} {value}" if key != "method" else value for key, value in path.settings.items())
    for stretch in path.stretches:
        scores, offsets = _out_of_fold(sets, stretch)
        scales = _scales(sets, scores, offsets) if path.scale_free else np.ones(len(scores))
        scores *= scales[:, None]
        logliks = log_likelihoods(sets.status, scores + offsets) * (sets.fold >= 0)
        totals, sizes = logliks.sum(axis=1), np.count_nonzero(stretch.by_set[-1].weights, axis=1)
        merits = totals
        if path.shrunk and sets.options.calibration != "never":
            judged = sets.fold >= 0
            log_odds = unshrunk(sets.status[judged], scores[:, judged], offsets[:, judged])
            merits = log_likelihoods(sets.status[judged], log_odds).sum(axis=1)
        for i, settings in enumerate(stretch.settings):
            row = {
                "path": name,
                **path.settings,
                **settings,
                "n_variants": int(sizes[i]),
                "cv_loglik": float(merits[i]),
            }
            curve.append(row | ({"cv_auc": auc(sets.status, scores[i] + offsets[i])} if max_variants else {}))
        allowed = np.where(sizes <= (max_variants or np.inf), merits, -np.inf)
        if allowed[i := int(allowed.argmax())] > (chosen.loglik if chosen else -np.inf):
            final = _scaled(stretch.by_set[-1].one(i), scales[i])
            fold_rows = [models.rows[models.weights[i] != 0] for models in stretch.by_set[:-1]]
            chosen = Candidate(
                path.settings | stretch.settings[i], final, scores[i], offsets[i], float(merits[i]), fold_rows
            )
        since_peak += len(totals)
        if peak is None or totals.max() > peak.sum():
            peak, since_peak = logliks[totals.argmax()], len(totals) - 1 - int(totals.argmax())
        if path.patience and since_peak >= path.patience and _clearly_worse(logliks[-1], peak):
            break
    path.stretches.close()  # Frees the solvers.
    assert chosen is not None
    return chosen


def _out_of_fold(sets: TrainingSets, stretch: Stretch) -> tuple[np.ndarray, np.ndarray]:
    """Genetic and other log-odds (settings, people), each from the model that left the person out."""
    scores, offsets = np.zeros((2, len(stretch.settings), len(sets.people)))
    for models, (left_out, design) in zip(stretch.by_set, sets.left_out, strict=False):
        scores[:, left_out] = models.scores[:, left_out]
        offsets[:, left_out] = models.unpenalised @ design.T
    return scores, offsets


def _scales(sets: TrainingSets, scores: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    fits = (fit_logistic(np.c_[np.ones(len(s)), s], sets.status, o) for s, o in zip(scores, offsets, strict=True))
    return np.array([max(fit.weights[1], 0) for fit in fits])


def _scaled(model: Models, scale: float) -> Models:
    return model if scale == 1 else replace(model, weights=model.weights * scale, scores=model.scores * scale).one(0)


def _clearly_worse(logliks: np.ndarray, peak: np.ndarray) -> bool:
    shortfall = peak - logliks
    return bool(shortfall.sum() > 2 + 2 * shortfall.std() * np.sqrt(len(shortfall)))


def stack(sets: TrainingSets, members: dict[str, Candidate], blend: bool) -> Candidate:
    """The best blend of the members' scores with positive shares, or unless `blend` the best member.

    It is still one linear model. Its details say what each member, and the result, gained out of fold.
    """
    null, design = without_variants(sets), sets.design.matrix[sets.people]
    baseline = fit_logistic(design, sets.status)

    def combine(names: list[str]) -> tuple[float, dict[str, float]]:
        columns = np.c_[design, *(members[name].score for name in names)]
        fit = fit_logistic(columns, sets.status, start=np.r_[baseline.weights, np.zeros(len(names))])
        shares = fit.weights[design.shape[1] :]
        return fit.loglik - baseline.loglik if (shares > 0).all() else 0.0, dict(
            zip(names, shares.tolist(), strict=True)
        )

    alone = {name: combine([name]) for name in members}
    gain, shares = max(alone.values(), key=lambda result: result[0])
    while blend and len(shares) < len(members):
        more = max((combine([*shares, name]) for name in members if name not in shares), key=lambda result: result[0])
        if more[0] < gain + _WORTH_A_PLACE:
            break
        gain, shares = more
    if gain < _WORTH_A_MODEL:
        gain, shares = 0.0, {}
    # Shares are relative: calibration sets the scale, as for any other model.
    shares = {name: share / sum(shares.values()) for name, share in shares.items()}
    details = {key: value for member in members.values() for key, value in member.final.details.items()}
    details["choice"] = {
        "shares": shares,
        "cv_gain": gain,
        "candidates": {
            name: {"cv_gain": alone[name][0], "n_variants": len(member.final.rows), "settings": member.settings}
            for name, member in members.items()
        },
    }
    if len(shares) < 2:
        best = members[next(iter(shares))] if shares else null
        return replace(best, final=replace(best.final, details=details))
    score = np.sum([share * members[name].score for name, share in shares.items()], axis=0)
    offset = np.sum([share * members[name].offset for name, share in shares.items()], axis=0)
    final = replace(_blend([(share, members[name].final) for name, share in shares.items()]), details=details)
    return Candidate(
        {"method": "stack"}, final, score, offset, float(log_likelihoods(sets.status, score + offset).sum()), []
    )


def _blend(parts: list[tuple[float, Models]]) -> Models:
    rows = np.unique(np.concatenate([model.rows for _, model in parts]))
    frequency, weights, per_variant = np.zeros(len(rows)), np.zeros((1, len(rows))), {}
    for share, model in parts:
        places = np.searchsorted(rows, model.rows)
        frequency[places] = model.frequency
        weights[:, places] += share * model.weights
        for name, values in model.per_variant.items():
            per_variant[name] = np.zeros(len(rows))
            per_variant[name][places] = values
    unpenalised, scores = (
        np.sum([share * getattr(model, name) for share, model in parts], axis=0) for name in ("unpenalised", "scores")
    )
    return Models(rows, frequency, weights, unpenalised, scores, per_variant)
