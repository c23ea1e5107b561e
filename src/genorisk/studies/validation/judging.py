"""Judge a model or a published score in an external cohort."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from genorisk.cohort import Cohort
from genorisk.errors import people_text
from genorisk.ledger import Ledger
from genorisk.model import RiskModel, RiskRequest
from genorisk.outcomes.evaluation import Evaluation, evaluate, evaluate_groups
from genorisk.outcomes.figures import Accuracy, Estimate
from genorisk.outcomes.predictions import MODEL, Predictions
from genorisk.studies.description import note_small_levels
from genorisk.studies.training import prediction_rows
from genorisk.studies.training_remarks import FEW_TO_JUDGE
from genorisk.studies.validation.cohort import ExternalCohort
from genorisk.studies.validation.contrast import Contrast, ScoreSources, ancestry_contrast, with_frequencies
from genorisk.studies.validation.in_population import SIMILAR_TO
from genorisk.studies.validation.predicting import predict_external
from genorisk.studies.validation.recalibration import Recalibration, recalibrate


@dataclass(frozen=True)
class Shifted:
    """The predictions and their accuracy, had the model's training set had this cohort's share of cases."""

    tested: Predictions
    accuracy: Accuracy


@dataclass(frozen=True)
class Validation:
    """`coverage` is each judged person's, and `variants` says what became of each of the score's."""

    model: RiskModel
    external: ExternalCohort
    request: RiskRequest
    tested: Predictions
    coverage: np.ndarray
    variants: pl.DataFrame
    evaluation: Evaluation
    subgroups: dict[str, Evaluation | None]
    shifted: Shifted | None
    recalibration: Recalibration | None
    contrast: Contrast | None
    in_population: dict[str, pl.Series]

    @property
    def cohort(self) -> Cohort:
        return self.external.cohort

    @property
    def sources(self) -> ScoreSources:
        return ScoreSources.of(self.variants, self.coverage)

    @property
    def training_case_fraction(self) -> float | None:
        return getattr(self.model.calibration, "case_fraction", None)

    @property
    def refitted(self) -> bool:
        """Whether the model's own test was of an earlier fit, without the test people."""
        return bool(self.model.provenance.get("refitted")) and not self.model.provenance.get("recalibrations")

    def internal(self, part: str, name: str) -> Estimate:
        """A figure of the model's own test, by its place in `metrics.json`; undefined if its file has none."""
        figures = (self.model.provenance.get("evaluation") or {}).get(part) or {}
        return Estimate() if figures.get(name) is None else Estimate.of(figures[name], *figures[f"{name}_ci"])

    def as_json(self) -> dict[str, Any]:
        """What `metrics.json` holds."""
        model, external, outcome = self.model, self.external, self.tested.outcome
        case_fraction = {"training": self.training_case_fraction, "external": float(outcome.cases.mean())}
        return {
            "method": model.provenance.get("method"),
            "trait": self.cohort.trait,
            "outcome": outcome.kind,
            "n_variants": model.n_variants,
            **external.confounding.figures_of(self.evaluation),
            "case_fraction": case_fraction if outcome.kind == "binary" else None,
            "at_this_case_fraction": self.shifted and self.shifted.accuracy.as_json(),
            "recalibrated": self.recalibration and self.recalibration.as_json(),
            "internal": model.provenance.get("evaluation"),
            "score": self.sources.as_json(),
            "overlap": asdict(external.overlap),
            "prevalence": external.options.prevalence,
            "horizon": self.tested.horizon,
            "subgroups": {name: result and result.as_json() for name, result in self.subgroups.items()},
            "ancestry": external.confounding.as_json(),
            "ancestry_versus_training": self.contrast and asdict(self.contrast),
            **external.account.as_json(),
        }

    def people_table(self) -> pl.DataFrame:
        """What `predictions.tsv` holds."""
        rows = prediction_rows(self.cohort.genotypes.people, self.tested, "test")
        if not self.model.calibration and self.tested.outcome.kind == "binary":
            nothing = pl.lit(None, pl.Float64)
            rows = rows.with_columns(study_probability=nothing, baseline_probability=nothing)
        further = self.recalibration.tested.columns if self.recalibration else {}
        return rows.with_columns(coverage=self.coverage, **further, **self.in_population).fill_nan(None)


def validate_model(model: RiskModel, external: ExternalCohort, request: RiskRequest) -> Validation:
    cohort, options = external.cohort, external.options
    table = cohort.rows_of(external.people)
    if model.calibration:
        strata = (column.name for column in model.calibration.further_columns(replace(request, prevalence={})))
        request = replace(request, strata=next((n for n in strata if n in table and table[n].dtype == pl.String), None))
    predicted = predict_external(model, external, request)
    tested, coverage = predicted.tested.in_population(request, table), predicted.scored.coverage[external.people]
    # Whatever was fitted here, out of fold, gets the intervals of a cross-validation: others are too narrow.
    folded = replace(tested, fold=external.fold)
    plain = folded if not model.calibration and external.design.covariates else tested
    adjusted = folded if external.design.adjusts else plain
    evaluation, subgroups = evaluate(tested, plain, adjusted), {}
    if options.by:
        subgroups = evaluate_groups(table[options.by], tested, plain, adjusted)
        note_small_levels(cohort, options.by, external.people, subgroups)
        if external.population and external.population.has_groups and options.by != SIMILAR_TO:
            cohort.ledger.note(f"The subgroups are those of {options.by}. For ancestry groups, leave out --by.")
    if not model.calibration:  # What was fitted here says nothing about the score's own calibration.
        evaluation = evaluation.without_calibration()
        subgroups = {name: result and result.without_calibration() for name, result in subgroups.items()}
    cohort.ledger.extend(_remarks(external, coverage))
    cohort.ledger.extend(Ledger(cautions=tested.outcome.measures.cautions(evaluation.test, evaluation.effect)))
    if model.calibration and predicted.modelled:
        cohort.ledger.extend(Ledger(notes=model.calibration.notes(predicted.modelled, request)))
    recalibration = None
    if options.recalibrate and predicted.modelled:
        recalibration = recalibrate(model, external, tested, predicted.modelled, request)
    return Validation(
        model=model,
        external=external,
        request=request,
        tested=tested,
        coverage=coverage,
        variants=with_frequencies(predicted.scored, external),
        evaluation=evaluation,
        subgroups=subgroups,
        shifted=_shifted(model, tested),
        recalibration=recalibration,
        contrast=ancestry_contrast(model, predicted.scored, external),
        in_population=predicted.in_population,
    )


def _shifted(model: RiskModel, tested: Predictions) -> Shifted | None:
    shift = tested.outcome.sampling_shift(model.calibration) if model.calibration else None
    if shift is None:
        return None
    shifted = replace(tested, linear=tested.linear + shift)
    return Shifted(shifted, tested.outcome.measures.accuracy(shifted, MODEL))


def _remarks(external: ExternalCohort, coverage: np.ndarray) -> Ledger:
    remarks, least = Ledger(), external.options.min_coverage
    if external.outcome.fewest < FEW_TO_JUDGE:
        remarks.caution(f"This cohort ({external.outcome.describe()}) is too small to conclude much from.")
    if sparse := (coverage < least).sum():
        remarks.note(
            f"{people_text(sparse, 'have')} less than {least:.0%} coverage. "
            "They are judged with the rest, since leaving them out would select on genotype."
        )
    return remarks
