"""Loading an external cohort so that it suits the models it is to judge."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from genorisk.cohort import Cohort
from genorisk.cohort.cleaning import clean_people
from genorisk.errors import InputError, examples
from genorisk.inputs.cohort import load_cohort
from genorisk.inputs.reference import open_imputer
from genorisk.inputs.targets import Scorer, absent_sites
from genorisk.ledger import Ledger
from genorisk.model import Covariate, RiskModel
from genorisk.options.external import ValidateOptions
from genorisk.studies.validation.cohort import ExternalCohort, prepare_external
from genorisk.studies.validation.overlap import Trainees


def load_external(
    paths: Sequence[Path],
    scorers: Sequence[Scorer],
    training: Sequence[Trainees] | str,
    options: ValidateOptions,
    said: Ledger | None = None,
) -> ExternalCohort:
    """QC, overlap, ancestry and the panel, once for all the `scorers`. Judge each with `validate_scorer`.

    training: the people who must not be in this cohort, or else why they are unknown.
    said: earlier notes and cautions, to be reported with the cohort's.
    """
    models = [scorer for scorer in scorers if isinstance(scorer, RiskModel)]
    coded = _covariates(models, options)
    strata = _strata(models, options)
    loading = options
    if models:
        categories = [covariate.name for covariate in coded if covariate.levels is not None]
        loading = replace(
            options, covariates=tuple(c.name for c in coded), categorical=(*options.categorical, *categories)
        )
    cohort = load_cohort(paths, loading, [stratum.name for stratum in strata], [options.by] if options.by else [])
    if said:
        cohort.ledger.notes[:0], cohort.ledger.cautions[:0] = said.notes, said.cautions
    cleaned = clean_people(_as_coded(cohort, [*coded, *strata]), options)
    external = prepare_external(cleaned, training, options)
    imputer = open_imputer(
        cohort.genotypes, scorers, external.people, options, options.seed, cohort.ledger, external.failed
    )
    return replace(external, absent=absent_sites(options), imputer=imputer)


def _covariates(models: list[RiskModel], options: ValidateOptions) -> list[Covariate]:
    """Those that the models read from a table."""
    needed = {c: None for model in models for c in model.covariates if c.name not in (s.name for s in model.published)}
    names = list(dict.fromkeys(covariate.name for covariate in needed))
    if models and (extra := [name for name in options.covariates if name not in names]):
        raise InputError(
            f"A model brings its own covariates, and {examples(extra)} is not among them. To allow for it in the "
            "genetic gain, name it in --adjust."
        )
    if names and not (options.pheno or options.covar):
        raise InputError(f"The model also needs {', '.join(names)}. Give their table with --covar or --pheno.")
    return list(needed)


def _strata(models: list[RiskModel], options: ValidateOptions) -> list[Covariate]:
    """The column that a prevalence for each level refers to, which a recalibrated model goes on needing."""
    strata = {Covariate(m.risk_scale.column, tuple(m.risk_scale.strata)) for m in models if m.risk_scale.column}
    if isinstance(options.prevalence, dict) and not strata:
        raise InputError("A prevalence for each level needs a model trained with --strata COLUMN.")
    return list(strata) if isinstance(options.prevalence, dict) or options.recalibrate else []


def _as_coded(cohort: Cohort, covariates: list[Covariate]) -> Cohort:
    """With each column as the model reads it, and without the people whose level it never saw."""
    table, included = cohort.table, cohort.included
    for covariate in covariates:
        values, name = table[covariate.name], covariate.name
        if covariate.levels is None:
            table = table.with_columns(values.cast(pl.Float64, strict=False))
            if len(text := values.filter(table[name].is_null() & pl.Series(included))):
                raise InputError(
                    f"The model takes {name} as a number, and this cohort has {examples(text.unique().sort())}."
                )
            continue
        unseen = included & ~covariate.known(values)
        if unseen.sum() > included.sum() / 2:
            raise InputError(
                f"Most people's {name} is {examples(values.filter(unseen).unique().sort(), 5)}, and the model knows "
                f"only {examples(covariate.levels, 10)}. Code it as the training table did."
            )
        included = cohort.ledger.drop(included, unseen, cohort.status, f"a level of {name} that the model never saw")
    return replace(cohort, table=table, included=included)
