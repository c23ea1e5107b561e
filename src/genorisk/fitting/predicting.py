"""What a fit says of the people in its own file, and the model that it leaves for others."""

from dataclasses import replace

import numpy as np
import polars as pl

from genorisk.fitting.calibration import NestedModels
from genorisk.fitting.fit import Fit
from genorisk.genotypes import evenly_spaced
from genorisk.genotypes.alleles import reveals_strand
from genorisk.model import VARIANT_KEY, Binned, RiskModel
from genorisk.outcomes.predictions import BASELINE, MODEL, Predictions
from genorisk.runtime import parallel
from genorisk.transfer.completeness import with_linkage

_ANCHORS = 1000


def predict_people(fit: Fit, people: np.ndarray) -> Predictions:
    """By the final model."""
    genetic = fit.everyone.take(people)
    linear = fit.nested.linear(fit.sets.design, people, genetic)
    return _predictions(fit, people, genetic.whole, linear, np.zeros(len(people), int))


def predict_out_of_fold(fit: Fit) -> Predictions:
    """For the training people, each by the fold model that left them out."""
    sets = fit.sets
    linear = np.empty((len(fit.nested.weights), len(sets.people)))

    def fill(fold: int) -> None:
        inside, left_out = sets.fold != fold, sets.fold == fold
        outcome = fit.outcome.take(sets.people[inside])
        nested = NestedModels.of(sets.design, sets.people[inside], outcome, fit.left_out.take(inside))
        linear[:, left_out] = nested.linear(sets.design, sets.people[left_out], fit.left_out.take(left_out))

    list(parallel.imap(fill, range(len(sets.nulls) - 1)))
    return _predictions(fit, sets.people, fit.left_out.whole, linear, sets.fold)


def _predictions(fit: Fit, people: np.ndarray, score: np.ndarray, linear: np.ndarray, fold: np.ndarray) -> Predictions:
    modelled = [fit.modelled(row, people, score).moved_to(linear[row]) for row in (MODEL, BASELINE)]
    predictions = Predictions(people, fit.outcome.take(people), score, linear, fold, fit.sets.cohort.families[people])
    return predictions.calibrated_by(fit.calibrations, modelled, fit.request)


def build_model(fit: Fit) -> RiskModel:
    sets, genotypes = fit.sets, fit.sets.cohort.genotypes
    by_ancestry = np.c_[np.ones(len(sets.people)), sets.ancestry.components[sets.people]]
    score = replace(
        fit.whole_score(),
        anchors=_anchors(fit),
        distribution=Binned.of(fit.left_out.whole[sets.outcome.typical]),
        axes=sets.ancestry.axes,
        by_ancestry=tuple(np.linalg.lstsq(by_ancestry, fit.everyone.whole[sets.people])[0].tolist()),
    )
    score = with_linkage(score, genotypes, sets.cohort.in_id_order(sets.people))
    intercept, *weights = fit.nested.weights[MODEL, : sets.design.n_predictors].tolist()
    return RiskModel(
        score=score,
        calibration=fit.calibrations[MODEL],
        intercept=intercept,
        covariates=sets.design.covariates,
        covariate_weights=tuple(weights),
        outside={part.name: factor for part, factor in fit.outside},
        provenance={
            "method": fit.recipe.name,
            **fit.details,
            "calibration_slope": fit.slope,
            "trait": sets.cohort.trait,
            "n_training": len(sets.people),
        },
    )


def _anchors(fit: Fit) -> pl.DataFrame:
    """With X variants comes much of X, since it takes many to see how a target codes its males."""
    genotypes, passed = fit.sets.cohort.genotypes, fit.sets.screen.passed[-1]
    groups = [passed]
    if any(
        "X" in score.variants["chrom"] for score in (fit.own, *(part.score for part, factor in fit.outside if factor))
    ):
        groups = [passed & ~genotypes.on("X"), passed & genotypes.on("X")]
    return pl.concat(anchors_among(genotypes.variants, np.flatnonzero(group)) for group in groups)


def anchors_among(variants: pl.DataFrame, rows: np.ndarray) -> pl.DataFrame:
    """Evenly spread variants that show a strand; see `Score.anchors`."""
    spread = variants.select(VARIANT_KEY)[evenly_spaced(rows, 2 * _ANCHORS)].filter(reveals_strand())
    return spread[evenly_spaced(np.arange(len(spread)), _ANCHORS)]
