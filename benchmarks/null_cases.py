"""What the default reports for a null trait in flawed data: `python benchmarks/null_cases.py [SEEDS]`.

Each cohort has 2,400 people and 12,000 variants with long-range LD. "The flaw alone" is the adjusted baseline.
"""

import sys
from collections.abc import Callable

import numpy as np
import polars as pl

import genorisk
from genorisk.formats.genotypes.genotype_files import open_genotypes
from genorisk.genotypes import Dosages
from genorisk.ledger import Ledger

from harness import THREADS, WORK, heading, row

N_PEOPLE, N_VARIANTS, N_ON_X = 2400, 12_000, 600
Random = np.random.Generator


def drawn(seed: int, **options: object) -> tuple[np.ndarray, pl.DataFrame, pl.DataFrame]:
    """Copies (people, variants), the variants, and the truth with a status that no variant affects."""
    shape = {"people": N_PEOPLE, "variants": N_VARIANTS, "spacing": 10_000, "causal": 0, "prevalence": 0.5}
    simulated = genorisk.simulate(out=WORK / "null", seed=seed, force=True, **shape, **options)
    genotypes = open_genotypes([simulated.prefix], Ledger())
    truth = simulated.truth.with_columns(status=genotypes.people["status"].cast(int) - 1)
    return Dosages.of(genotypes.read(np.arange(N_VARIANTS))).copies().T.copy(), genotypes.variants, truth


def score_file(variants: pl.DataFrame, weights: np.ndarray) -> str:
    table = variants.select(rsID="id", effect_allele="allele", other_allele="other", effect_weight=weights)
    table.filter(pl.col("effect_weight") != 0).write_csv(WORK / "null_score.tsv", separator="\t")
    return str(WORK / "null_score.tsv")


def trained(copies: np.ndarray, variants: pl.DataFrame, status: np.ndarray, **options: object) -> dict:
    genotypes = genorisk.from_arrays(copies, variants=variants, status=status)
    return genorisk.train(genotypes, test_fraction=0.4, folds=5, threads=THREADS, **options).metrics


def uneven_call_rate(seed: int, random: Random) -> dict:
    copies, variants, truth = drawn(seed)
    status = truth["status"].to_numpy()
    copies[random.random(copies.shape) < np.where(status, 0.002, 0.004)[:, None]] = np.nan
    genotypes = genorisk.from_arrays(copies, variants=variants, status=status)
    return genorisk.validate(score_file(variants, random.exponential(size=N_VARIANTS)), genotypes).metrics


def wrong_calls(rate: float, towards_one_allele: bool = False) -> Callable[[int, Random], dict]:
    def run(seed: int, random: Random) -> dict:
        copies, variants, truth = drawn(seed)
        status = truth["status"].to_numpy()
        moved = np.where(copies == 1, 2 * random.integers(0, 2, copies.shape), 1)
        wrong = (random.random(copies.shape) < rate) & (status == 1)[:, None]
        return trained(
            np.where(wrong, np.minimum(copies + 1, 2) if towards_one_allele else moved, copies), variants, status
        )

    return run


def score_that_follows_ancestry(seed: int, random: Random) -> dict:
    copies, variants, truth = drawn(seed, populations=2, fst=0.1, confounding=0.3)
    weights = random.normal(size=N_VARIANTS) * (random.random(N_VARIANTS) < 0.2)
    return trained(copies, variants, truth["status"].to_numpy(), scores=score_file(variants, weights))


def males_coded_0_1(seed: int, random: Random) -> dict:
    copies, variants, _ = drawn(seed)
    male, on_x = random.random(N_PEOPLE) < 0.5, np.arange(N_VARIANTS) >= N_VARIANTS - N_ON_X
    copies[np.ix_(male, on_x)] = random.binomial(1, copies[np.ix_(male, on_x)] / 2)
    variants = variants.with_columns(
        chrom=pl.when(pl.Series(on_x)).then(pl.lit("X")).otherwise("chrom"),
        pos=np.where(on_x, 10_000 * np.arange(N_VARIANTS), variants["pos"]),
    )
    return trained(copies, variants, 1 * (random.random(N_PEOPLE) < np.where(male, 0.75, 0.25)))


CASES = {
    "A score of risk alleles; 0.2% of cases' calls missing, and 0.4% of controls'": uneven_call_rate,
    "1% of cases' calls off by one allele": wrong_calls(0.01),
    "0.5% of them": wrong_calls(0.005),
    "0.5%, all towards the counted allele": wrong_calls(0.005, towards_one_allele=True),
    "`--scores` with no effect; cases differ in ancestry": score_that_follows_ancestry,
    "Males 0/1 on X, sex not stated; the trait follows sex": males_coded_0_1,
}


def main(seeds: int) -> None:
    WORK.mkdir(parents=True, exist_ok=True)
    heading("Flaw", "The flaw alone", "Test AUC: mean (range)", "Gain", "Runs whose gain excludes 0")
    for name, case in CASES.items():
        runs = [case(seed, np.random.default_rng(seed)) for seed in range(1, seeds + 1)]
        flaw, test, gain = ([run[part]["auc"] for run in runs] for part in ("adjusted_baseline", "test", "gain"))
        claims = sum(run["gain"]["auc_ci"][0] > 0 for run in runs)
        spread = f"{np.mean(test):.3f} ({min(test):.3f} to {max(test):.3f})"
        row(name, f"{np.mean(flaw):.3f}", spread, f"{np.mean(gain):+.3f}", f"{claims} of {seeds}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 5)
