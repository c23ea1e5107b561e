"""Opening a model of format version 1, which knew only cases and controls.

It kept each score of `train --scores` apart, as a covariate. They now join the one score, and every linear predictor
stays what it was.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from genorisk.formats.model.model_archive import ModelArchive, typed
from genorisk.model import Binned, Covariate, Prevalence, RiskModel, Score
from genorisk.model.consistency import faulty_part
from genorisk.outcomes.binary.calibration import Bend, BinaryCalibration, LogOddsByStatus, Recruited, RiskScale
from genorisk.outcomes.binary.recruitment import set_by_recruitment
from genorisk.outcomes.binary.relative_risks import score_variance

_MOST_DOUBT = 0.2  # In the variance of the log-odds. It would move every risk by a tenth.


def migrate(document: dict[str, Any], archive: ModelArchive) -> RiskModel:
    variants, provenance = archive.table("variants.tsv"), dict(document["provenance"])
    score = Score(
        name="the model",
        variants=variants,
        trait=typed(str | None, provenance.get("trait")),
        centred=True,
        anchors=archive.table("anchors.tsv"),
        distribution=typed(Binned, document["control_scores"]),
        axes=archive.axes(document["axes_limits"]),
        by_ancestry=typed(tuple[float, ...], document["score_by_ancestry"]),
        windows=None if document["fill"] == "mean" else archive.windows(variants["weight"].to_numpy()),
    )
    model = RiskModel(
        score=score,
        calibration=BinaryCalibration(
            typed(float, document["case_fraction"]), typed(RiskScale, document["risk_scale"])
        ),
        intercept=typed(float, document["intercept"]),
        covariates=typed(tuple[Covariate, ...], document["covariates"]),
        covariate_weights=typed(tuple[float, ...], document["covariate_weights"]),
        provenance=provenance,
    )
    if faulty_part(model) or (score.axes and not score.by_ancestry) or _is_cut(score, provenance):
        raise ValueError("variants.tsv")
    model.provenance["linear_range"] = _linear_range(model)
    names = typed(list[str], document["published_scores"])
    published = [Score(name, archive.table(f"published{i + 1}.tsv"), centred=True) for i, name in enumerate(names)]
    whole = _with_published(model, published) if published else model
    if faulty_part(whole):
        return whole  # To be refused, by the name of that part.
    return _with_recruitment(whole, whole.score.distribution or _likely_distribution(model, published))


def _likely_distribution(model: RiskModel, published: list[Score]) -> Binned | None:
    """The controls' own scores plus normal published ones, unless LD leaves the variance of those in doubt."""
    from scipy.special import ndtri

    calibration, own = model.calibration, model.score.distribution
    assert isinstance(calibration, BinaryCalibration) and own is not None
    first, *others = (score.scaled(model.terms[score.name]) for score in published)
    variance, from_ld = score_variance(first.plus(others))
    if from_ld > _MOST_DOUBT:
        return None
    # Controls lie below the training people's mean by their share of the distance to the cases, which is the variance.
    added = ndtri((np.arange(50) + 0.5) / 50) * variance**0.5 - calibration.case_fraction * variance
    return Binned.of(np.add.outer(own.means, added).ravel())


def _with_recruitment(model: RiskModel, controls: Binned | None) -> RiskModel:
    """With the prevalence that it was trained with, and a way to give risk without the study's age and sex.

    The file holds the `controls`' scores, but not their covariates. So risk then comes from the score alone.
    """
    calibration = model.calibration
    assert isinstance(calibration, BinaryCalibration)
    prevalence = typed(Prevalence | None, model.provenance.get("options", {}).get("prevalence"))
    whole = calibration.risk_scale
    if not set_by_recruitment(model.covariates, [whole.column]):
        return replace(model, calibration=replace(calibration, prevalence=prevalence))
    left_out = [covariate.name for covariate in model.covariates]
    if controls is None:
        return replace(model, calibration=replace(calibration, recruited=Recruited(left_out, None)))
    # In a logistic model, cases' scores are distributed as controls' are, weighted by their odds.
    odds = np.exp(np.array(controls.means) - max(controls.means)) * controls.counts
    log_odds = [mean + model.intercept for mean in controls.means]
    cases = Binned(log_odds, np.ceil(1e9 * odds / odds.sum()).clip(min=1).astype(int).tolist())
    by_status = LogOddsByStatus(cases, Binned(log_odds, controls.counts))
    scale = RiskScale(Bend([], []), by_status, whole.column, dict.fromkeys(whole.strata, by_status))
    return replace(model, calibration=replace(calibration, recruited=Recruited(left_out, scale), prevalence=prevalence))


def _linear_range(model: RiskModel) -> list[float]:
    """This version kept no range of each covariate. That of the log-odds can still show one in another unit."""
    assert isinstance(model.calibration, BinaryCalibration)
    groups = model.calibration.risk_scale.overall
    means = [*groups.cases.means, *groups.controls.means]
    return [min(means), max(means)]


def _is_cut(score: Score, provenance: dict[str, Any]) -> bool:
    """This version has no checksums, but what it says of the fit can show that variants are missing."""
    if score.windows:
        return len(score.windows.expected) != score.n_variants
    if "choice" not in provenance or provenance["calibration_slope"] == 0:
        return False
    choice = provenance["choice"]
    return any(choice["candidates"][name]["n_variants"] > score.n_variants for name in choice["shares"])


def _with_published(model: RiskModel, published: list[Score]) -> RiskModel:
    weights = model.terms
    outside = {score.name: weights[score.name] for score in published}
    covariates = tuple(covariate for covariate in model.covariates if covariate.name not in outside)
    parts = [score.scaled(outside[score.name]) for score in published]
    if not all(score.variants["frequency"].is_between(0, 1).all() for score in parts):
        raise ValueError("frequency")
    intercept = model.intercept + sum(part.mean_sum for part in parts)
    whole = model.score.plus(parts)
    return replace(
        model,
        score=replace(whole, distribution=_whole_distribution(model, covariates, intercept), by_ancestry=()),
        intercept=intercept,
        covariates=covariates,
        covariate_weights=tuple(weights[term] for covariate in covariates for term in covariate.terms),
        outside=outside,
    )


def _whole_distribution(model: RiskModel, covariates: tuple[Covariate, ...], intercept: float) -> Binned | None:
    """The controls' whole scores, which the file holds only as log-odds: so only if there are no other covariates."""
    assert isinstance(model.calibration, BinaryCalibration)
    if covariates:
        return None
    scale = model.calibration.risk_scale
    controls, grid = scale.overall.controls, np.linspace(-40, 40, 80_001)
    return Binned((np.interp(controls.means, scale.bend(grid), grid) - intercept).tolist(), controls.counts)
