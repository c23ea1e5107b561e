"""Accuracy of each method and of bigstatsr on simulated traits: `python benchmarks/accuracy.py [SEEDS] [TRAIT ...]`.

8,000 people train and 6,000 test, on 40,000 variants. Every genorisk method runs with default
settings, on the same folds, through `compare`.
"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import polars as pl

import genorisk
from genorisk.outcomes.binary.discrimination import auc

from bench_genome_wide import bigstatsr
from harness import COVARIATES, THREADS, WORK, Workload, heading, row

N_TRAINING = 8000
_CASE_CONTROL = "--cases 4200 --controls 9800"
TRAITS = {
    "sparse": f"{_CASE_CONTROL} --causal 30",
    "medium": f"{_CASE_CONTROL} --causal 400",
    "polygenic": f"{_CASE_CONTROL} --causal 8000",
    "dominant-locus": "--people 14000 --prevalence 0.3 --causal 400",
    "covariates": f"{_CASE_CONTROL} --causal 400 --covariates 4",
    "few-cases": "--people 14000 --prevalence 0.05 --causal 100",
}
METHODS = ["auto", "lasso", "enet", "bayes", "clump-threshold", "filtered-glm", "stepwise-bic"]


def add_dominant_locus(workload: Workload, seed: int) -> None:
    """Rewrite 1,000 neighbouring variants as tags of 12 long haplotypes, which give a quarter of liability."""
    from genorisk.genotypes import HardCalls

    random, truth = np.random.default_rng(seed), pl.read_csv(f"{workload.prefix}.truth.tsv", separator="\t")
    carried = random.choice(12, (2, len(truth)), p=random.dirichlet(np.full(12, 3)))
    alleles = random.random((1000, 12)) < random.uniform(0.1, 0.6, (1000, 1))
    calls = (alleles[:, carried] ^ (random.random((1000, 2, len(truth))) < 0.03)).sum(axis=1).astype(np.uint8)
    causal = pl.read_csv(f"{workload.prefix}.causal.tsv", separator="\t")["id"].str.slice(3).cast(int)
    packed = HardCalls.from_calls(calls).packed
    bed = np.memmap(f"{workload.prefix}.bed", np.uint8, "r+", offset=3).reshape(-1, packed.shape[1])
    rows = np.setdiff1d(np.arange(10_000, 12_000), causal.to_numpy() - 1)[:1000]
    bed[rows] = packed
    bed.flush()
    locus = random.normal(size=12)[carried].sum(axis=0)
    value = 0.5 * (locus - locus.mean()) / locus.std() + np.sqrt(0.5) * truth["genetic_value"].to_numpy()
    status = 1 + (value + random.normal(0, np.sqrt(1 - value.var()), len(value)) > 0.52)
    truth.with_columns(genetic_value=value).write_csv(f"{workload.prefix}.truth.tsv", separator="\t")
    truth.select("FID", "IID", status=status).write_csv(workload.pheno, separator="\t")


def one_run(trait: str, seed: int) -> dict[str, tuple[float, float, float | None]]:
    """Each method's test AUC, squared correlation with the true genetic value, and calibration slope."""
    workload = Workload(f"accuracy-{trait}-{seed}", N_TRAINING, f"--variants 40000 --seed {seed} {TRAITS[trait]}")
    if trait == "dominant-locus":
        add_dominant_locus(workload, seed)
    covariates = [COVARIATES] * (trait == "covariates")
    truth = pl.read_csv(f"{workload.prefix}.truth.tsv", separator="\t")["genetic_value"].to_numpy()[N_TRAINING:]
    options = {
        "pheno": workload.pheno,
        "trait": "status",
        "covariates": ",".join(covariates),
        "test_ids": workload.test_ids,
    }
    comparison = genorisk.compare(workload.prefix, method=METHODS, threads=THREADS, **options)
    wide = genorisk.train(workload.prefix, method="lasso", top="all", threads=THREADS, **options)
    tested = dict(zip(comparison.table["name"][1:], comparison.comparison.tested[1:], strict=True))
    slopes = dict(comparison.table.select("name", "test_calibration_slope").rows())
    results = {
        name: (auc(part.status, part.linear[0]), _r2(part.score, truth), slopes.get(name))
        for name, part in (tested | {"lasso --top all": wide.study.tested}).items()
    }
    bigstatsr(workload, *covariates)
    theirs = pl.read_csv(WORK / "bigstatsr.csv")
    results["bigstatsr"] = (
        auc(tested["auto"].status, theirs["probability"].to_numpy()),
        _r2(theirs["score"].to_numpy(), truth),
        None,
    )
    for path in Path(WORK).glob(f"{workload.name}.*"):
        path.unlink()
    return results


def _r2(score: np.ndarray, truth: np.ndarray) -> float:
    return float(np.corrcoef(score, truth)[0, 1] ** 2) if score.std() else 0.0


def main(seeds: int, traits: list[str]) -> None:
    heading("Trait", "AUC: auto", "bigstatsr", "best other of ours", "r²: auto", "bigstatsr", "auto's slope")
    for trait in traits:
        runs = defaultdict(list)
        for seed in range(1, seeds + 1):
            for name, figures in one_run(trait, seed).items():
                runs[name].append(figures)
        means = {name: np.array(figures, float).mean(axis=0) for name, figures in runs.items()}
        ours, theirs = means.pop("auto"), means.pop("bigstatsr")
        best = max(means, key=lambda name: means[name][0])
        cells = [
            f"{ours[0]:.4f}",
            f"{theirs[0]:.4f}",
            f"{means[best][0]:.4f} ({best})",
            f"{ours[1]:.3f}",
            f"{theirs[1]:.3f}",
            f"{ours[2]:.2f}",
        ]
        row(trait, *cells)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 3, sys.argv[2:] or list(TRAITS))
