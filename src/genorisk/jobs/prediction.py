"""From one score's sums in a target to all that `predict` gives for it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from genorisk.inputs.covariates import covariate_table
from genorisk.inputs.rates import PopulationRates
from genorisk.inputs.risk import request_for_people, starting_at
from genorisk.ledger import Ledger
from genorisk.model import RiskModel
from genorisk.options.scoring import PredictOptions
from genorisk.outcomes.binary.relative_risks import risk_at_prevalence, score_relative_risks
from genorisk.studies.prediction import Overview, in_population, modelled_people, person_columns
from genorisk.transfer.scoring import Scored

if TYPE_CHECKING:
    from genorisk.studies.population.population import Comparison
    from genorisk.transfer.imputation.scores import Imputer


@dataclass(frozen=True)
class Prediction:
    """`people` has a row for each, `variants` one for each of the score's, and `by_age` their curves, with rates."""

    people: pl.DataFrame
    variants: pl.DataFrame
    by_age: pl.DataFrame | None
    overview: Overview


@dataclass(frozen=True)
class Predictor:
    """What the scores of one run share. `people` are all those of the genotypes, and `wanted` marks who is reported."""

    people: pl.DataFrame
    wanted: np.ndarray
    options: PredictOptions
    ledger: Ledger
    rates: PopulationRates | None = None
    imputer: "Imputer | None" = None
    population: "Comparison | None" = None

    def predict(self, name: str, model: RiskModel, scored: Scored) -> Prediction:
        """Raises `InputError` for a score that the population cannot rank."""
        options, ledger, wanted, least = self.options, self.ledger, self.wanted, self.options.min_coverage
        model, request = starting_at(model, options.age), request_for_people(model, options, ledger)
        standing = self.population.standing(model.score, scored, least, self.imputer) if self.population else None
        table = covariate_table(model, request, self.people, wanted, options, ledger)
        people = modelled_people(model, scored, table, least)
        columns = person_columns(
            model, scored, people, request=request, standing=standing, wanted=wanted, min_coverage=least, ledger=ledger
        )
        overview, by_age = Overview.of(name, model, scored, wanted, least, request.prevalence), None
        if standing:
            overview = overview.beside(standing, wanted)
            if model.calibration is None:
                model, people = in_population(model, people, standing)
        if self.rates:
            risks, by_age = self.rates.apply(model, people)
            columns |= risks
        elif model.calibration is None and options.effect_per_sd and isinstance(request.prevalence, float):
            draws, spread = score_relative_risks(model.score, people.draws, options.effect_per_sd)
            columns["risk"] = risk_at_prevalence(draws, spread, request.prevalence, bool(options.hazard_ratio_per_sd))
        rows = self.people.select(FID="fid", IID="iid").with_columns(**columns).filter(wanted)
        return Prediction(rows, scored.account, by_age, overview)
