"""Blending several methods' best candidates into one linear model, by their out-of-fold scores."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from genorisk.fitting.candidates import Candidate, Models
from genorisk.fitting.training_sets import TrainingSets
from genorisk.fitting.tuner import without_variants
from genorisk.outcomes import Outcome, fit_regression

_SHARE_PRIOR_SD = 0.2
_LEAST_SHARE = 0.05
_WORTH_A_MODEL = 2.0  # Log-likelihood that a stack must add to the model without variants.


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


def stack(sets: TrainingSets, members: dict[str, Candidate], usual_shares: dict[str, float] | None) -> Candidate:
    """A blend of the members' scores with positive shares or, without `usual_shares`, the best member.

    It is still one linear model. Its details say what each member, and the result, gained out of fold.
    """
    null, design = without_variants(sets), sets.unpenalised
    baseline = fit_regression(design, sets.outcome)

    def gain_of(shares: dict[str, float]) -> float:
        """With the scale left free, since calibration will set it."""
        score = np.sum([share * members[name].score for name, share in shares.items()], axis=0)
        fit = fit_regression(np.c_[design, score], sets.outcome, start=np.r_[baseline.weights, 0])
        return fit.loglik - baseline.loglik if fit.weights[-1] > 0 else 0.0

    alone = {name: gain_of({name: 1.0}) for name in members}
    shares = {max(alone, key=alone.__getitem__): 1.0}
    if usual_shares:
        scores = {name: member.score for name, member in members.items() if len(member.final.rows)}
        shares = _fitted_shares(design, sets.outcome, scores, usual_shares)
    gain = gain_of(shares) if shares else 0.0
    if gain < _WORTH_A_MODEL:
        gain, shares = 0.0, {}
    details = {key: value for member in members.values() for key, value in member.final.details.items()}
    candidates = {name: Member(alone[name], len(item.final.rows), item.settings) for name, item in members.items()}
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


def _fitted_shares(
    design: np.ndarray, outcome: Outcome, scores: dict[str, np.ndarray], usual: dict[str, float]
) -> dict[str, float]:
    """Shares that sum to 1, drawn towards the `usual` ones.

    Members are much alike, so cross-validation tells them apart poorly, and it flatters those that were tuned on it.
    """
    names = list(scores)
    while names:
        columns, prior = np.column_stack([scores[name] for name in names]), np.array([usual[name] for name in names])
        prior = prior / prior.sum()
        ridge = np.r_[np.zeros(design.shape[1]), np.full(len(names), _SHARE_PRIOR_SD**-2)]
        shares = prior + fit_regression(np.c_[design, columns], outcome, columns @ prior, ridge).weights[-len(names) :]
        if shares.min() > max(_LEAST_SHARE * shares.sum(), 0):
            return dict(zip(names, (shares / shares.sum()).tolist(), strict=True))
        del names[int(shares.argmin())]
    return {}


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
