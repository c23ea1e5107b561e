"""Fit, test and describe one model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from genorisk.cohort import Cohort
from genorisk.cohort.cleaning import Cleaned
from genorisk.errors import InputError, people_text
from genorisk.fitting.fit import Fit, fit
from genorisk.metrics import Predictions
from genorisk.metrics.accuracy import Figures, accuracy
from genorisk.metrics.curves import calibration_curve
from genorisk.metrics.discrimination import auc
from genorisk.metrics.evaluation import (
    FEWEST_IN_LEVEL,
    Evaluation,
    evaluate,
    evaluate_groups,
    headline_figures,
    population_weights,
)
from genorisk.metrics.predictions import ADJUSTED_MODEL, BASELINE, MODEL
from genorisk.model import RiskModel, Score
from genorisk.options.training import TrainOptions
from genorisk.regression import expit, log_likelihoods
from genorisk.runtime import parallel
from genorisk.studies.description import caution_about_sex, confounding, note_small_levels, with_ancestry_doubt
from genorisk.studies.holdout import hold_out, outer_splits
from genorisk.studies.provenance import cohort_account, versions
from genorisk.studies.published import with_published
from genorisk.transfer.sites import mark_pairwise

_TOO_WIDE = 0.1  # A 95% interval for the AUC that is wider than this concludes little.
_FEW_FAMILIES = 10
_TESTED = ("test", "baseline", "versus_baseline", "gain", "adjusted", "adjusted_baseline")


@dataclass(frozen=True)
class TrainingStudy:
    """`fit` made the model that `tested` judges, and `saved` the one to keep: on everyone, after a refit.

    Under outer folds both are the fit on everyone, and `tested` pools the outer folds, named `fold_names`.
    """

    cleaned: Cleaned
    options: TrainOptions
    fit: Fit
    saved: Fit
    tested: Predictions | None
    fold_names: list[str]
    published: tuple[Score, ...] = ()

    @property
    def cohort(self) -> Cohort:
        return self.cleaned.cohort

    @cached_property
    def confounding(self) -> dict[str, Any]:
        sets = self.fit.sets
        return confounding(self.cohort, sets.people, sets.ancestry, sets.design, self.options.pcs)

    def concluded(self) -> Self:
        """With all that a reader must be careful of in the ledger."""
        _ = self.confounding
        _add_cautions(self)
        return self

    @cached_property
    def out_of_fold(self) -> Predictions:
        return self.fit.out_of_fold(self.options.prevalence)

    def weights(self, predictions: Predictions) -> np.ndarray:
        strata = self.cohort.table[self.options.strata][predictions.people] if self.options.strata else None
        return population_weights(predictions.status, self.options.prevalence, strata)

    @cached_property
    def evaluation(self) -> Evaluation:
        """Of the test people or, if there are none, of the cross-validation."""
        predictions = self.tested or self.out_of_fold
        return evaluate(predictions, self.weights(predictions))

    @cached_property
    def training_calibration(self) -> dict[str, dict[str, pl.DataFrame]]:
        """The training people's curves, to set beside the test's. The gap between the two is overfitting."""
        views = {
            "training, out of fold": self.out_of_fold,
            "training, in sample": self.fit.predict(self.fit.sets.people),
        }
        return {
            name: {view: calibration_curve(predictions, which) for view, predictions in views.items()}
            for name, which in (("calibration", MODEL), ("calibration_adjusted", ADJUSTED_MODEL))
        }

    @cached_property
    def subgroups(self) -> dict[str, Evaluation | None]:
        if not (self.options.by and self.tested):
            return {}
        return evaluate_groups(
            self.tested, self.weights(self.tested), self.cohort.table[self.options.by][self.tested.people]
        )

    @cached_property
    def test_figures(self) -> Figures:
        if self.tested is None:
            return dict.fromkeys(_TESTED)
        share = float(np.average(self.tested.status, weights=self.weights(self.tested)))
        figures = headline_figures(self.tested, None if self.options.prevalence is None else share)
        return with_ancestry_doubt(figures, self.confounding)

    @cached_property
    def model(self) -> RiskModel:
        model = self.saved.model
        record = {"refitted": self.saved is not self.fit, "options": self.options.recorded(), "versions": versions()}
        return replace(
            model,
            variants=mark_pairwise(model.variants, self.cohort.genotypes),
            provenance=model.provenance | record | {"evaluation": self.test_figures},
            published=self.published,
        )

    @cached_property
    def metrics(self) -> dict[str, Any]:
        status, log_odds = self.out_of_fold.status, self.out_of_fold.log_odds[MODEL]
        screen = self.fit.sets.screen
        return {
            "method": self.saved.method,
            "trait": self.cohort.trait,
            "n_variants": self.model.n_variants,
            **self.saved.details,
            "refitted": self.saved is not self.fit,
            "tested_n_variants": self.fit.model.n_variants if self.tested and not self.fold_names else None,
            "testing": "none" if self.tested is None else "outer folds" if self.fold_names else "held-out set",
            "cv": {
                "n": len(status),
                "loglik": float(log_likelihoods(status, log_odds).sum()),
                "auc": auc(status, log_odds),
                "optimistic": True,
            },
            **self.test_figures,
            "prevalence": self.options.prevalence,
            "outer_folds": self._by_fold(),
            "subgroups": {name: result and result.figures for name, result in self.subgroups.items()},
            "ancestry": self.confounding,
            **cohort_account(self.cohort, self.cleaned.kinship, screen.dropped),
        }

    @cached_property
    def predictions(self) -> pl.DataFrame:
        parts = {"train": None if self.fold_names else self.out_of_fold, "test": self.tested}
        table = pl.concat(self._prediction_rows(name, part) for name, part in parts.items() if part)
        return table.sort("person").drop("person")

    def _prediction_rows(self, split: str, part: Predictions) -> pl.DataFrame:
        rows = self.cohort.genotypes.people[part.people].select(FID="fid", IID="iid")
        rows = rows.with_columns(
            split=pl.lit(split), status=part.status, score=part.score, study_probability=expit(part.log_odds[MODEL])
        )
        if part.risk is not None:
            rows = rows.with_columns(risk=part.risk[MODEL])
        inner = [str(k + 1) if split == "train" else None for k in range(self.options.folds)]
        fold = pl.Series(self.fold_names or inner, dtype=pl.String).gather(part.fold)
        return rows.with_columns(baseline_probability=expit(part.log_odds[BASELINE]), fold=fold, person=part.people)

    def _by_fold(self) -> dict[str, Figures | None]:
        if self.tested is None:
            return {}
        parts = {name: self.tested.take(self.tested.fold == k) for k, name in enumerate(self.fold_names)}
        if isinstance(self.options.outer_folds, str):
            parts = {name: part for name, part in parts.items() if len(part.people) >= FEWEST_IN_LEVEL}
        return {name: accuracy(part, MODEL) if np.ptp(part.status) else None for name, part in parts.items()}


def train_and_test(
    cleaned: Cleaned, listed: np.ndarray | None, options: TrainOptions, scores: Sequence[Score] = ()
) -> TrainingStudy:
    """`listed` marks the people that `--test-ids` holds out."""
    cohort, everyone = cleaned.cohort, np.flatnonzero(cleaned.cohort.included)
    published: tuple[Score, ...] = ()

    def fit_on(people: np.ndarray) -> Fit:
        nonlocal published  # The last fit is the one that is saved.
        scored, published = with_published(cohort, people, scores, options.min_coverage)
        return fit(scored, people, replace(options, covariates=(*options.covariates, *(s.name for s in scores))))

    tested: Predictions | None
    if options.outer_folds:
        splits = outer_splits(cohort, options.outer_folds, options)
        folds = [
            fit_on(split.training).predict(split.test, options.prevalence)
            for split in parallel.track(splits, "Outer folds")
        ]
        tested, names = Predictions.pooled(folds), [split.name for split in splits]
        fitted = saved = fit_on(everyone)
    else:
        split = hold_out(cohort, listed, options.test_fraction, options)
        fitted = fit_on(split.training)
        tested, names = fitted.predict(split.test, options.prevalence) if len(split.test) else None, []
        saved = fit_on(everyone) if options.refit and tested else fitted
    return TrainingStudy(cleaned, options, fitted, saved, tested, names, published).concluded()


def check_options(options: TrainOptions) -> None:
    """Refuse contradictory options before any work."""
    chosen = [name for name in ("test_fraction", "test_ids", "outer_folds") if getattr(options, name) is not None]
    if len(chosen) > 1:
        raise InputError("Give only one of --test-fraction, --test-ids and --outer-folds.")
    if options.by and options.test_fraction == 0:
        raise InputError("--by judges test people, and --test-fraction 0 leaves none. Use --outer-folds, or drop --by.")
    if isinstance(options.prevalence, dict) and not options.strata:
        raise InputError("A prevalence for each level needs --strata COLUMN to say what they are levels of.")


def _add_cautions(study: TrainingStudy) -> None:
    ledger, sets, test = study.cohort.ledger, study.fit.sets, study.test_figures["test"]
    caution_about_sex(study.cohort, sets.people, sets.design, study.saved.model.variants["chrom"])
    if study.options.by and study.tested:
        note_small_levels(study.cohort, study.options.by, study.tested.people, study.subgroups)
    outliers = study.cleaned.quality.heterozygosity_outliers(sets.people, sets.ancestry.components[sets.people]).sum()
    if outliers:
        ledger.note(
            f"In the training set, {people_text(outliers, 'have')} unusual heterozygosity. "
            "The keep list that qc writes leaves them out."
        )
    if test is None:
        ledger.caution("Nobody was held out, so there is no test. The cross-validation figures are optimistic.")
    elif not study.fold_names and (min(test["cases"], test["controls"]) < 50 or np.ptp(test["auc_ci"]) > _TOO_WIDE):
        ledger.caution(
            f"The test set ({test['cases']:,} cases, {test['controls']:,} controls) is too small to conclude much "
            "from. --outer-folds 5 tests on everyone."
        )
    if study.tested and (families := study.tested.families).any_related and families.effective_number < _FEW_FAMILIES:
        ledger.caution("The test people come from very few families or groups, so the intervals are wide.")
    if study.saved is not study.fit:
        ledger.caution(
            "The saved model was refitted on everyone (--refit). The test figures are those of the model fitted "
            "before that, without the test people."
        )
