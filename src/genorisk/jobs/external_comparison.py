"""Every model of a comparison, judged in a second cohort."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from genorisk.errors import InputError
from genorisk.formats.genotypes.genotype_files import files_of
from genorisk.inputs.external import load_external
from genorisk.metrics.accuracy import accuracy
from genorisk.metrics.predictions import MODEL
from genorisk.options.comparison import CompareOptions
from genorisk.options.external import ValidateOptions
from genorisk.runtime import parallel
from genorisk.studies.comparison import Comparison
from genorisk.studies.provenance import cohort_account
from genorisk.studies.validation.judging import validate_scorer
from genorisk.studies.validation.overlap import Trainees
from genorisk.transfer.sites import mark_pairwise

# The options that hold for both cohorts. Lists of people and variants describe the first alone.
_SHARED = ("geno", "mind", "hwe", "pcs", "relatives", "seed", "min_coverage", "reference", "map", "scratch")


def check_external(options: CompareOptions) -> None:
    """Fail before the fitting, not after it."""
    if options.external and options.covariates and not options.external_pheno:
        raise InputError("The models need covariates, so --external needs its table: give --external-pheno.")
    for path in filter(None, (*options.external, options.external_pheno, options.reference, options.map)):
        if not any(file.is_file() for file in (path, *files_of([path]))):
            raise InputError(f"Cannot find {path}.")


def external_figures(comparison: Comparison) -> tuple[pl.DataFrame, dict[str, Any]]:
    """Columns to add to the comparison's table, and the account of the external cohort."""
    options, cohort = comparison.options, comparison.study.cohort
    given = {name: getattr(options, name) for name in _SHARED}
    if options.external_pheno:
        table = {
            "pheno": options.external_pheno,
            "trait": options.trait,
            "case": options.case,
            "control": options.control,
        }
        given |= table if options.trait else {"covar": options.external_pheno}
    models = [
        replace(fitted.model, variants=mark_pairwise(fitted.model.variants, cohort.genotypes), axes=None)
        for fitted in comparison.final
    ]
    trainees = [Trainees(cohort.genotypes, np.flatnonzero(cohort.included))]
    external = load_external(options.external, models, trainees, ValidateOptions.of(given))
    rows, refusals = [], []
    for model in parallel.track(models, "Validating"):
        try:
            figures = accuracy(validate_scorer(model, external).tested, MODEL)
            rows.append([figures["auc"], *figures["auc_ci"], figures["loglik"]])
        except InputError as error:  # Too few of this model's variants; others may still have theirs.
            rows.append([None] * 4)
            refusals.append(str(error))
    if refusals:
        cohort.ledger.caution(f"{len(refusals):,} models have no external result. For the first: {refusals[0]}")
    for caution in external.cohort.ledger.cautions:
        cohort.ledger.caution(f"In the external cohort: {caution}")
    names = ("external_auc", "external_auc_low", "external_auc_high", "external_loglik")
    account = cohort_account(external.cohort, external.cleaned.kinship, external.dropped)
    return (
        pl.DataFrame(rows, schema=dict.fromkeys(names, pl.Float64), orient="row"),
        {"n": len(external.people), "overlap": external.overlap, **account},
    )
