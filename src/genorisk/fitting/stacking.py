"""Blending several methods' best candidates into one linear model, by their out-of-fold scores."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from genorisk.fitting.candidates import Candidate, Models
from genorisk.fitting.training_sets import TrainingSets
from genorisk.fitting.tuner import without_variants
from genorisk.outcomes import fit_regression

_WORTH_A_PLACE = 1.0  # Log-likelihood that a member of a stack must add: Akaike's price of a parameter.
_WORTH_A_MODEL = 2.0  # And that the whole must add to the model without variants, being the best of several tries.


@dataclass(frozen=True)
class Member:
    """`cv_gain` is what it alone adds to the calibrated out-of-fold log-likelihood."""

    cv_gain: float
    n_variants: int
    settings: dict[str, Any]


@dataclass(frozen=True)
class Choice:
    """`shares` holds the candidates that were used, and `cv_gain` what they add together."""

    shares: dict[str, float]
    cv_gain: float
    candidates: dict[str, Member]


def stack(sets: TrainingSets, members: dict[str, Candidate], blend: bool) -> Candidate:
    """The best blend of the members' scores with positive shares, or unless `blend` the best member.

    It is still one linear model. Its details say what each member, and the result, gained out of fold.
    """
    null, design = without_variants(sets), sets.unpenalised
    baseline = fit_regression(design, sets.outcome)

    def combine(names: list[str]) -> tuple[float, dict[str, float]]:
        columns = np.c_[design, *(members[name].score for name in names)]
        fit = fit_regression(columns, sets.outcome, start=np.r_[baseline.weights, np.zeros(len(names))])
        shares = fit.weights[design.shape[1] :]
        gain = fit.loglik - baseline.loglik if (shares > 0).all() else 0.0
        return gain, dict(zip(names, shares.tolist(), strict=True))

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
    candidates = {name: Member(alone[name][0], len(item.final.rows), item.settings) for name, item in members.items()}
    details["choice"] = Choice(shares, gain, candidates)
    if len(shares) < 2:
        best = members[next(iter(shares))] if shares else null
        return replace(best, final=replace(best.final, details=details))
    score = np.sum([share * members[name].score for name, share in shares.items()], axis=0)
    offset = np.sum([share * members[name].offset for name, share in shares.items()], axis=0)
    final = replace(_blend([(share, members[name].final) for name, share in shares.items()]), details=details)
    return Candidate(
        {"method": "stack"}, final, score, offset, float(sets.outcome.log_likelihoods(score + offset).sum()), []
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
