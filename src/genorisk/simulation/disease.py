"""A liability-threshold disease: genetic value, covariates, population and noise."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from genorisk.errors import InputError
from genorisk.options.simulation import SimulateOptions
from genorisk.runtime import parallel
from genorisk.simulation.genome import CHUNK, Stretch, make_stretch

COVARIATE_SHARES = {"age": 0.06, "sex": 0.02, "bmi": 0.06, "area": 0.01}  # Of the variance of liability.
KEYS = ["own", "father", "mother"]
_REFERENCE_PEOPLE = 20_000


def random_keys(random: np.random.Generator, size: int) -> np.ndarray:
    return random.integers(0, 2**62, size, dtype=np.uint64)


def random_people(options: SimulateOptions, random: np.random.Generator, size: int) -> pl.DataFrame:
    """Unrelated members of the population, before their disease is known."""
    return pl.DataFrame(
        {name: random_keys(random, size) for name in KEYS}
        | {
            "population": random.integers(0, options.populations, size),
            "age": random.normal(52, 9, size).round(1),
            "sex": random.integers(1, 3, size),
            "bmi": random.normal(25, 3, size).round(1),
            "area": random.integers(0, 2, size),
        }
    )


def calls_of(stretch: Stretch, people: pl.DataFrame, sides: tuple[int, int] = (1, 1)) -> np.ndarray:
    keys = np.array(people.select(KEYS).to_numpy(), order="C")
    return stretch.calls(keys, people["population"].to_numpy().copy(), sides)


@dataclass(frozen=True)
class Disease:
    """`effects` are per copy of each `causal` variant's counted allele, on the liability scale."""

    options: SimulateOptions
    causal: np.ndarray
    stretches: list[Stretch]
    effects: np.ndarray
    mean: float = 0.0
    threshold: float = 0.0

    @classmethod
    def of(cls, options: SimulateOptions) -> Self:
        if options.causal > options.variants:
            raise InputError(f"--causal {options.causal} exceeds --variants {options.variants}. Lower --causal.")
        random = parallel.random_stream(options.seed, "disease")
        causal = np.sort(random.choice(options.variants, options.causal, replace=False))

        def stretch(chunk: int) -> Stretch:
            return make_stretch(options, chunk).only(causal[causal // CHUNK == chunk] % CHUNK)

        stretches = list(parallel.imap(stretch, np.unique(causal // CHUNK).tolist()))
        reference = random_people(options, random, _REFERENCE_PEOPLE)
        spread = np.concatenate([[], *(calls_of(part, reference[:2000]).std(axis=1) for part in stretches)])
        disease = cls(options, causal, stretches, random.normal(size=len(causal)) / np.maximum(spread, 0.1))
        values = disease.genetic_values(reference)
        scale = np.sqrt(options.heritability) / max(values.std(), 1e-12)
        disease = replace(disease, effects=disease.effects * scale, mean=values.mean() * scale)
        systematic = (values - values.mean()) * scale + disease.environment(reference)
        low, high = -20.0, 20.0
        for _ in range(40):
            disease = replace(disease, threshold=(low + high) / 2)
            too_common = disease.risk(systematic).mean() > options.prevalence
            low, high = (disease.threshold, high) if too_common else (low, disease.threshold)
        return disease

    @property
    def covariates(self) -> list[str]:
        return list(COVARIATE_SHARES)[: self.options.covariates]

    def genetic_values(self, people: pl.DataFrame) -> np.ndarray:
        ends = np.cumsum([len(stretch.blocks) for stretch in self.stretches])

        def part(i: int) -> np.ndarray:
            calls = calls_of(self.stretches[i], people)
            return np.einsum("v,vp->p", self.effects[ends[i] - len(calls) : ends[i]], calls)

        return sum(parallel.imap(part, range(len(ends))), np.full(len(people), -self.mean))

    def environment(self, people: pl.DataFrame) -> np.ndarray:
        standard = {"age": (52, 9), "sex": (1.5, -0.5), "bmi": (25, 3), "area": (0.5, 0.5)}
        levels = np.arange(self.options.populations) - (self.options.populations - 1) / 2
        total = (levels / max(levels.std(), 1e-9) * np.sqrt(self.options.confounding))[people["population"].to_numpy()]
        for name in self.covariates:
            total += (people[name].to_numpy() - standard[name][0]) / standard[name][1] * np.sqrt(COVARIATE_SHARES[name])
        return total

    def risk(self, systematic: np.ndarray) -> np.ndarray:
        from scipy.special import ndtr

        options = self.options
        noise = 1 - options.heritability * (options.causal > 0) - options.confounding * (options.populations > 1)
        noise -= sum(COVARIATE_SHARES[name] for name in self.covariates)
        if noise <= 0:
            raise InputError("--heritability, --confounding and the covariates explain all of liability. Lower one.")
        return ndtr((systematic - self.threshold) / np.sqrt(noise))

    def afflict(self, people: pl.DataFrame, random: np.random.Generator) -> pl.DataFrame:
        """Add each person's `genetic_value`, true `risk` and `status`."""
        values = self.genetic_values(people)
        risk = self.risk(values + self.environment(people))
        return people.with_columns(
            genetic_value=values, risk=risk, status=(random.random(len(risk)) < risk).astype(int)
        )
