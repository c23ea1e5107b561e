"""A trait's liability: genetic value, covariates, population and noise."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from genorisk.errors import InputError
from genorisk.options.simulation import SimulateOptions
from genorisk.runtime import parallel
from genorisk.simulation.genome import CHUNK, Genome, HaplotypeBlocks
from genorisk.simulation.outcomes import OUTCOMES, Outcome, with_fates
from genorisk.simulation.people import COVARIATE_SHARES, covariate_names, random_people, standardised

_REFERENCE_PEOPLE = 20_000


@dataclass(frozen=True)
class Trait:
    """`effects` are per copy of each `causal` variant's counted allele, on the liability scale.

    untyped: those causal variants that no genotype file and no GWAS holds.
    """

    options: SimulateOptions
    causal: np.ndarray
    untyped: np.ndarray
    stretches: list[HaplotypeBlocks]
    effects: np.ndarray
    outcome: Outcome
    mean: float = 0.0

    @classmethod
    def of(cls, genome: Genome, number: int = 1) -> Self:
        """Traits of different numbers are independent."""
        options = genome.options
        random = parallel.random_stream(options.seed, "disease", *([number] if number > 1 else []))
        chosen = random.choice(options.variants, options.causal, replace=False)
        causal, untyped = np.sort(chosen), chosen[: round(options.untyped * options.causal)]

        def stretch(chunk: int) -> HaplotypeBlocks:
            return genome.stretch(chunk).only(causal[causal // CHUNK == chunk] % CHUNK)

        stretches = list(parallel.imap(stretch, np.unique(causal // CHUNK).tolist()))
        reference = random_people(options, random, _REFERENCE_PEOPLE)
        spread = np.concatenate([[], *(part.calls(reference[:2000]).std(axis=1) for part in stretches)])
        effects = random.normal(size=len(causal)) / np.maximum(spread, 0.1)
        trait = cls(options, causal, untyped, stretches, effects, OUTCOMES[options.outcome](options, _noise(options)))
        values = trait.genetic_values(reference)
        scale = np.sqrt(options.heritability) / max(values.std(), 1e-12)
        outcome = trait.outcome.calibrated(reference, (values - values.mean()) * scale + trait.environment(reference))
        return replace(trait, effects=effects * scale, mean=values.mean() * scale, outcome=outcome)

    def genetic_values(self, people: pl.DataFrame) -> np.ndarray:
        ends = np.cumsum([len(stretch.blocks) for stretch in self.stretches])

        def part(i: int) -> np.ndarray:
            calls = self.stretches[i].calls(people)
            return np.einsum("v,vp->p", self.effects[ends[i] - len(calls) : ends[i]], calls)

        return sum(parallel.imap(part, range(len(ends))), np.full(len(people), -self.mean))

    def environment(self, people: pl.DataFrame) -> np.ndarray:
        levels = np.arange(self.options.populations) - (self.options.populations - 1) / 2
        total = (levels / max(levels.std(), 1e-9) * np.sqrt(self.options.confounding))[people["population"].to_numpy()]
        for name in _acting_covariates(self.options):
            total += standardised(people, name) * np.sqrt(COVARIATE_SHARES[name])
        return total

    def observe(self, people: pl.DataFrame, random: np.random.Generator) -> pl.DataFrame:
        """Add each person's `genetic_value`, their outcome and its truth."""
        if self.options.outcome == "survival" and "lifespan" not in people:
            people = with_fates(people, random)
        values = self.genetic_values(people)
        columns = self.outcome.draw(people, values + self.environment(people), random)
        return people.with_columns(genetic_value=values, **columns)


def _acting_covariates(options: SimulateOptions) -> list[str]:
    """Where age is the scale of time, it acts through the baseline hazard."""
    return [name for name in covariate_names(options) if name != "age" or options.outcome != "survival"]


def _noise(options: SimulateOptions) -> float:
    variance = 1 - (options.heritability if options.causal else 0)
    variance -= options.confounding if options.populations > 1 else 0
    variance -= sum(COVARIATE_SHARES[name] for name in _acting_covariates(options))
    if variance <= 0:
        raise InputError("--heritability, --confounding and the covariates explain all of liability. Lower one.")
    return float(np.sqrt(variance))
