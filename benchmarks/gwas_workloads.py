"""GWAS results on LD that genorisk's simulator did not make: coalescent genomes, and mosaics of real ones.

A population is simulated once. A larger genome repeats it on further chromosomes, each with effects and noise of its
own, so that accuracy can be summed over chromosomes and no large matrix is ever needed.
"""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from genorisk.genotypes import DOSE, SQUARE, HardCalls, PersonWeights

from harness import WORK

N_GWAS, N_PANEL, N_TEST, N_COHORTS = 20_000, 5_000, 3_000, 5
N_PEOPLE = N_GWAS + N_PANEL + N_TEST
_TYPED = 0.8  # Causal variants are drawn from all, typed or not.
# N·h²/M, which sets the difficulty: that of 40,000 people, a heritability of 0.5 and 160,000 variants.
SIGNAL, _MOST_HERITABLE = 0.125, 0.5
TRAITS = {"sparse": 0.001, "medium": 0.0125, "polygenic": 0.3, "null": 0.0}  # The share of variants that is causal.


def _coalescent(
    spacing: int, segments: int, length: int = 6_000_000, apart: int = 0
) -> tuple[pl.DataFrame, np.ndarray]:
    """A bottleneck and recent growth. Every other segment recombines in hotspots, and the rest evenly.

    The panel's people left the others `apart` generations ago.
    """
    import msprime

    random, tables, packed = np.random.default_rng(1), [], []
    history = msprime.Demography()
    history.add_population(name="studied", initial_size=30_000, initially_active=True)
    samples = [msprime.SampleSet(N_PEOPLE, "studied")]
    if apart:
        history.add_population(name="panel", initial_size=30_000)
        history.add_population_split(apart, derived=["panel"], ancestral="studied")
        groups = ((N_GWAS, "studied"), (N_PANEL, "panel"), (N_TEST, "studied"))
        samples = [msprime.SampleSet(size, name) for size, name in groups]
    history.add_population_parameters_change(300, initial_size=3_000)
    history.add_population_parameters_change(2_000, initial_size=10_000)
    history.sort_events()
    for segment in range(segments):
        edges = np.arange(0, length + 1, 10_000)
        rates = random.gamma(0.15 if segment % 2 else 50, size=len(edges) - 1)
        rate_map = msprime.RateMap(position=edges, rate=1.2e-8 * rates / rates.mean())
        trees = msprime.sim_ancestry(
            samples, demography=history, recombination_rate=rate_map, random_seed=segment + 1
        ).simplify()
        trees = msprime.sim_mutations(trees, 1.4e-8 * max(1, 1000 / spacing), model="binary", random_seed=segment + 1)
        common = [
            site.id
            for tree in trees.trees()
            for site in tree.sites()
            if len(site.mutations) == 1 and 0.02 < tree.num_samples(site.mutations[0].node) / N_PEOPLE / 2 < 0.98
        ]
        chosen = random.permutation(common)[: int(length / spacing / _TYPED)]
        trees = trees.delete_sites(np.setdiff1d(np.arange(trees.num_sites), chosen))
        calls = np.array([(v.genotypes[::2] + v.genotypes[1::2]).astype(np.uint8) for v in trees.variants(copy=False)])
        packed.append(HardCalls.from_calls(calls).packed)
        position = trees.sites_position
        centimorgans = 100 * rate_map.get_cumulative_mass(position) + segment * (1.2e-6 * length + 5)
        tables.append(pl.DataFrame({"pos": position.astype(int) + segment * length + 1, "cm": centimorgans}))
    return pl.concat(tables), np.vstack(packed)


def _mosaic() -> tuple[pl.DataFrame, np.ndarray]:
    """Everyone copies the real genotypes of $GENORISK_MOSAIC, a PLINK prefix, changing donor about once in 2 cM."""
    prefix, random = os.environ["GENORISK_MOSAIC"], np.random.default_rng(1)
    table = pl.read_csv(f"{prefix}.bim", separator="\t", has_header=False).select(pos=pl.nth(3), cm=pl.nth(2))
    n_donors = len(Path(f"{prefix}.fam").read_text().splitlines())
    real = HardCalls(np.fromfile(f"{prefix}.bed", np.uint8, offset=3).reshape(len(table), -1), n_donors)
    donor, packed = random.integers(n_donors, size=N_PEOPLE), []
    distances = np.diff(table["cm"].to_numpy(), prepend=0).clip(0)
    for calls, distance in zip(real.levels(np.arange(n_donors)) // 127, distances, strict=True):
        switching = random.integers(N_PEOPLE, size=random.poisson(N_PEOPLE * distance / 2))
        donor[switching] = random.integers(n_donors, size=len(switching))
        packed.append(HardCalls.from_calls(calls[donor][None]).packed)
    return table, np.vstack(packed)


POPULATIONS = {
    "coalescent": lambda: _coalescent(2_400, 8),
    "dense": lambda: _coalescent(400, 2),
    # Independent segments within LDpred2's window, where it does not diverge and is at its best.
    "segments": lambda: _coalescent(2_400, 16, length=2_000_000),
    "mosaic": _mosaic,
    "distant": lambda: _coalescent(2_400, 4, apart=900),
}


@dataclass(frozen=True)
class Genome:
    """The first N_GWAS people are studied, the next may be the panel, and the last are tested."""

    population: str
    n_chromosomes: int = 1

    @cached_property
    def _stored(self) -> tuple[pl.DataFrame, HardCalls]:
        table, packed = WORK / f"{self.population}.parquet", WORK / f"{self.population}.npy"
        if not packed.exists():
            WORK.mkdir(parents=True, exist_ok=True)
            variants, calls = POPULATIONS[self.population]()
            variants.write_parquet(table)
            np.save(packed, calls)
        return pl.read_parquet(table), HardCalls(np.load(packed), N_PEOPLE)

    @property
    def calls(self) -> HardCalls:
        return self._stored[1]

    @cached_property
    def typed(self) -> np.ndarray:
        return np.flatnonzero(np.random.default_rng(2).random(len(self.calls)) < _TYPED)

    @cached_property
    def variants(self) -> pl.DataFrame:
        """Past 22 copies, chromosomes grow longer."""
        one, copies = self._stored[0][self.typed], []
        for number in range(self.n_chromosomes):
            chromosome, place = divmod(number, -(-self.n_chromosomes // 22))
            shifted = pl.col("pos", "cm") + place * pl.col("pos", "cm").max()
            copies.append(one.with_columns(shifted, chrom=chromosome + 1))
        return pl.concat(copies).with_columns(id=pl.format("rs{}", pl.int_range(1, pl.len() + 1)))

    @property
    def name(self) -> str:
        return f"{self.population}{self.n_chromosomes}"

    def panel(self, size: int) -> Path:
        prefix = WORK / f"{self.name}-panel{size}"
        if not Path(f"{prefix}.fam").exists():
            typed, random = self.calls.take_variants(self.typed), np.random.default_rng(3)
            with Path(f"{prefix}.bed").open("wb") as bed:
                bed.write(b"\x6c\x1b\x01")
                for _ in range(self.n_chromosomes):
                    bed.write(typed.take_people(N_GWAS + random.permutation(N_PANEL)[:size]).packed.tobytes())
            bim = self.variants.select("chrom", "id", "cm", "pos", allele=pl.lit("A"), other=pl.lit("G"))
            bim.write_csv(f"{prefix}.bim", separator="\t", include_header=False)
            Path(f"{prefix}.fam").write_text("".join(f"p{i} p{i} 0 0 0 -9\n" for i in range(size)))
        return prefix

    def values(self, weights: np.ndarray) -> np.ndarray:
        """(people, chromosomes), centred, from weights (variants of one chromosome, chromosomes)."""
        totals = self.calls.sum_over_variants((weights[:, None] * np.array(DOSE)[:, None]).astype(np.float32))
        return totals - totals.mean(axis=0)

    def study(self, trait: str, seed: int, messy: bool = False, signal: float = SIGNAL) -> "Study":
        """A messy GWAS is a meta-analysis whose cohorts each lack some variants, with 1 effect in 500 flipped."""
        random, shape = np.random.default_rng([seed, list(TRAITS).index(trait)]), (len(self.calls), self.n_chromosomes)
        frequency = self.calls.sum_over_people(PersonWeights.of((DOSE, np.ones((N_PEOPLE, 1))))) / N_PEOPLE / 2
        spread = np.maximum(2 * frequency * (1 - frequency), 1e-3) ** -0.25
        values = self.values(random.normal(size=shape) * (random.random(shape) < TRAITS[trait]) * spread)
        share = signal * len(self.typed) / N_GWAS * (trait != "null")
        values *= np.sqrt(share / max(values.var(axis=0).mean(), 1e-9))
        outcome = values + random.normal(size=values.shape) * np.sqrt(np.maximum(1 - values.var(axis=0), 0.2))
        typed, ones = self.calls.take_variants(self.typed), np.ones((N_PEOPLE, 1))
        n, dose, square, product = np.zeros((4, len(typed), self.n_chromosomes))
        for cohort in range(N_COHORTS):
            members = (np.arange(N_PEOPLE) // (N_GWAS // N_COHORTS) == cohort)[:, None]
            centred = members * (outcome - outcome[members[:, 0]].mean(axis=0))
            sums = typed.sum_over_people(
                PersonWeights.of((DOSE, members * ones), (SQUARE, members * ones), (DOSE, centred))
            )
            present = random.random(n.shape) < (0.7 if messy and cohort else 1)
            n += present * members.sum()
            dose, square, product = (
                t + present * s for t, s in zip((dose, square, product), np.split(sums, [1, 2], 1), strict=True)
            )
        information = np.maximum(square - dose**2 / n, 1e-3)
        beta = product / information
        error = np.sqrt((outcome.var(axis=0) - beta**2 * information / n) / information)
        beta *= np.where(messy & (random.random(n.shape) < 1 / 500), -1, 1)
        # The same z-scores, from more people and a trait with more noise, keep a large genome's heritability possible.
        more = max(1, share * self.n_chromosomes / _MOST_HERITABLE)
        columns = {
            "beta": beta / np.sqrt(more),
            "standard_error": error / np.sqrt(more),
            "effect_allele_frequency": dose / n / 2,
            "n": (n * more).astype(int),
        }
        path = WORK / f"{self.name}-{trait}-{seed}-{signal:g}-{'messy' if messy else 'clean'}.tsv"
        if not path.exists():
            self._write(path, {name: column.T.ravel() for name, column in columns.items()})
        return Study(self, path, values[-N_TEST:], share * self.n_chromosomes / more)

    def _write(self, path: Path, columns: dict[str, np.ndarray]) -> None:
        from scipy.special import ndtr

        p_value = np.maximum(2 * ndtr(-np.abs(columns["beta"] / columns["standard_error"])), 1e-300)
        table = self.variants.select(
            chromosome="chrom", base_pair_location="pos", effect_allele=pl.lit("A"), other_allele=pl.lit("G"), rsid="id"
        )
        table = table.with_columns(**columns, p_value=p_value).with_columns(
            pl.col("beta", "standard_error", "effect_allele_frequency").cast(pl.Float32)
        )
        table.write_csv(path, separator="\t")


@dataclass(frozen=True)
class Study:
    """`truth` holds the test people's genetic values (people, chromosomes)."""

    genome: Genome
    path: Path
    truth: np.ndarray
    heritability: float

    def accuracy(self, weights: pl.DataFrame) -> float:
        """r² with the true genetic value, of `weights`: ID, allele and weight."""
        genome, (ids, alleles, values) = self.genome, weights.get_columns()
        listed = np.zeros(len(genome.variants))
        listed[ids.str.slice(2).cast(int).to_numpy() - 1] = np.where(alleles == "A", values, -values)
        spread = np.zeros((len(genome.calls), genome.n_chromosomes))
        spread[genome.typed] = listed.reshape(genome.n_chromosomes, -1).T
        scores = genome.values(spread)[-N_TEST:]
        if not (np.isfinite(scores).all() and scores.any() and self.truth.any()):
            return 0.0
        return float((scores * self.truth).sum() ** 2 / (scores**2).sum() / (self.truth**2).sum())
