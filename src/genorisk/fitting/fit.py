"""From training people to a `RiskModel`. No file is touched, so outer folds and refits just call it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from genorisk.cohort import Cohort
from genorisk.fitting.calibration import Probabilities, calibration_slope
from genorisk.fitting.candidates import Candidate, Tuning
from genorisk.fitting.recipe import check_recipe, method_name, method_of, narrow, run_recipe, scan_size
from genorisk.fitting.training_sets import TrainingSets, prepare_sets
from genorisk.genotypes import evenly_spaced
from genorisk.genotypes.alleles import reveals_strand
from genorisk.genotypes.sums import Placement, score_people
from genorisk.genotypes.window import expected_copies, filled_in_score, read_windows, window_rows
from genorisk.metrics import Predictions
from genorisk.metrics.accuracy import liability_scale
from genorisk.model import VARIANT_KEY, Binned, Prevalence, RiskModel, RiskScale, Windows
from genorisk.options.fitting import ModelOptions
from genorisk.regression import log_likelihoods
from genorisk.runtime import parallel
from genorisk.transfer.sites import mark_pairwise

_ANCHORS = 1000
_OVERFITTED = 0.7


@dataclass(frozen=True)
class Fit:
    """A tuned candidate, with the calibration that `sets.options` ask for."""

    sets: TrainingSets
    tuning: Tuning
    candidate: Candidate

    @property
    def method(self) -> str:
        return method_name(self.sets.options)

    @property
    def rescaled(self) -> bool:
        options = self.sets.options
        return method_of(options).rescaled if options.calibration == "auto" else options.calibration == "always"

    @cached_property
    def out_of_fold_slope(self) -> float:
        """Below 1, the weights as fitted are too extreme."""
        return calibration_slope(self.sets.design.matrix[self.sets.people], self.sets.status, self.candidate.score)

    @property
    def slope(self) -> float:
        """The factor on both the candidate's weights and its scores."""
        return self.out_of_fold_slope if self.rescaled else 1.0

    @property
    def cv_loglik(self) -> float:
        """What tuning saw, after calibration."""
        return float(log_likelihoods(self.sets.status, self.candidate.offset + self.slope * self.candidate.score).sum())

    @property
    def details(self) -> dict[str, Any]:
        """What `metrics.json` says of the fit."""
        details, prevalence = (
            {"settings": self.candidate.settings, **self.candidate.final.details},
            self.sets.options.prevalence,
        )
        if "bayes" in details and isinstance(prevalence, float):
            without, with_genes = liability_scale(
                np.array(details["bayes"]["observed_r2"]), prevalence, self.sets.status.mean()
            )
            details["bayes"] = details["bayes"] | {"heritability": float(np.clip(with_genes - without, 0, 1))}
        return details

    @cached_property
    def probabilities(self) -> Probabilities:
        # A GLM that is not rescaled keeps its maximum-likelihood intercept and covariate weights too.
        as_fitted = not (self.rescaled or method_of(self.sets.options).scale_free)
        score = self.candidate.final.scores[0] if as_fitted else self.slope * self.candidate.score
        return Probabilities.of(self.sets.design, self.sets.people, self.sets.status, score)

    @cached_property
    def scores(self) -> np.ndarray:
        """The final model's score for everyone in the file."""
        final, genotypes, order = self.candidate.final, self.sets.cohort.genotypes, self._order
        rows, weights, frequency = final.rows[order], self.slope * final.weights[0, order], final.frequency[order]
        scores = score_people(genotypes, Placement.at(rows), weights, frequency)[0]
        if self._windows is None:
            return scores
        placement = Placement.at(window_rows(genotypes, rows).ravel())
        gains = self._windows.gains(weights, frequency)
        return scores + filled_in_score(genotypes, placement.take(placement.rows >= 0), gains)

    @cached_property
    def _order(self) -> np.ndarray:
        """The candidate's variants as the model lists them. A slope of 0 leaves none."""
        rows = self.candidate.final.rows
        return np.argsort(rows)[: len(rows) * (self.slope > 0)]

    @cached_property
    def _windows(self) -> Windows | None:
        genotypes, rows = self.sets.cohort.genotypes, self.candidate.final.rows[self._order]
        if self.sets.options.fill != "window" or not len(rows):
            return None
        sides = window_rows(genotypes, rows)[[0, 2]]
        neighbours = genotypes.variants.select(VARIANT_KEY)[np.where(sides < 0, rows, sides).ravel()]
        expected = expected_copies(read_windows(genotypes, rows, self.sets.people))
        return Windows(mark_pairwise(neighbours, genotypes), expected)

    @cached_property
    def _fold_log_odds(self) -> np.ndarray:
        sets, score = self.sets, self.slope * self.candidate.score
        log_odds = np.empty((4, len(score)))

        def fill(fold: int) -> None:
            inside, outside = sets.fold != fold, sets.fold == fold
            probabilities = Probabilities.of(sets.design, sets.people[inside], sets.status[inside], score[inside])
            log_odds[:, outside] = probabilities.log_odds(sets.design, sets.people[outside], score[outside])

        list(parallel.imap(fill, range(len(sets.nulls) - 1)))
        return log_odds

    @cached_property
    def _risk_scales(self) -> list[RiskScale]:
        """The model's and the baseline's."""
        sets = self.sets
        strata = sets.cohort.table[sets.options.strata][sets.people] if sets.options.strata else None
        log_odds = self.probabilities.log_odds(sets.design, sets.people, self.slope * self.candidate.score)
        return [RiskScale.of(row, sets.status, strata) for row in log_odds[:2]]

    def out_of_fold(self, prevalence: Prevalence | None = None) -> Predictions:
        """For the training people, each by the fold model that left them out."""
        score = self.slope * self.candidate.score
        return self._predictions(self.sets.people, score, self._fold_log_odds, self.sets.fold, prevalence)

    def predict(self, people: np.ndarray, prevalence: Prevalence | None = None) -> Predictions:
        """By the final model."""
        log_odds = self.probabilities.log_odds(self.sets.design, people, self.scores[people])
        return self._predictions(people, self.scores[people], log_odds, np.zeros(len(people), int), prevalence)

    def _predictions(
        self,
        people: np.ndarray,
        score: np.ndarray,
        log_odds: np.ndarray,
        fold: np.ndarray,
        prevalence: Prevalence | None,
    ) -> Predictions:
        cohort, risk = self.sets.cohort, None
        if prevalence is not None:
            table = cohort.table[people] if cohort.table.width else cohort.table
            risk = np.array(
                [scale.risk(log_odds[row], prevalence, table) for row, scale in enumerate(self._risk_scales)]
            )
        return Predictions(people, cohort.status[people], score, log_odds, fold, risk, cohort.families[people])

    @cached_property
    def model(self) -> RiskModel:
        sets, chosen, final, order = self.sets, self.candidate, self.candidate.final, self._order
        variants = sets.cohort.genotypes.variants.select(VARIANT_KEY)
        weights = self.probabilities.weights[0, : sets.design.n_predictors]
        score = self.slope * chosen.score
        spread = variants[evenly_spaced(np.flatnonzero(sets.screen.passed[-1]), 2 * _ANCHORS)].filter(reveals_strand())
        by_ancestry = np.c_[np.ones(len(score)), sets.ancestry.components[sets.people]]
        return RiskModel(
            variants=variants[final.rows[order]].with_columns(
                weight=self.slope * final.weights[0, order],
                frequency=final.frequency[order],
                **{name: values[order] for name, values in final.per_variant.items()},
            ),
            intercept=float(weights[0]),
            covariates=sets.design.covariates,
            covariate_weights=tuple(weights[1:].tolist()),
            case_fraction=float(sets.status.mean()),
            control_scores=Binned.of(score[sets.status == 0]),
            risk_scale=self._risk_scales[0],
            anchors=spread[evenly_spaced(np.arange(len(spread)), _ANCHORS)],
            axes=sets.ancestry.axes,
            score_by_ancestry=tuple(np.linalg.lstsq(by_ancestry, self.scores[sets.people])[0].tolist()),
            provenance={
                "method": self.method,
                **self.details,
                "calibration_slope": self.slope,
                "trait": sets.cohort.trait,
                "n_training": len(sets.people),
            },
            windows=self._windows,
        )


def fit(cohort: Cohort, people: np.ndarray, options: ModelOptions) -> Fit:
    """The whole recipe on `people`: ancestry, folds, QC and scan in each, tuning, calibration."""
    check_recipe(options)
    sets = prepare_sets(cohort, people, scan_size(options), options)
    note_design(sets)
    fitted = fit_sets(sets, options)
    if fitted.candidate.final.details.get("separation"):
        cohort.ledger.note("Some variants separate cases from controls. A weak ridge keeps the weights finite.")
    if not fitted.rescaled and fitted.out_of_fold_slope < _OVERFITTED:
        cohort.ledger.caution(
            "The weights are overfitted, so the probabilities are too extreme. --calibration always shrinks them."
        )
    return fitted


def fit_sets(sets: TrainingSets, options: ModelOptions) -> Fit:
    """One recipe on folds and scans that others may share."""
    sets = narrow(sets, options)
    tuning = run_recipe(sets)
    return Fit(sets, tuning, tuning.best)


def note_design(sets: TrainingSets) -> None:
    ledger, null = sets.cohort.ledger, sets.nulls[-1].fit
    redundant = [term for term, used in zip(sets.design.terms, null.used, strict=True) if not used]
    redundant += [covariate.name for covariate in sets.design.covariates if not covariate.terms]
    if redundant:
        ledger.note(f"Constant, or determined by other columns, and so given no weight: {', '.join(redundant)}.")
    if null.separated:
        ledger.note(
            "Some covariate values occur only in cases or only in controls. A weak ridge keeps their weights finite."
        )
