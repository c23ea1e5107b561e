"""`bayes` against a long, exact Gibbs sampler, on dense and long-range LD: `python benchmarks/exact_bayes.py [SEEDS]`.

The exact sampler has the same normals, works on people's residuals with no blocks, and samples its shares too.
"""

import sys

import numba
import numpy as np
import polars as pl

import genorisk
from genorisk.formats.genotypes.genotype_files import open_genotypes
from genorisk.ld.prior import VARIANCES
from genorisk.ledger import Ledger

from harness import THREADS, Workload, heading, row

N_TRAINING, BURN_IN, SWEEPS = 3000, 200, 600
TRAITS = {
    "sparse, dense LD": "--causal 30 --spacing 400",
    "medium, dense LD": "--causal 300 --spacing 400",
    "polygenic, long-range LD": "--causal 3000 --spacing 3000",
}


@numba.njit(fastmath=True)
def exact(columns: np.ndarray, outcome: np.ndarray, variances: np.ndarray) -> tuple[np.ndarray, float]:
    """Posterior means of the effects of `columns` of length 1, and of the heritability. `variances` begin with 0."""
    np.random.seed(1)
    residual, effects, means = outcome.copy(), np.zeros(len(columns)), np.zeros(len(columns))
    shares, noise, heritability = 0.01 / np.maximum(variances, 0.01), outcome.var(), 0.0
    for sweep in range(BURN_IN + SWEEPS):
        counts, shrinkage, base = np.zeros(len(variances)), variances / (1 + variances), shares / np.sqrt(1 + variances)
        for j in range(len(columns)):
            z = (columns[j] @ residual + effects[j]) / np.sqrt(noise)
            chances = base * np.exp(z * z / 2 * (shrinkage - shrinkage[-1]))
            chances /= chances.sum()
            k = min(np.searchsorted(np.cumsum(chances), np.random.random()), len(chances) - 1)
            drawn = np.sqrt(noise) * (shrinkage[k] * z + np.sqrt(shrinkage[k]) * np.random.normal())
            if drawn != effects[j]:
                residual -= np.float32(drawn - effects[j]) * columns[j]
            effects[j] = drawn
            counts[k] += 1
            if sweep >= BURN_IN:
                means[j] += np.sqrt(noise) * z * (chances @ shrinkage) / SWEEPS
        shares, noise = np.random.dirichlet(counts + 0.5), (residual @ residual) / np.random.chisquare(len(residual))
        if sweep >= BURN_IN:
            heritability += (outcome - residual).var() / outcome.var() / SWEEPS
    return means, heritability


def one_run(trait: str, seed: int) -> list[float]:
    """r² of the exact sampler and of bayes; then the true heritability, and their estimates."""
    simulation = f"--outcome quantitative --people 4500 --variants 8000 --heritability 0.3 --seed {seed}"
    workload = Workload(f"exact-{list(TRAITS).index(trait)}-{seed}", N_TRAINING, f"{simulation} {TRAITS[trait]}")
    truth = pl.read_csv(f"{workload.prefix}.truth.tsv", separator="\t")["genetic_value"].to_numpy()
    outcome = pl.read_csv(workload.pheno, separator="\t")["trait"].to_numpy()[:N_TRAINING]
    genotypes = open_genotypes([workload.prefix], Ledger())
    columns = genotypes.levels(np.arange(genotypes.n_variants), np.arange(len(truth))).astype(np.float32)
    columns -= columns[:, :N_TRAINING].mean(axis=1, keepdims=True)
    columns /= np.maximum(np.linalg.norm(columns[:, :N_TRAINING], axis=1, keepdims=True), 1)
    centred = (outcome - outcome.mean()).astype(np.float32)
    means, heritability = exact(columns[:, :N_TRAINING].copy(), centred, np.r_[0, VARIANCES])
    options = {"pheno": workload.pheno, "trait": "trait", "test_ids": workload.test_ids, "threads": THREADS}
    ours = genorisk.train(workload.prefix, method="bayes", pcs=0, relatives="ignore", **options)
    scores = (means @ columns)[N_TRAINING:], ours.predictions.filter(split="test")["score"].to_numpy()
    accuracy = [np.corrcoef(score, truth[N_TRAINING:])[0, 1] ** 2 for score in scores]
    true = truth[:N_TRAINING].var() / outcome.var()
    return [*accuracy, true, heritability, ours.model.provenance["bayes"]["observed_r2"][1]]


def main(seeds: int) -> None:
    heading("Trait", "r²: exact", "bayes", "h²: true", "exact", "bayes")
    for trait in TRAITS:
        figures = np.mean([one_run(trait, seed) for seed in range(1, seeds + 1)], axis=0)
        row(trait, *(f"{figure:.3f}" for figure in figures))


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 3)
