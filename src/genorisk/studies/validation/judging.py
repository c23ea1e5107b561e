"""Judge a model or a published score in an external cohort."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from genorisk.cohort import Cohort
from genorisk.errors import people_text
from genorisk.fitting.design import Design
from genorisk.metrics import Predictions
from genorisk.metrics.accuracy import accuracy, difference
from genorisk.metrics.evaluation import Evaluation, evaluate, evaluate_groups, population_weights
from genorisk.metrics.predictions import ADJUSTED_BASELINE, ADJUSTED_MODEL, BASELINE, MODEL
from genorisk.model import RiskModel, RiskScale, Score, level_codes
from genorisk.regression import expit, fit_logistic, logit
from genorisk.studies.description import caution_about_sex, note_small_levels, with_ancestry_doubt
from genorisk.studies.provenance import cohort_account
from genorisk.studies.validation.cohort import ExternalCohort
from genorisk.studies.validation.contrast import ancestry_contrast, provenance_of_score, with_frequencies
from genorisk.studies.validation.recalibration import Recalibration, recalibrate
from genorisk.transfer.scoring import Scored, apply_model
from genorisk.transfer.uncertainty import drawn_log_odds, mean_log_odds, mean_of, ten_draws

_FEW_PER_CLASS = 50
_LEAST_SLOPE = 1e-6
_NO_CALIBRATION = {f"calibration_{name}{end}": None for name in ("intercept", "slope") for end in ("", "_ci")}


@dataclass(frozen=True)
class Validation:
    """`cohort` is the external one with the model's published predictors, and `draws` are its `ten_draws`."""

    scorer: RiskModel | Score
    external: ExternalCohort
    cohort: Cohort
    scored: Scored
    draws: np.ndarray
    tested: Predictions
    adjusted: bool

    @property
    def model(self) -> RiskModel | None:
        return self.scorer if isinstance(self.scorer, RiskModel) else None

    @cached_property
    def weights(self) -> np.ndarray:
        return population_weights(self.tested.status, self.external.options.prevalence, self.strata)

    @property
    def strata(self) -> pl.Series | None:
        column = self.model.risk_scale.column if self.model else None
        return self.cohort.table[column][self.tested.people] if column and column in self.cohort.table else None

    @cached_property
    def evaluation(self) -> Evaluation:
        return self._amended(evaluate(self.tested, self.weights), np.ones(len(self.weights), bool))

    @cached_property
    def subgroups(self) -> dict[str, Evaluation | None]:
        if not (by := self.external.options.by):
            return {}
        labels = self.cohort.table[by][self.tested.people]
        groups = evaluate_groups(self.tested, self.weights, labels)
        codes = level_codes(labels, list(groups))
        return {name: group and self._amended(group, codes == k) for k, (name, group) in enumerate(groups.items())}

    def _amended(self, evaluation: Evaluation, members: np.ndarray) -> Evaluation:
        """Whatever was fitted here, out of fold, gets the intervals of a cross-validation: others are too narrow."""
        figures, folded = dict(evaluation.figures), replace(self.tested, fold=self.external.fold).take(members)
        if not self.model and self.external.options.covariates:
            figures["test"], figures["baseline"] = accuracy(folded, MODEL), accuracy(folded, BASELINE)
            figures["versus_baseline"] = difference(folded, MODEL, BASELINE)
        if self.adjusted or (not self.model and self.external.options.covariates):
            figures["adjusted"] = accuracy(folded, ADJUSTED_MODEL)
            figures["adjusted_baseline"] = accuracy(folded, ADJUSTED_BASELINE)
            figures["gain"] = figures["gain"] | difference(folded, ADJUSTED_MODEL, ADJUSTED_BASELINE)
        if self.model:
            return Evaluation(figures, evaluation.tables)
        # A published score's probabilities were fitted here, so their calibration says nothing about it.
        figures = {name: part | _NO_CALIBRATION if "brier" in part else part for name, part in figures.items()}
        tables = {name: table.clear() if "calibration" in name else table for name, table in evaluation.tables.items()}
        return Evaluation(figures, tables)

    @cached_property
    def shifted(self) -> Predictions | None:
        """The predictions, had the model's training set had this cohort's share of cases."""
        if self.model is None:
            return None
        shift = logit(self.tested.status.mean()) - logit(self.model.case_fraction)
        return replace(self.tested, log_odds=self.tested.log_odds + shift)

    @cached_property
    def recalibration(self) -> Recalibration | None:
        if not (self.model and self.external.options.recalibrate):
            return None
        return recalibrate(self.model, self.external, self.tested, self.draws, self.strata)

    @cached_property
    def variants(self) -> pl.DataFrame:
        """What became of each variant, with its frequency here."""
        return with_frequencies(self.scored, self.external)

    @cached_property
    def metrics(self) -> dict[str, Any]:
        model, external, recalibration = self.model, self.external, self.recalibration
        return {
            "method": model.provenance.get("method") if model else "published",
            "trait": self.cohort.trait,
            "n_variants": self.scorer.n_variants,
            **with_ancestry_doubt(self.evaluation.figures, external.confounding),
            "case_fraction": {"training": model and model.case_fraction, "external": float(self.tested.status.mean())},
            "at_this_case_fraction": self.shifted and accuracy(self.shifted, MODEL),
            "recalibrated": recalibration and recalibration.figures,
            "internal": model and model.provenance.get("evaluation"),
            "score": provenance_of_score(self.variants, self.scored.coverage[external.people]),
            "overlap": external.overlap,
            "prevalence": external.options.prevalence,
            "subgroups": {name: result and result.figures for name, result in self.subgroups.items()},
            "ancestry": external.confounding,
            "ancestry_versus_training": ancestry_contrast(model, self.scored, external),
            **cohort_account(self.cohort, external.cleaned.kinship, external.dropped),
        }

    @cached_property
    def predictions(self) -> pl.DataFrame:
        tested, people = self.tested, self.tested.people
        probability = expit(tested.log_odds) if self.model else np.full_like(tested.log_odds, np.nan)
        columns = {"status": tested.status, "score": tested.score, "study_probability": probability[MODEL]}
        if self.model and tested.risk is not None:
            columns["risk"] = tested.risk[MODEL]
        columns |= {"baseline_probability": probability[BASELINE], "coverage": self.scored.coverage[people]}
        if self.recalibration:
            columns["recalibrated_probability"] = expit(self.recalibration.tested.log_odds[MODEL])
        rows = self.cohort.genotypes.people[people].select(FID="fid", IID="iid", split=pl.lit("test"))
        return rows.with_columns(**columns).fill_nan(None)


def validate_scorer(scorer: RiskModel | Score, external: ExternalCohort) -> Validation:
    """Nothing about a model is refitted. Only the terms that it is compared with are, out of fold."""
    options, people, status = external.options, external.people, external.status
    scored = apply_model(
        scorer, external.cohort.genotypes, options.min_coverage, external.absent, external.imputer, external.failed
    )
    predictors = [pl.Series(name, part.score) for name, part in scored.published.items()]
    cohort = replace(external.cohort, table=pl.DataFrame([*external.cohort.table, *predictors]))
    names = tuple(c.name for c in scorer.covariates) if isinstance(scorer, RiskModel) else options.covariates
    design = Design.of(cohort, people, external.ancestry, names, options.adjust)
    matrix, score = design.judging(people), scored.score[people]

    def fitted(columns: np.ndarray, added: np.ndarray | None = None) -> np.ndarray:
        return _out_of_fold(columns, status, external.fold, added, isinstance(scorer, Score))

    if isinstance(scorer, RiskModel):
        baseline = scorer.log_odds(np.zeros(len(scored.score)), cohort.table)
        draws = ten_draws(drawn_log_odds(scorer, scored, baseline + scored.score)[:, people])
        plain = [mean_log_odds(draws), baseline[people]]
        genetic = score if len(draws) == 1 else plain[MODEL] - plain[BASELINE]
    else:
        genetic = (score - score.mean()) / max(score.std(), 1e-300)
        plain = [fitted(matrix[:, : design.n_predictors], added) for added in (genetic, None)]
        draws = plain[MODEL][None]
    adjusted = matrix.shape[1] > design.n_predictors
    log_odds = np.array([*plain, *([fitted(matrix, genetic), fitted(matrix)] if adjusted else plain)])
    tested = Predictions(people, status, score, log_odds, np.zeros(len(people), int), None, cohort.families[people])
    study = Validation(scorer, external, cohort, scored, draws, tested, adjusted)
    study = replace(study, tested=replace(tested, risk=_risks(study)))
    caution_about_sex(cohort, people, design, scorer.variants["chrom"])
    _add_cautions(study)
    return study


def _out_of_fold(
    columns: np.ndarray, status: np.ndarray, fold: np.ndarray, score: np.ndarray | None, scaled: bool
) -> np.ndarray:
    """Log-odds from the columns and perhaps a score, which is `scaled` but never turned round."""
    log_odds = np.empty(len(status))
    # An intercept alone changes nobody's rank, so everyone shares one; separate folds would shuffle the ranks.
    parts = [(fold != k, fold == k) for k in np.unique(fold)] if columns.shape[1] > 1 else [(fold >= 0, fold >= 0)]
    for inside, outside in parts:
        offset = np.zeros(len(status)) if score is None else score
        if score is not None and scaled:
            slope = fit_logistic(np.c_[columns, score][inside], status[inside]).weights[-1]
            offset = score * max(slope, _LEAST_SLOPE)
        weights = fit_logistic(columns[inside], status[inside], offset[inside]).weights
        log_odds[outside] = columns[outside] @ weights + offset[outside]
    return log_odds


def _risks(study: Validation) -> np.ndarray | None:
    """A model's absolute risks are those that `predict` gives. The others are scaled to the prevalence here."""
    prevalence, tested, model = study.external.options.prevalence, study.tested, study.model
    if prevalence is None:
        return None
    strata = study.strata if isinstance(prevalence, dict) else None
    table = pl.DataFrame([] if strata is None else [strata])

    def scaled_here(row: int) -> np.ndarray:
        return RiskScale.of(tested.log_odds[row], tested.status, strata).risk(tested.log_odds[row], prevalence, table)

    own = (
        mean_of([model.risk_scale.risk(draw, prevalence, table) for draw in study.draws])
        if model
        else scaled_here(MODEL)
    )
    return np.array([own, scaled_here(BASELINE)])


def _add_cautions(study: Validation) -> None:
    ledger, external = study.cohort.ledger, study.external
    if external.options.by:
        note_small_levels(study.cohort, external.options.by, external.people, study.subgroups)
    controls, cases = np.bincount(external.status)
    if min(cases, controls) < _FEW_PER_CLASS:
        ledger.caution(f"This cohort ({cases:,} cases, {controls:,} controls) is too small to conclude much from.")
    if sparse := (study.scored.coverage[external.people] < external.options.min_coverage).sum():
        ledger.note(
            f"{people_text(sparse, 'have')} less than {external.options.min_coverage:.0%} coverage. "
            "They are judged with the rest, since leaving them out would select on genotype."
        )
    if not study.model and study.variants.filter(pl.col("share") > 0)["frequency"].has_nulls():
        ledger.note("The score lacks allele frequencies, so a missing call adds nothing to it.")
