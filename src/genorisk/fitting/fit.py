"""From training people to a `RiskModel`. No file is touched, so outer folds and refits just call it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from genorisk import parallel
from genorisk.cohort import Cohort
from genorisk.fitting.calibration import Probabilities, calibration_slope
from genorisk.fitting.methods import METHODS, resolve
from genorisk.fitting.training_sets import TrainingSets, prepare_sets
from genorisk.fitting.tuner import Candidate, Tuning, tune
from genorisk.genotypes import evenly_spaced
from genorisk.genotypes.alleles import reveals_strand
from genorisk.genotypes.sums import Placement, score_people
from genorisk.metrics import Predictions
from genorisk.model import VARIANT_KEY, Binned, Prevalence, RiskModel, RiskScale
from genorisk.options.fitting import ModelOptions

_ANCHORS = 1000


@dataclass(frozen=True)
class Fit:
    """A tuned candidate with its calibration: `slope` scales both its weights and its scores."""

    sets: TrainingSets
    method: str
    tuning: Tuning
    candidate: Candidate
    slope: float
    strata: str | None = None

    @property
    def details(self) -> dict[str, Any]:
        """What `metrics.json` says of the fit."""
        return {"settings": self.candidate.settings}

    @cached_property
    def probabilities(self) -> Probabilities:
        return Probabilities.of(self.sets.design, self.sets.people, self.sets.status, self.slope * self.candidate.score)

    @cached_property
    def scores(self) -> np.ndarray:
        """The final model's score for everyone in the file."""
        chosen = self.candidate
        placement = Placement.at(chosen.rows)
        return score_people(self.sets.cohort.genotypes, placement, self.slope * chosen.weights, chosen.frequency)[0]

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
        strata = None if self.strata is None else sets.cohort.table[self.strata][sets.people]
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
        return Predictions(people, cohort.status[people], score, log_odds, fold, risk)

    @cached_property
    def model(self) -> RiskModel:
        sets, chosen = self.sets, self.candidate
        variants = sets.cohort.genotypes.variants.select(VARIANT_KEY)
        order = np.argsort(chosen.rows)[: len(chosen.rows) * (self.slope > 0)]
        weights = self.probabilities.weights[0, : sets.design.n_predictors]
        score = self.slope * chosen.score
        spread = variants[evenly_spaced(np.flatnonzero(sets.screen.passed[-1]), 2 * _ANCHORS)].filter(reveals_strand())
        by_ancestry = np.c_[np.ones(len(score)), sets.ancestry.components[sets.people]]
        return RiskModel(
            variants=variants[chosen.rows[order]].with_columns(
                weight=self.slope * chosen.weights[order], frequency=chosen.frequency[order]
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
                "settings": chosen.settings,
                "calibration_slope": self.slope,
                "trait": sets.cohort.trait,
                "n_training": len(sets.people),
            },
        )


def fit(cohort: Cohort, people: np.ndarray, options: ModelOptions) -> Fit:
    """The whole recipe on `people`: ancestry, folds, QC and scan in each, tuning, calibration."""
    name = resolve(options.method)
    sets = prepare_sets(cohort, people, METHODS[name].largest(options), options)
    _note_design(sets)
    tuning = tune(sets, METHODS[name].paths(sets, options))
    slope = calibration_slope(sets.design.matrix[people], sets.status, tuning.best.score)
    return Fit(sets, name, tuning, tuning.best, slope, options.strata)


def _note_design(sets: TrainingSets) -> None:
    ledger, null = sets.cohort.ledger, sets.nulls[-1].fit
    redundant = [term for term, used in zip(sets.design.terms, null.used, strict=True) if not used]
    redundant += [covariate.name for covariate in sets.design.covariates if not covariate.terms]
    if redundant:
        ledger.note(f"Constant, or determined by other columns, and so given no weight: {', '.join(redundant)}.")
    if null.separated:
        ledger.note(
            "Some covariate values occur only in cases or only in controls. A weak ridge keeps their weights finite."
        )
