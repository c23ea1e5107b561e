"""Training by pre-selection, scoring, the scan and kinship, each doing the same work as its peer."""

import json
import sys
from dataclasses import replace

import numpy as np
import polars as pl

from harness import (
    COHORT,
    COVARIATES,
    CROHN,
    DIABETES,
    PEERS,
    THREADS,
    WORK,
    Timing,
    Workload,
    compare,
    genorisk,
    measure,
    with_variants,
)

SAME_WORK = ["--pcs", 0, "--relatives", "ignore", "--no-report"]
SIZES = "1,2,5,10,25,50,100,250,500,1000,2000"
_KINSHIP_STAGE = """
import sys, time
from pathlib import Path
from genorisk.runtime import parallel
from genorisk.cohort.kinship import find_relatives
from genorisk.options.cohort import QcOptions
from genorisk.inputs.cohort import load_cohort
cohort = load_cohort([Path(sys.argv[1])], QcOptions())
with parallel.running(int(sys.argv[2])):
    start = time.perf_counter()
    find_relatives(cohort, cohort.included, QcOptions())
    print(time.perf_counter() - start)
"""


def recipe(workload: Workload, folds: int, sizes: str, *covariates: str) -> Timing:
    return measure(
        "Rscript", PEERS / "recipe.R", workload.prefix, workload.pheno, workload.n_training, folds, sizes, *covariates
    )


def plink2(prefix: object, *words: object, repeats: int = 1) -> Timing:
    return measure("plink2", "--bfile", prefix, "--threads", THREADS, *words, "--out", "plink", repeats=repeats)


def _train(workload: Workload, folds: int, sizes: str, *covariates: str) -> None:
    adjusted = ["--covar", workload.pheno, "--covariates", *covariates] if covariates else []
    words = ["--test-ids", workload.test_ids, "--method", "lasso", "--top", sizes, "--folds", folds, "--maf", 0.05]
    ours = genorisk("train", workload.prefix, *words, *adjusted, *SAME_WORK, "--out", "train")
    theirs = recipe(workload, folds, sizes, *covariates)
    area = json.loads((WORK / "train/metrics.json").read_text())["test"]["auc"]
    compare(
        f"`train`, {workload.name}",
        "`recipe.R`",
        theirs,
        ours,
        f"Test AUC {theirs.output.split()[-1]}; ours {area:.4f}",
    )


def bench_crohn() -> None:
    _train(CROHN, 10, SIZES)


def bench_diabetes() -> None:
    _train(DIABETES, 5, "100", COVARIATES)


def bench_predict() -> None:
    from genorisk.formats.genotypes.plink import read_bim

    genorisk("train", COHORT.prefix, "--method", "lasso", "--top", 10, *SAME_WORK, "--out", "small", repeats=0)
    plink2(COHORT.prefix, "--freq")
    frequency = pl.read_csv(WORK / "plink.afreq", separator="\t")["ALT_FREQS"]
    variants = read_bim(WORK / "cohort.bim")
    variants = variants.with_columns(
        weight=np.random.default_rng(1).normal(0, 0.003, len(variants)), frequency=frequency
    )
    with_variants("small", variants, "dense.genorisk")
    variants.select("id", "allele", "weight").write_csv(WORK / "dense.tsv", separator="\t")
    ours = genorisk("predict", "dense.genorisk", COHORT.prefix, "--out", "scores.tsv")
    theirs = plink2(COHORT.prefix, "--score", "dense.tsv", "header", "cols=+scoresums", repeats=3)
    gap = pl.read_csv(WORK / "scores.tsv", separator="\t", null_values="NA")["score"]
    gap -= pl.read_csv(WORK / "plink.sscore", separator="\t")["SCORE1_SUM"]
    remark = f"Scores within {np.ptp(gap.to_numpy()):.0e}, up to a constant"
    compare("`predict`, 100,000 weights, cohort", "`plink2 --score`", theirs, ours, remark)


def bench_scan() -> None:
    ours = genorisk(
        "scan", DIABETES.prefix, "--covar", DIABETES.pheno, "--covariates", COVARIATES, *SAME_WORK, "--out", "scan"
    )
    adjusted = ["--covar", DIABETES.pheno, "--covar-name", COVARIATES, "--covar-variance-standardize"]
    theirs = plink2(DIABETES.prefix, *adjusted, "--maf", 0.01, "--glm", "hide-covar", "cols=+beta")
    both = pl.read_csv(WORK / "scan/scan.tsv", separator="\t", null_values="#NA").join(
        pl.read_csv(WORK / "plink.PHENO1.glm.logistic.hybrid", separator="\t", null_values="NA"),
        left_on="id",
        right_on="ID",
    )
    sign = 2 * (both["A1"] == both["effect_allele"]).cast(int) - 1
    worst = ((sign * both["beta"] - both["BETA"]) / both["SE"]).abs().max()
    compare("`scan`, diabetes", "`plink2 --glm`", theirs, ours, f"Every estimate within {worst:.4f} SE")


def bench_kinship() -> None:
    simulation = "--cases 1748 --controls 2938 --variants 50000 --missing 0.005 --relatives 0.05 --duplicates 0.005"
    prefix = Workload("relatives", 0, simulation).prefix
    whole = genorisk("qc", prefix, "--pcs", 0, "--no-report", "--out", "qc")
    stage = sorted(
        (measure(sys.executable, "-c", _KINSHIP_STAGE, prefix, THREADS) for _ in range(3)),
        key=lambda t: float(t.output),
    )[1]
    theirs = plink2(prefix, "--king-cutoff", 0.0884, repeats=3)
    plink2(prefix, "--make-king-table", "--king-table-filter", 0.0884)
    wanted, found = (
        {frozenset(pair) for pair in pl.read_csv(WORK / name, separator="\t").select("IID1", "IID2").rows()}
        for name in ("plink.kin0", "qc/kinship.tsv")
    )
    remark = f"Finds {len(wanted & found)} of PLINK's {len(wanted)} pairs, and {len(found - wanted)} more"
    compare(
        "Kinship stage, 50,000 variants",
        "`plink2 --king-cutoff`",
        theirs,
        replace(stage, seconds=float(stage.output)),
        remark,
    )
    compare("Whole `qc --pcs 0`, the same", "`plink2 --king-cutoff`", theirs, whole)
