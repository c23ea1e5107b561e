"""A published GWAS of the same population and trait: real people's statistics, clean or as meta-analyses are."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from genorisk.errors import InputError
from genorisk.runtime import parallel
from genorisk.simulation.genome import CHUNK, Genome, HaplotypeBlocks, keys_of
from genorisk.simulation.people import covariate_names, stream
from genorisk.simulation.recruitment import quotas, strangers
from genorisk.simulation.trait import Trait

STUDY_SHARES = (0.4, 0.3, 0.2, 0.1)
WRONG_ALLELE = 1 / 500
_ABSENT_FROM_A_STUDY = 0.15
_POORLY_IMPUTED = 0.2
_REPEATED = 1 / 1000


@dataclass(frozen=True)
class _Stratum:
    """One study's people of one population, with what covariates leave of their outcome."""

    study: int
    population: int
    keys: np.ndarray
    residuals: np.ndarray

    @classmethod
    def of(cls, people: pl.DataFrame, covariates: list[str]) -> Self:
        design = np.column_stack([np.ones(len(people)), *(people[name].to_numpy() for name in covariates)])
        values = people["value"].to_numpy()
        residuals = values - design @ np.linalg.lstsq(design, values, rcond=None)[0]
        return cls(people["study"][0], people["population"][0], keys_of(people), residuals)

    def sums(self, stretch: HaplotypeBlocks) -> np.ndarray:
        """(5, variants): people, copies, Σ g · residual, Σ (g − mean)² at equilibrium, and Σ residual²."""
        n = len(self.keys)
        copies, score = stretch.sums(self.keys, self.population, self.residuals)
        return np.array(np.broadcast_arrays(n, copies, score, copies * (1 - copies / (2 * n)), self.squares))

    @property
    def squares(self) -> float:
        return float(np.square(self.residuals).sum())


def gwas_people(trait: Trait, cohort: pl.DataFrame) -> pl.DataFrame:
    """With `--gwas-overlap` of the cohort among them, and with each person's `study`."""
    options = trait.options
    random = stream(options, "gwas")
    shared = cohort.head(round(options.gwas_overlap * len(cohort))).unique("own", keep="first", maintain_order=True)
    wanted = quotas(options, options.gwas)
    wanted -= np.bincount(shared["status"], minlength=2) if options.by_status else len(shared)
    if (wanted < 0).any():
        raise InputError(f"A GWAS of {options.gwas:,} cannot hold so much of the cohort. Raise --gwas.")
    others = strangers(trait, wanted, random)
    people = pl.concat([shared.select(others.columns), others], how="vertical_relaxed")
    shares = STUDY_SHARES if options.messy else (1.0,)
    return people.with_columns(study=random.choice(len(shares), len(people), p=shares))


def run_gwas(genome: Genome, people: pl.DataFrame, variants: pl.DataFrame) -> pl.DataFrame:
    """Each variant's `beta`, `error`, `frequency`, `n` and `info`, adjusted for covariates and population.

    A disease has log odds ratios from the score test. With follow-up, its cases are those who ever had the event.
    """
    options = genome.options
    quantitative = options.outcome == "quantitative"
    people = people.with_columns(value=pl.col("trait") if quantitative else (pl.col("status") == 1).cast(pl.Float64))
    groups = people.sort("study", "population", maintain_order=True).partition_by("study", "population")
    strata = [_Stratum.of(group, covariate_names(options)) for group in groups]

    def chunk(number: int) -> pl.DataFrame:
        stretch = genome.stretch(number)
        random = stream(options, "gwas variants", number)
        size = stretch.n_variants
        present, info = np.ones((len(STUDY_SHARES), size), bool), np.ones(size)
        if options.messy:
            present = random.random(present.shape) > _ABSENT_FROM_A_STUDY
            info = np.where(random.random(size) < _POORLY_IMPUTED, 1 - 0.7 * random.beta(1, 4, size), 1)
        by_stratum = [stratum.sums(stretch) * present[stratum.study] for stratum in strata]
        n, copies, score, spread, squares = np.sum(by_stratum, axis=0)
        with np.errstate(divide="ignore", invalid="ignore"):
            variance = squares / n
            # A dosage of quality r² is r² · g plus noise, and has r² of the genotype's variance.
            score = info * score + random.normal(size=size) * np.sqrt(info * (1 - info) * spread * variance)
            spread = info * spread
            if quantitative:
                beta = score / spread
                error = np.sqrt((squares - beta * score) / (n - 2) / spread)
            else:
                beta, error = score / (spread * variance), 1 / np.sqrt(spread * variance)
            columns = {"beta": beta, "error": error, "frequency": copies / (2 * n), "n": n.astype(int), "info": info}
        return variants.slice(number * CHUNK, CHUNK).with_columns(**columns)

    results = pl.concat(parallel.imap(chunk, genome.chunks, "Simulating the GWAS"))
    if quantitative:
        return results
    cases = (pl.col("n") * people["value"].mean()).round().cast(pl.Int64)
    return results.with_columns(n_cases=cases, n_controls=pl.col("n") - cases)


def as_published(results: pl.DataFrame, genome: Genome) -> pl.DataFrame:
    """The results that could be estimated, with their `log_p`, and whether each is on the `wrong_allele`."""
    from scipy.special import log_ndtr

    options = genome.options
    results = results.filter(pl.col("error").is_finite(), pl.col("error") > 0, pl.col("beta").is_finite())
    z = (results["beta"] / results["error"]).abs().to_numpy()
    results = results.with_columns(log_p=-(np.log(2) + log_ndtr(-z)) / np.log(10), wrong_allele=False)
    if not options.messy:
        return results.drop("info")
    random = stream(options, "gwas errors")
    swapped, wrong, repeated = (pl.Series(random.random(len(results)) < p) for p in (0.5, WRONG_ALLELE, _REPEATED))
    results = results.with_columns(
        allele=pl.when(swapped).then("other").otherwise("allele"),
        other=pl.when(swapped).then("allele").otherwise("other"),
        frequency=pl.when(swapped).then(1 - pl.col("frequency")).otherwise("frequency"),
        beta=pl.when(swapped ^ wrong).then(-pl.col("beta")).otherwise("beta"),
        wrong_allele=wrong,
    )
    return results[np.repeat(np.arange(len(results)), 1 + repeated.to_numpy())]
