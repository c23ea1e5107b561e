"""From training people to a calibrated fit. No file is touched, so outer folds and refits just call it."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from genorisk.cohort import Cohort
from genorisk.fitting.calibration import GeneticPart, NestedModels, calibration_slopes, predicts_unaided
from genorisk.fitting.candidates import Tuning
from genorisk.fitting.outside import OutsideScore
from genorisk.fitting.recipe import Recipe
from genorisk.fitting.stacking import Choice
from genorisk.fitting.training_sets import Sourcing, TrainingSets, prepare_sets
from genorisk.genotypes.sums import Placement, score_people
from genorisk.genotypes.window import expected_copies, filled_in_score, read_windows, window_rows
from genorisk.model import VARIANT_KEY, Calibration, Modelled, RiskRequest, Score, Windows
from genorisk.options.fitting import ModelOptions
from genorisk.outcomes import Outcome
from genorisk.outcomes.predictions import BASELINE, MODEL
from genorisk.transfer.sites import mark_pairwise


@dataclass(frozen=True)
class Fit:
    """The best candidate of a tuning, with its calibration.

    out_of_fold_slope: below 1, the weights as fitted are too extreme. slope: the factor that they were given.
    own: the score of the cohort's own variants. outside: each outside score, with its factor.
    everyone: the final model's scores for everyone in the file. left_out: the fold models', for the training people.
    calibrations: the model's and the baseline's.
    """

    recipe: Recipe
    request: RiskRequest
    sets: TrainingSets
    tuning: Tuning
    out_of_fold_slope: float
    slope: float
    own: Score
    outside: list[tuple[OutsideScore, float]]
    everyone: GeneticPart
    left_out: GeneticPart
    nested: NestedModels
    calibrations: tuple[Calibration, Calibration]

    @property
    def outcome(self) -> Outcome:
        """Everyone's, on the scale that is modelled."""
        return self.sets.cohort.outcome

    @property
    def cv_loglik(self) -> float:
        """What tuning saw, after calibration."""
        best = self.tuning.best
        return float(self.sets.outcome.log_likelihoods(best.offset + self.slope * best.score).sum())

    @property
    def choice(self) -> Choice | None:
        """What the automatic method weighed, if it ran."""
        return self.tuning.best.final.details.get("choice")

    @property
    def details(self) -> dict[str, Any]:
        """What `metrics.json` says of the fit."""
        details = {"settings": self.tuning.best.settings, **self.tuning.best.final.details}
        if self.choice:
            details["choice"] = asdict(self.choice)
        if bayes := details.get("bayes"):
            heritability = self.sets.outcome.heritability(bayes["observed_r2"], self.request)
            if heritability is not None:
                details["bayes"] = bayes | {"heritability": heritability}
        return details

    def whole_score(self) -> Score:
        """The cohort's own variants and the outside scores, as one."""
        own = replace(self.own, variants=mark_pairwise(self.own.variants, self.sets.cohort.genotypes))
        return own.plus([part.score.scaled(factor) for part, factor in self.outside if factor])

    def modelled(self, row: int, people: np.ndarray, score: np.ndarray) -> Modelled:
        """The people as the `MODEL` or the `BASELINE` sees them."""
        return _modelled(self.sets, self.nested, row, people, score)


def fit(
    cohort: Cohort,
    people: np.ndarray,
    options: ModelOptions,
    request: RiskRequest,
    sourcing: Sourcing | None = None,
) -> Fit:
    """The whole recipe on `people`: ancestry, folds, QC and scan in each, tuning, calibration."""
    recipe = Recipe.of(options)
    sets = prepare_sets(cohort, people, recipe.scan_size, options, sourcing).narrowed(recipe.shortlist(cohort))
    return calibrated(recipe, request, sets, recipe.tune(sets))


def calibrated(recipe: Recipe, request: RiskRequest, sets: TrainingSets, tuning: Tuning) -> Fit:
    """Put the best candidate on the outcome's scale, and fit the covariates beside it."""
    people, outcome, outside = sets.people, sets.cohort.outcome.take(sets.people), sets.sources
    parts = sets.unit * np.c_[tuning.best.score, sets.outside_out_of_fold]
    slopes = calibration_slopes(sets.design.matrix[people], outcome, parts if outside else parts[:, :1])
    own_slope, outside_slope = (slopes[0], slopes[-1]) if recipe.rescaled else (1.0, 1.0)
    if not predicts_unaided(sets.design, people, outcome, parts[:, 0]):
        own_slope = 0.0
    own, own_values = _own_score(sets, tuning, sets.unit * own_slope)
    everyone, left_out = GeneticPart(own_values), GeneticPart(own_slope * parts[:, 0])
    factors = sets.unit * outside_slope * sets.mix[-1]
    if outside:
        values = np.sum([factor * part.values for factor, part in zip(factors, outside, strict=True)], axis=0)
        mixed = outside_slope * parts[:, 1] if factors.any() else np.zeros(len(people))
        everyone, left_out = GeneticPart(own_values + values, values), GeneticPart(left_out.whole + mixed, mixed)
    # A GLM that is not rescaled keeps its maximum-likelihood intercept and covariate weights too.
    as_fitted = not (recipe.rescaled or recipe.method.scale_free)
    nested = NestedModels.of(sets.design, people, outcome, everyone.take(people) if as_fitted else left_out)
    model, baseline = (_modelled(sets, nested, row, people, left_out.whole) for row in (MODEL, BASELINE))
    return Fit(
        recipe=recipe,
        request=request,
        sets=replace(sets),  # Without the genotypes that it has cached, which a run of many traits would pile up.
        tuning=tuning,
        out_of_fold_slope=float(slopes[0]),
        slope=float(own_slope),
        own=own,
        outside=[(part, float(factor)) for part, factor in zip(outside, factors, strict=True)],
        everyone=everyone,
        left_out=left_out,
        nested=nested,
        calibrations=(outcome.calibrate(model, request), outcome.calibrate(baseline, request)),
    )


def _modelled(sets: TrainingSets, nested: NestedModels, row: int, people: np.ndarray, score: np.ndarray) -> Modelled:
    design = sets.design
    weights = nested.weights[row, : design.n_predictors].tolist()
    score = score if row == MODEL else np.zeros(len(people))
    return Modelled(design.covariates, weights, score, sets.cohort.rows_of(people))


def _own_score(sets: TrainingSets, tuning: Tuning, factor: float) -> tuple[Score, np.ndarray]:
    """The final model's variants in the genome's order, and everyone's score. A factor of 0 leaves none."""
    genotypes, final = sets.cohort.genotypes, tuning.best.final
    order = np.argsort(final.rows) if factor > 0 else np.empty(0, int)
    rows, weight, frequency = final.rows[order], factor * final.weights[0, order], final.frequency[order]
    further = {name: values[order] for name, values in final.per_variant.items()}
    variants = genotypes.variants.select(VARIANT_KEY)[rows].with_columns(weight=weight, frequency=frequency, **further)
    values, windows = score_people(genotypes, Placement.at(rows), weight, frequency)[0], None
    if sets.fills_windows and len(rows):
        around = window_rows(genotypes, rows)
        neighbours = genotypes.variants.select(VARIANT_KEY)[np.where(around < 0, rows, around)[[0, 2]].ravel()]
        expected = expected_copies(read_windows(genotypes, rows, sets.people))
        windows = Windows(mark_pairwise(neighbours, genotypes), expected, weight)
        placement = Placement.at(around.ravel())
        values = values + filled_in_score(genotypes, placement.take(placement.rows >= 0), windows.gains(frequency))
    return Score("the model", variants, trait=sets.cohort.trait, centred=True, windows=windows), values
