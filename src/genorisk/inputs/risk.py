"""What the options ask for by way of absolute risk."""

from collections.abc import Collection
from dataclasses import replace
from typing import TypeVar

from genorisk.cohort import Cohort
from genorisk.errors import InputError
from genorisk.ledger import Ledger
from genorisk.model import RiskModel, RiskRequest
from genorisk.options.scoring import Population, Rates
from genorisk.options.training import TrainOptions
from genorisk.outcomes import calibration_type
from genorisk.outcomes.binary.calibration import BinaryCalibration
from genorisk.outcomes.binary.relative_risks import AS_WEIGHTED
from genorisk.outcomes.survival.calibration import SurvivalCalibration

Chosen = TypeVar("Chosen", bound=Population)


def risk_request(options: Population, strata: str | None = None) -> RiskRequest:
    return RiskRequest(
        prevalence=options.prevalence,
        strata=strata,
        horizon=options.horizon,
        age=options.age,
        trust_age_sex=options.trust_age_sex,
    )


def check_risk_options(cohort: Cohort, options: TrainOptions) -> None:
    """Refuse, before any fitting, what a model of this outcome could not give."""
    if isinstance(options.prevalence, dict) and not options.strata:
        raise InputError("A prevalence for each level needs --strata COLUMN to say what they are levels of.")
    calibration_type(cohort.outcome.kind).check(risk_request(options))
    columns = (*options.covariates, *options.adjust, options.entry or "")
    if options.age and options.age.lower() not in {name.lower() for name in columns}:
        raise InputError(f"--age says which covariate is age, and {options.age} is not among --covariates.")


def with_models_prevalence(options: Chosen, model: RiskModel, ledger: Ledger) -> Chosen:
    """Without `--prevalence`, the one that the model was trained with."""
    calibration = model.calibration
    if options.prevalence is not None or not isinstance(calibration, BinaryCalibration) or not calibration.prevalence:
        return options
    prevalence = calibration.prevalence
    shown = str(prevalence)
    if isinstance(prevalence, dict):
        shown = ",".join(f"{level}={share}" for level, share in prevalence.items())
    ledger.note(f"risk is for the prevalence that the model was trained with, {shown}. --prevalence gives another.")
    return replace(options, prevalence=prevalence)


def check_risk_is_possible(models: Collection[RiskModel], options: Rates) -> None:
    """Refuse, before anyone is scored, options of `predict` that would give no risk or be ignored."""
    bare = [model for model in models if model.calibration is None]
    if options.effect_per_sd and len(bare) != 1 and (not bare or options.effect_per_sd != AS_WEIGHTED):
        name = "--odds-ratio-per-sd" if options.odds_ratio_per_sd else "--hazard-ratio-per-sd"
        raise InputError(f"{name} is the effect of one published score. A trained model has its own.")
    if not options.incidence:
        if len(bare) == len(models) and (options.horizon or (options.prevalence and not options.effect_per_sd)):
            raise InputError(
                "A published score has no intercept, and so gives no risk from --prevalence or --horizon alone. "
                "Give --odds-ratio-per-sd as published, with --prevalence, or with --incidence for a --horizon."
            )
    elif bare and not options.effect_per_sd:
        raise InputError(
            f"Risk from {bare[0].score.name} needs its effect: give --odds-ratio-per-sd as published, or as "
            f"'{AS_WEIGHTED}' if they are the log odds ratios of independent variants."
        )
    elif kinds := {model.calibration.outcome for model in models if model.calibration} - {BinaryCalibration.outcome}:
        raise InputError(f"--incidence is for a model of cases and controls, and not a {min(kinds)} one. Leave it out.")


def request_for_people(model: RiskModel, options: Rates, ledger: Ledger) -> RiskRequest:
    """What `predict` asks of one model's calibration. With `--incidence`, risk comes from the rates instead."""
    return RiskRequest() if options.incidence else risk_request(with_models_prevalence(options, model, ledger))


def starting_at(model: RiskModel, age: str | None) -> RiskModel:
    """A model with delayed entry, whose horizon starts at the column `age` in place of the one it was trained with."""
    if age and isinstance(model.calibration, SurvivalCalibration) and model.calibration.entry_column:
        return replace(model, calibration=replace(model.calibration, entry_column=age))
    return model
