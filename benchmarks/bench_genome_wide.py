"""The genome-wide lasso, and the whole default run, against bigstatsr's lasso."""

import json

from bench_core import SAME_WORK
from harness import COHORT, CROHN, PEERS, WORK, Timing, Workload, compare, genorisk, measure


def bigstatsr(workload: Workload, *covariates: str) -> Timing:
    arguments = [workload.prefix, workload.pheno, workload.n_training, "bigstatsr.csv", *covariates]
    return measure("Rscript", PEERS / "genome_wide.R", *arguments)


def _against_bigstatsr(workload: Workload) -> None:
    theirs = bigstatsr(workload)
    for job, words in {
        "`train --top all`": ["--method", "lasso", "--top", "all", *SAME_WORK],
        "Default `train`": [],
    }.items():
        ours = genorisk("train", workload.prefix, "--test-ids", workload.test_ids, *words, "--out", "wide", repeats=1)
        area = json.loads((WORK / "wide/metrics.json").read_text())["test"]["auc"]
        compare(
            f"{job}, {workload.name}",
            "`genome_wide.R`",
            theirs,
            ours,
            f"Test AUC {theirs.output.split()[-1]}; ours {area:.4f}",
        )


def bench_wide_crohn() -> None:
    _against_bigstatsr(CROHN)


def bench_wide_cohort() -> None:
    _against_bigstatsr(COHORT)
