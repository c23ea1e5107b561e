"""Members of the population: their keys, from which genotypes follow, and their covariates."""

import numpy as np
import polars as pl

from genorisk.options.simulation import SimulateOptions
from genorisk.runtime import parallel
from genorisk.simulation.genome import KEYS

COVARIATE_SHARES = {"age": 0.06, "sex": 0.02, "bmi": 0.06, "area": 0.01}  # Of the variance of liability.
_CENTRES_AND_SPREADS = {"age": (52, 9), "sex": (1.5, -0.5), "bmi": (25, 3), "area": (0.5, 0.5)}


def random_people(options: SimulateOptions, random: np.random.Generator, size: int) -> pl.DataFrame:
    """Unrelated members of all the populations, before their outcome is known."""
    people = pl.DataFrame(
        {name: random.integers(0, 2**62, size, dtype=np.uint64) for name in KEYS}
        | {
            "population": random.integers(0, options.populations, size),
            "age": random.normal(52, 9, size).round(1),
            "sex": random.integers(1, 3, size),
            "bmi": random.normal(25, 3, size).round(1),
            "area": random.integers(0, 2, size),
        }
    )
    return people.with_columns(pl.col("age").clip(18, 90)) if options.outcome == "survival" else people


def eligible_people(options: SimulateOptions, random: np.random.Generator, size: int) -> pl.DataFrame:
    """As `random_people`, but of `--only-population` if it is given."""
    people = random_people(options, random, size)
    if options.only_population:
        return people.with_columns(population=pl.lit(options.only_population - 1, pl.Int64))
    return people


def stream(options: SimulateOptions, stage: str, *keys: int) -> np.random.Generator:
    """Random numbers that differ from one draw of people to the next, and from population to population."""
    stage += f" of population {options.only_population}" if options.only_population else ""
    return parallel.random_stream(options.seed, stage, options.draw, *keys)


def covariate_names(options: SimulateOptions) -> list[str]:
    return list(COVARIATE_SHARES)[: options.covariates]


def standardised(people: pl.DataFrame, covariate: str) -> np.ndarray:
    centre, spread = _CENTRES_AND_SPREADS[covariate]
    return (people[covariate].to_numpy() - centre) / spread
