"""Options for applying a model."""

from dataclasses import dataclass

from genorisk.options.base import Options, Running, option
from genorisk.options.cohort import Tables
from genorisk.options.values import (
    prevalence,
    share,
)


@dataclass(frozen=True, kw_only=True)
class Population(Options):
    """Absolute risk"""

    prevalence: float | dict[str, float] | None = option(
        None, prevalence, "P", "Population prevalence, or level=P,level=P for each level of --strata."
    )


@dataclass(frozen=True, kw_only=True)
class PredictOptions(Tables, Population, Running):
    """Scoring"""

    min_coverage: float = option(0.75, share, "X", "The least share of the score that the genotypes must supply.")
