"""Validation beside a population: by ancestry group, and of a bare score as `predict` would adjust it."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from genorisk.errors import InputError
from genorisk.model import RiskModel
from genorisk.studies.population.summaries import UNLIKE_ANY
from genorisk.studies.validation.cohort import ExternalCohort
from genorisk.transfer.scoring import Scored

if TYPE_CHECKING:
    from genorisk.studies.population.population import Comparison

SIMILAR_TO = "similar_to"


def with_population(external: ExternalCohort, population: "Comparison") -> ExternalCohort:
    """Its groups become the subgroups, unless `--by` names others."""
    cohort, options = external.cohort, external.options
    groups = population.similar_to.fill_null(UNLIKE_ANY)
    labelled = population.has_groups
    if options.by == SIMILAR_TO and not labelled:
        raise InputError(f"--by {SIMILAR_TO} needs the population's groups. Give --population-labels.")
    if labelled and options.by in (None, SIMILAR_TO):
        table = cohort.table.with_columns(groups) if cohort.table.width else groups.to_frame()
        cleaned = replace(external.cleaned, cohort=replace(cohort, table=table))
        external = replace(external, cleaned=cleaned, options=replace(options, by=SIMILAR_TO))
    return replace(external, population=population)


def as_judged(model: RiskModel, scored: Scored, external: ExternalCohort) -> tuple[np.ndarray, dict[str, pl.Series]]:
    """The judged people's scores, and what a population adds to their table.

    A calibrated model is judged as it stands. Anyone who could not be placed counts as average.
    """
    people, population = external.people, external.population
    if population is None:
        return scored.score[people], {}
    standing = population.standing(model.score, scored, external.options.min_coverage, external.imputer)
    z_score = standing.ranks.z_score[people]
    columns = {
        "score": pl.Series(scored.score[people]),
        "z_score": pl.Series(z_score),
        "percentile": pl.Series(standing.ranks.percentile[people]),
        SIMILAR_TO: standing.similar_to.gather(people),
    }
    if model.calibration:
        return scored.score[people], columns
    external.cohort.ledger.note(
        f"What is judged is z_score: the score adjusted for ancestry in {population.source.name}."
    )
    return np.nan_to_num(z_score), columns
