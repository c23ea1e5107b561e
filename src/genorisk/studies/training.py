"""Fit, test and describe one model."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from genorisk.cohort import Cohort
from genorisk.cohort.cleaning import Cleaned
from genorisk.errors import InputError
from genorisk.fitting.fit import Fit, fit
from genorisk.fitting.outside import OutsideScore
from genorisk.fitting.predicting import build_model, predict_out_of_fold, predict_people
from genorisk.model import RiskModel, RiskRequest
from genorisk.options.training import TrainOptions
from genorisk.outcomes.evaluation import FEWEST_IN_LEVEL, Evaluation, evaluate, evaluate_groups
from genorisk.outcomes.figures import Accuracy
from genorisk.outcomes.predictions import MODEL, Predictions
from genorisk.runtime import parallel
from genorisk.studies.confounding import Confounding, find_confounding
from genorisk.studies.description import note_small_levels
from genorisk.studies.holdout import hold_out, outer_splits
from genorisk.studies.outside.evidence import Evidence
from genorisk.studies.outside.gwas import GwasScore
from genorisk.studies.provenance import Account, versions
from genorisk.studies.training_remarks import training_remarks

_TESTED = ("test", "baseline", "versus_baseline", "gain", "adjusted", "adjusted_baseline")


@dataclass(frozen=True)
class Trial:
    """`fit` made the model that `tested` judges, and `saved` the one to keep: on everyone, after a refit.

    Under outer folds both are the fit on everyone, and `tested` pools the outer folds, named `fold_names`.
    sources: the outside scores that were on offer, if `fit` was not given them all.
    """

    fit: Fit
    saved: Fit
    tested: Predictions | None
    fold_names: list[str] = field(default_factory=list)
    sources: Sequence[OutsideScore] = ()


def run_trial(
    cohort: Cohort, listed: np.ndarray | None, options: TrainOptions, request: RiskRequest, evidence: Evidence
) -> Trial:
    """Split, fit and test. `listed` marks the people that `--test-ids` holds out."""
    everyone = np.flatnonzero(cohort.included)

    def fit_on(people: np.ndarray) -> Fit:
        return fit(cohort, people, options, request, evidence.scores_for)

    if options.outer_folds:
        splits = outer_splits(cohort, options.outer_folds, options)
        folds = [predict_people(fit_on(split.training), split.test) for split in parallel.track(splits, "Outer folds")]
        whole = fit_on(everyone)
        return Trial(whole, whole, Predictions.pooled(folds), [split.name for split in splits])
    split = hold_out(cohort, listed, options.test_fraction, options)
    fitted = fit_on(split.training)
    if not len(split.test):
        return Trial(fitted, fitted, None)
    return Trial(fitted, fit_on(everyone) if options.refit else fitted, predict_people(fitted, split.test))


@dataclass(frozen=True)
class TrainingStudy:
    """A `Trial` and what it found.

    evaluation: of the test people or, if there are none, of `out_of_fold`.
    subgroups, by_fold: by the levels of `--by`, and by outer fold; None for one that is too small.
    """

    cleaned: Cleaned
    options: TrainOptions
    fit: Fit
    saved: Fit
    tested: Predictions | None
    fold_names: list[str]
    out_of_fold: Predictions
    confounding: Confounding
    evaluation: Evaluation
    subgroups: dict[str, Evaluation | None]
    by_fold: dict[str, Accuracy | None]
    model: RiskModel
    sources: Sequence[OutsideScore]

    @property
    def cohort(self) -> Cohort:
        return self.cleaned.cohort

    @property
    def gwas(self) -> list[GwasScore]:
        return [source for source in self.sources if isinstance(source, GwasScore)]

    @property
    def account(self) -> Account:
        return Account.of(self.cohort, self.cleaned.kinship, self.fit.sets.screen.dropped)

    @cached_property
    def cv_headline(self) -> float:
        """In the training people, out of fold. It is optimistic, since tuning has seen them."""
        outcome = self.out_of_fold.outcome
        return outcome.measures.headline(outcome, self.out_of_fold.linear[MODEL])

    def as_json(self) -> dict[str, Any]:
        """What `metrics.json` holds."""
        outcome, linear = self.out_of_fold.outcome, self.out_of_fold.linear[MODEL]
        held_out = self.tested is not None and not self.fold_names
        return {
            "method": self.saved.recipe.name,
            "trait": self.cohort.trait,
            "outcome": outcome.kind,
            "n_variants": self.model.n_variants,
            **self.saved.details,
            "outside_scores": self.model.outside,
            "gwas": [gwas.as_json() | {"factor": self.model.outside.get(gwas.score.name, 0.0)} for gwas in self.gwas],
            "refitted": self.saved is not self.fit,
            "tested_n_variants": self.fit.whole_score().n_variants if held_out else None,
            "testing": "held-out set" if held_out else "outer folds" if self.fold_names else "none",
            "cv": {
                "n": len(linear),
                "loglik": float(outcome.log_likelihoods(linear).sum()),
                outcome.measures.name: self.cv_headline,
                "optimistic": True,
            },
            **self.model.provenance["evaluation"],
            "prevalence": self.options.prevalence,
            "horizon": (self.tested or self.out_of_fold).horizon,
            "outer_folds": {name: result and result.as_json() for name, result in self.by_fold.items()},
            "subgroups": {name: result and result.as_json() for name, result in self.subgroups.items()},
            "ancestry": self.confounding.as_json(),
            **self.account.as_json(),
        }

    def people_table(self) -> pl.DataFrame:
        """What `predictions.tsv` holds."""
        people, parts = self.cohort.genotypes.people, []
        if not self.fold_names:
            inner = pl.Series(self.out_of_fold.fold + 1).cast(pl.String)
            parts.append(prediction_rows(people, self.out_of_fold, "train").with_columns(fold=inner))
        if self.tested:
            outer = pl.Series(self.fold_names or [None], dtype=pl.String).gather(self.tested.fold)
            parts.append(prediction_rows(people, self.tested, "test").with_columns(fold=outer))
        shown = [part.people for part in (None if self.fold_names else self.out_of_fold, self.tested) if part]
        return pl.concat(parts)[np.argsort(np.concatenate(shown))]


def prediction_rows(people: pl.DataFrame, predictions: Predictions, split: str) -> pl.DataFrame:
    rows = people[predictions.people].select(FID="fid", IID="iid", split=pl.lit(split))
    columns = predictions.outcome.columns() | {"score": predictions.score} | predictions.columns
    return rows.with_columns(**columns).fill_nan(None)


def conclude(cleaned: Cleaned, trial: Trial, options: TrainOptions) -> TrainingStudy:
    """Measure the trial, and put all that a reader must be careful of in the ledger."""
    cohort, sets = cleaned.cohort, trial.fit.sets
    out_of_fold = predict_out_of_fold(trial.fit)
    judged = trial.tested or out_of_fold
    judged = judged.in_population(trial.fit.request, cohort.rows_of(judged.people))
    evaluation, subgroups = evaluate(judged), {}
    confounding = find_confounding(cohort, sets.people, sets.ancestry, sets.design, options.pcs)
    if options.by and trial.tested:
        subgroups = evaluate_groups(cohort.table[options.by][judged.people], judged)
        note_small_levels(cohort, options.by, judged.people, subgroups)
    cohort.ledger.extend(training_remarks(cleaned, trial.fit, trial.saved, trial.tested, evaluation))
    model = build_model(trial.saved)
    record = {
        "refitted": trial.saved is not trial.fit,
        "options": options.recorded(),
        "versions": versions(),
        "evaluation": confounding.figures_of(evaluation) if trial.tested else dict.fromkeys(_TESTED),
    }
    return TrainingStudy(
        cleaned=cleaned,
        options=options,
        fit=trial.fit,
        saved=trial.saved,
        tested=judged if trial.tested else None,
        fold_names=trial.fold_names,
        out_of_fold=out_of_fold,
        confounding=confounding,
        evaluation=evaluation,
        subgroups=subgroups,
        by_fold=_by_fold(judged, trial.fold_names, isinstance(options.outer_folds, str)),
        model=replace(model, provenance=model.provenance | record),
        sources=trial.sources or sets.sources,
    )


def _by_fold(tested: Predictions, names: list[str], named_by_user: bool) -> dict[str, Accuracy | None]:
    parts = {name: tested.take(tested.fold == k) for k, name in enumerate(names)}
    return {
        name: part.outcome.measures.accuracy(part, MODEL) if part.outcome.fewest else None
        for name, part in parts.items()
        if len(part.people) >= FEWEST_IN_LEVEL or not named_by_user
    }


def check_options(options: TrainOptions) -> None:
    """Refuse contradictory options before any work."""
    chosen = [name for name in ("test_fraction", "test_ids", "outer_folds") if getattr(options, name) is not None]
    if len(chosen) > 1:
        raise InputError("Give only one of --test-fraction, --test-ids and --outer-folds.")
    if options.by and options.test_fraction == 0:
        raise InputError("--by judges test people, and --test-fraction 0 leaves none. Use --outer-folds, or drop --by.")
