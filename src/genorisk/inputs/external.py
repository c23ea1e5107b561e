"""Loading an external cohort so that it suits the models it is to judge."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from genorisk.cohort import Cohort
from genorisk.cohort.cleaning import clean_people
from genorisk.errors import InputError, examples
from genorisk.inputs.cohort import load_cohort
from genorisk.inputs.population import compare_with, open_population
from genorisk.inputs.reference import open_imputer
from genorisk.inputs.risk import risk_request
from genorisk.inputs.targets import absent_sites
from genorisk.ledger import Ledger
from genorisk.model import Calibration, Covariate, RiskModel
from genorisk.model.covariate_checks import far_values
from genorisk.options.external import ValidateOptions
from genorisk.studies.validation.cohort import ExternalCohort, prepare_external
from genorisk.studies.validation.in_population import SIMILAR_TO, with_population
from genorisk.studies.validation.overlap import TrainingPeople
from genorisk.transfer.training_frequencies import refuse_own_people

OWN_PEOPLE_REMEDY = "Validate it on others, or name its training genotypes with --training so that they are left out."


def load_external(
    paths: Sequence[Path],
    models: Sequence[RiskModel],
    training: Sequence[TrainingPeople] | str,
    options: ValidateOptions,
    said: Ledger | None = None,
    ranked: bool = False,
) -> ExternalCohort:
    """QC, overlap, ancestry and the panel, once for all the `models`. Judge each with `validate_model`.

    training: the people who must not be in this cohort, or else why they are unknown.
    said: earlier notes and cautions, to be reported with the cohort's.
    ranked: the caller asks of each model in turn whether it was built on these people.
    """
    calibrations = [model.calibration for model in models if model.calibration]
    coded = _covariates([model for model in models if model.calibration], options)
    further = _further_columns(calibrations, options)
    if calibrations:
        categories = [covariate.name for covariate in coded if covariate.levels is not None]
        names = tuple(dict.fromkeys(covariate.name for covariate in coded))
        loading = replace(options, covariates=names, categorical=(*options.categorical, *categories))
    else:
        loading = options
    strata = [column.name for column in further if column.levels is not None]
    opening = said or Ledger()
    source = open_population(options, options.scratch, opening)
    by = [options.by] if options.by and not (source and options.by == SIMILAR_TO) else []
    cohort = load_cohort(paths, loading, strata, by)
    if calibrations:
        cohort = _on_models_scale(cohort, calibrations[0], further, options)
    cohort.ledger.notes[:0], cohort.ledger.cautions[:0] = opening.notes, opening.cautions
    cohort = _as_coded(_within_range(_as_numbers(cohort, coded), models), [*coded, *further])
    cleaned = clean_people(cohort, options)
    if isinstance(training, str) and not ranked:
        for model in models:
            refuse_own_people(model, cohort.genotypes, cleaned.cohort.included, OWN_PEOPLE_REMEDY)
    external = prepare_external(cleaned, training, options, loading.covariates)
    imputer = open_imputer(
        cohort.genotypes,
        [model.score for model in models],
        external.people,
        options,
        options.seed,
        cohort.ledger,
        external.failed,
    )
    external, judged = replace(external, absent=absent_sites(options), imputer=imputer), external.cohort.included
    population = compare_with(source, cohort.genotypes, judged, external.absent, options.chain, cohort.ledger)
    return with_population(external, population) if population else external


def _covariates(models: list[RiskModel], options: ValidateOptions) -> list[Covariate]:
    """Those that the models read from a table."""
    needed = {c: None for model in models for c in model.covariates}
    names = list(dict.fromkeys(covariate.name for covariate in needed))
    if models and (extra := [name for name in options.covariates if name not in names]):
        raise InputError(
            f"A model brings its own covariates, and {examples(extra)} is not among them. To allow for it in the "
            "genetic gain, name it in --adjust."
        )
    if names and not (options.pheno or options.covar):
        raise InputError(f"The model also needs {', '.join(names)}. Give their table with --covar or --pheno.")
    return list(needed)


def _further_columns(calibrations: list[Calibration], options: ValidateOptions) -> list[Covariate]:
    """What their risks are read from, such as strata, which a recalibrated model goes on needing."""
    request = risk_request(options)
    if options.recalibrate:
        request = replace(request, prevalence={})
    further = list({column: None for calibration in calibrations for column in calibration.further_columns(request)})
    if isinstance(options.prevalence, dict) and not any(column.levels for column in further):
        raise InputError("A prevalence for each level needs a model trained with --strata COLUMN.")
    return further


def _on_models_scale(
    cohort: Cohort, calibration: Calibration, further: list[Covariate], options: ValidateOptions
) -> Cohort:
    if calibration.outcome != cohort.outcome.kind:
        remedy = "Give --time too." if calibration.outcome == "survival" else "Check --trait."
        raise InputError(
            f"The model is for a {calibration.outcome} outcome, and {cohort.trait} is {cohort.outcome.kind}. {remedy} "
            "To judge its score on another kind of outcome, export it first."
        )
    table = cohort.table
    for name in (column.name for column in further if column.name not in table):
        if not options.entry:
            raise InputError(f"The model's time starts at {name}. Name that column of this cohort with --entry.")
        table = table.with_columns(table[options.entry].alias(name))
    return replace(cohort, outcome=cohort.outcome.as_modelled_by(calibration), table=table)


def _as_numbers(cohort: Cohort, covariates: list[Covariate]) -> Cohort:
    """A number with only two values here was read as a category."""
    table = cohort.table
    for name in (covariate.name for covariate in covariates if covariate.levels is None):
        values = table[name]
        table = table.with_columns(values.cast(pl.Float64, strict=False))
        if len(text := values.filter(table[name].is_null() & pl.Series(cohort.included))):
            raise InputError(
                f"The model takes {name} as a number, and this cohort has {examples(text.unique().sort())}."
            )
    return replace(cohort, table=table)


def _within_range(cohort: Cohort, models: Sequence[RiskModel]) -> Cohort:
    for model in models:
        for name, far in far_values(model, cohort.table).items():
            cohort = cohort.without(far, f"{name} far outside the model's training range")
    return cohort


def _as_coded(cohort: Cohort, covariates: list[Covariate]) -> Cohort:
    """Without the people whose level the model never saw."""
    for covariate in (covariate for covariate in covariates if covariate.levels is not None):
        values, name = cohort.table[covariate.name], covariate.name
        unseen = cohort.included & ~covariate.known(values)
        if unseen.sum() > cohort.included.sum() / 2:
            raise InputError(
                f"Most people's {name} is {examples(values.filter(unseen).unique().sort(), 5)}, and the model knows "
                f"only {examples(covariate.levels or (), 10)}. Code it as the training table did."
            )
        cohort = cohort.without(unseen, f"a level of {name} that the model never saw")
    return cohort
