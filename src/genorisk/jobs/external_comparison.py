"""Every model of a comparison, judged in a second cohort."""

from dataclasses import replace

import numpy as np

from genorisk.errors import InputError
from genorisk.fitting.predicting import build_model
from genorisk.formats.genotypes.genotype_files import files_of
from genorisk.inputs.external import load_external
from genorisk.inputs.risk import risk_request
from genorisk.options.comparison import CompareOptions
from genorisk.options.external import ValidateOptions
from genorisk.outcomes.predictions import MODEL, Predictions
from genorisk.runtime import parallel
from genorisk.studies.comparison import Comparison, ExternalTest
from genorisk.studies.validation.overlap import TrainingPeople
from genorisk.studies.validation.predicting import predict_external

# The options that hold for both cohorts. Lists of people and variants describe the first alone.
_SHARED = ("geno", "mind", "hwe", "pcs", "relatives", "seed", "min_coverage", "reference", "map", "scratch")
_OUTCOME = ("trait", "outcome", "case", "control", "time", "entry", "competing")


def check_external(options: CompareOptions) -> None:
    """Fail before the fitting, not after it."""
    if options.external and options.covariates and not options.external_pheno:
        raise InputError("The models need covariates, so --external needs its table: give --external-pheno.")
    for path in filter(None, (*options.external, options.external_pheno, options.reference, options.map)):
        if not any(file.is_file() for file in (path, *files_of([path]))):
            raise InputError(f"Cannot find {path}.")


def judge_externally(comparison: Comparison) -> ExternalTest:
    options, cohort = comparison.options, comparison.study.cohort
    given = {name: getattr(options, name) for name in _SHARED}
    if options.external_pheno:
        table = {"pheno": options.external_pheno} | {name: getattr(options, name) for name in _OUTCOME}
        given |= table if options.trait else {"covar": options.external_pheno}
    models = [build_model(fitted) for fitted in comparison.final]
    models = [replace(model, score=replace(model.score, axes=None)) for model in models]
    trained_on = [TrainingPeople(cohort.genotypes, np.flatnonzero(cohort.included))]
    external = load_external(options.external, models, trained_on, ValidateOptions.of(given))
    tested: list[Predictions | None] = []
    refusals = []
    for model in parallel.track(models, "Validating"):
        try:
            tested.append(predict_external(model, external, risk_request(external.options)).tested)
        except InputError as error:  # Too few of this model's variants; others may still have theirs.
            tested.append(None)
            refusals.append(str(error))
    if refusals:
        cohort.ledger.caution(f"{len(refusals):,} models have no external result. For the first: {refusals[0]}")
    for caution in external.cohort.ledger.cautions:
        cohort.ledger.caution(f"In the external cohort: {caution}")
    accuracies = [cohort.outcome.measures.accuracy(part, MODEL) if part else None for part in tested]
    return ExternalTest(len(external.people), tested, accuracies, external.overlap, external.account)
