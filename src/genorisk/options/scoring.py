"""Options for applying a model."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from genorisk.errors import InputError
from genorisk.options.base import Options, Reporting, option, switch
from genorisk.options.cohort import Tables
from genorisk.options.columns import Columns
from genorisk.options.values import (
    list_of,
    number,
    one_of,
    path,
    prevalence,
    share,
    whole,
    word_or,
)


@dataclass(frozen=True, kw_only=True)
class Population(Options):
    """Absolute risk"""

    prevalence: float | dict[str, float] | None = option(
        None, prevalence, "P", "Population prevalence, or level=P,level=P for each level of --strata."
    )
    horizon: float | None = option(
        None, number(0, 1e6, open_ends=True), "YEARS", "risk is the chance of the event within this time."
    )
    age: str | None = option(None, str, "COLUMN", "The column of people's ages in years, if it is not named age.")
    trust_age_sex: bool = switch("Keep the study's effects of age and sex in risk, though it oversampled cases.")


@dataclass(frozen=True, kw_only=True)
class Rates(Population):
    """Absolute risk"""

    incidence: Path | None = option(None, path, "FILE", "The disease's rates by age, and perhaps sex.")
    mortality: Path | None = option(None, path, "FILE", "Rates of death from other causes, likewise.")
    odds_ratio_per_sd: float | str | None = option(
        None,
        word_or("weights", number(1, 10, open_ends=True)),
        "X|weights",
        "A published score's effect, for risk; or 'weights' if they are log odds ratios.",
    )
    hazard_ratio_per_sd: float | None = option(
        None, number(1, 10, open_ends=True), "X", "The same, if the effect was published as a hazard ratio."
    )

    @property
    def effect_per_sd(self) -> float | str | None:
        return self.odds_ratio_per_sd or self.hazard_ratio_per_sd

    def check_rates(self) -> None:
        if self.mortality and not self.incidence:
            raise InputError("--mortality is for risk by age. Give --incidence too.")
        if self.odds_ratio_per_sd and self.hazard_ratio_per_sd:
            raise InputError("Give the score's effect once: --odds-ratio-per-sd or --hazard-ratio-per-sd.")
        if self.effect_per_sd and not (self.incidence or isinstance(self.prevalence, float)):
            raise InputError("An effect per SD gives only relative risk. Give --incidence too, or one --prevalence.")
        if self.incidence and (self.prevalence or self.trust_age_sex):
            raise InputError("With --incidence, risk follows its rates. Leave out --prevalence and --trust-age-sex.")


@dataclass(frozen=True, kw_only=True)
class Matching(Columns):
    """Matching variants"""

    min_coverage: float = option(0.75, share, "X", "The least share of the score that the genotypes must supply.")
    chain: Path | None = option(None, path, "FILE", "Chain file from the score's genome build to the genotypes'.")


@dataclass(frozen=True, kw_only=True)
class Targeting(Matching):
    """Scoring"""

    absent: str | None = option(
        None, one_of("missing", "reference"), "missing|reference", "What a site is that a sequencing VCF does not list."
    )
    ref_alleles: Path | None = option(
        None, path, "FILE", "The genome's FASTA, or a .pvar or VCF of sites, to say which allele is REF."
    )
    no_ancestry: bool = switch("Skip the ancestry check, and so read far fewer variants.")


@dataclass(frozen=True, kw_only=True)
class Reference(Options):
    """Imputation"""

    reference: Path | None = option(
        None, path, "PANEL", "A phased panel to impute from: VCF, BCF or .pgen, or a quoted pattern, 'chr*.bcf'."
    )
    map: Path | None = option(None, path, "FILE", "The panel's genetic map, or a pattern. Default: 1 cM per megabase.")

    def __post_init__(self) -> None:
        if self.map and not self.reference:
            raise InputError("--map is the genetic map of a panel. Give the panel too, with --reference.")


@dataclass(frozen=True, kw_only=True)
class Drawing(Reference):
    """Imputation"""

    seed: int = option(1, whole(0, 2**63 - 1), "N", "Seed of the draws, together with each person's own calls.")


@dataclass(frozen=True, kw_only=True)
class WithScores(Options):
    """Published scores"""

    scores: tuple[Path, ...] = option(
        (), list_of(path), "FILE,FILE", "Published scores: files, a folder, or a quoted pattern such as 'PGS*.gz'."
    )

    def files(self) -> list[Path]:
        return [*super().files(), *self.scores]

    def recorded(self) -> dict[str, Any]:
        return super().recorded() | {"scores": [file.name for file in self.scores]}


@dataclass(frozen=True, kw_only=True)
class Placing(Options):
    """Percentiles in any ancestry"""

    population: tuple[Path, ...] = option(
        (), list_of(path), "GENOTYPES", "Reference people, such as 1000 Genomes, or a file from --save-population."
    )
    population_labels: Path | None = option(None, path, "FILE", "Table of their IDs and groups, for similar_to.")


@dataclass(frozen=True, kw_only=True)
class PredictOptions(Tables, Targeting, Drawing, WithScores, Placing, Rates, Reporting):
    """What is written"""

    wide: bool = switch("One row for each person, and a column for each score.")
    pages: Path | None = option(None, path, "DIR", "Also write a printable page for each person.")
    save_population: Path | None = option(
        None, path, "FILE", "Save the population for these scores, without its people's genotypes."
    )

    def files(self) -> list[Path]:
        return [file for file in super().files() if file is not self.pages and file is not self.save_population]
