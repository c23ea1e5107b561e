"""The options of `simulate`."""

from dataclasses import dataclass

from genorisk.errors import InputError
from genorisk.options.base import Running, option, switch
from genorisk.options.values import (
    number,
    one_of,
    share,
    whole,
)

_SMALLEST_GWAS = 100


@dataclass(frozen=True, kw_only=True)
class SimulateOptions(Running):
    """The cohort"""

    outcome: str = option(
        "binary", one_of("binary", "quantitative", "survival"), "binary|quantitative|survival", "The kind of trait."
    )
    traits: int = option(1, whole(1, 100), "N", "Independent traits of that kind, on the same genotypes.")
    cases: int = option(1000, whole(0, 1_000_000), "N", "Cases.")
    controls: int = option(1000, whole(0, 1_000_000), "N", "Controls.")
    people: int | None = option(None, whole(1, 2_000_000), "N", "A population sample, in place of cases and controls.")
    variants: int = option(20_000, whole(1, 100_000_000), "N", "Variants in the population.")
    chromosomes: int = option(22, whole(1, 22), "N", "The chromosomes that they are spread over.")
    spacing: int | None = option(
        None, whole(10, 1_000_000), "BASES", "Lay variants this far apart, with the long-range LD of a coalescent."
    )
    founders: int = option(256, whole(2, 256), "N", "Haplotypes in a block of LD. Fewer are easier to impute.")
    causal: int = option(100, whole(0, 1_000_000), "N", "Variants that affect liability.")
    untyped: float = option(0.0, share, "X", "Share of them that neither the genotypes nor the GWAS hold.")
    heritability: float = option(0.3, number(0, 0.99), "X", "Their share of the variance of liability.")
    prevalence: float = option(0.1, number(0.001, 0.999), "P", "Population prevalence, or mean ten-year risk.")
    covariates: int = option(0, whole(0, 4), "N", "How many of age, sex, bmi and area affect liability.")
    missing: float = option(0.0, number(0, 0.9), "X", "Share of missing calls.")
    relatives: float = option(0.0, number(0, 0.5), "X", "Share of people who are a sibling or half-sibling of another.")
    duplicates: float = option(0.0, number(0, 0.3), "X", "Share of people who are a copy of another.")
    populations: int = option(1, whole(1, 20), "N", "Populations of equal size.")
    fst: float = option(0.02, number(0.0001, 0.5), "X", "Their genetic distance from a common ancestor.")
    confounding: float = option(0.0, number(0, 0.9), "X", "Share of the variance of liability due to population.")
    only_population: int | None = option(None, whole(1, 20), "K", "Draw everyone from this one of the populations.")
    seed: int = option(1, whole(0, 2**63 - 1), "N", "Seed of the variants, their effects and the people.")
    draw: int = option(1, whole(1, 1000), "N", "Another draw gives other people of the same population and disease.")
    chip: str = option("all", one_of("all", "a", "b"), "all|a|b", "Type every variant, or those of one of two chips.")
    chip_density: float = option(0.5, number(0.001, 0.5), "X", "Share of the variants that each chip types.")
    chip_overlap: float = option(0.1, share, "X", "Share of a chip's variants that the other chip types too.")
    panel: int = option(0, whole(0, 500_000), "N", "Also write a phased panel of N other people, and a genetic map.")
    gwas: int = option(0, whole(0, 5_000_000), "N", "Also write the results of a GWAS of N people.")
    gwas_overlap: float = option(0.0, share, "X", "Share of the cohort that is among them.")
    messy: bool = switch("Make it a meta-analysis: N and quality vary, and some effects are on the wrong allele.")

    def __post_init__(self) -> None:
        if not self.size:
            raise InputError("--cases and --controls are both 0.")
        if self.causal > self.variants:
            raise InputError(f"--causal {self.causal} exceeds --variants {self.variants}. Lower --causal.")
        if (self.only_population or 1) > self.populations:
            raise InputError(f"--only-population {self.only_population} needs at least so many --populations.")
        if (self.gwas or self.gwas_overlap or self.messy) and self.gwas < _SMALLEST_GWAS:
            raise InputError(f"Give the size of the GWAS with --gwas N, which must be at least {_SMALLEST_GWAS}.")
        if self.gwas and self.by_status and not (self.cases and self.controls):
            raise InputError("A GWAS has cases and controls in the cohort's ratio. Give both, or --people.")

    @property
    def size(self) -> int:
        return self.people or self.cases + self.controls

    @property
    def by_status(self) -> bool:
        """Whether people are recruited as cases and controls. Otherwise they are a sample of the population."""
        return self.outcome == "binary" and not self.people
