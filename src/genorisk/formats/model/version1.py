"""Opening a model of format version 1, which knew only cases and controls.

It kept each score of `train --scores` apart, as a covariate. They now join the one score, and every linear predictor
stays what it was.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from genorisk.formats.model.model_archive import ModelArchive, typed
from genorisk.model import Binned, Covariate, RiskModel, Score
from genorisk.model.consistency import faulty_part
from genorisk.outcomes.binary.calibration import BinaryCalibration, RiskScale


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
    names = typed(list[str], document["published_scores"])
    published = [Score(name, archive.table(f"published{i + 1}.tsv"), centred=True) for i, name in enumerate(names)]
    return _with_published(model, published) if published else model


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
