"""Quantitative traits and time to event, against bigstatsr, adelie and genorisk's own binary run.

Set ADELIE_PYTHON to the Python of an environment that has adelie and bed-reader.
"""

import json
import os

import polars as pl

import genorisk as library

from bench_core import SAME_WORK
from harness import PEERS, THREADS, WORK, Timing, Workload, compare, genorisk, measure

_SHAPE = "--people 4686 --causal 300 --heritability 0.5 --missing 0.005"
MEASURED = Workload("measured", 2808, f"--outcome quantitative --variants 400000 {_SHAPE}")
FOLLOWED = Workload("followed", 3748, f"--outcome survival --variants 100000 {_SHAPE}")
_TIME_TO_EVENT = {"trait": "status", "time": "time", "entry": "entry", "competing": 2}
_GENOME_WIDE = ["--method", "lasso", "--top", "all", *SAME_WORK]


def bigstatsr_linear(workload: Workload) -> Timing:
    arguments = [workload.prefix, workload.pheno, "trait", workload.n_training, "bigstatsr.csv"]
    return measure("Rscript", PEERS / "genome_wide_linear.R", *arguments)


def _train(workload: Workload, options: dict[str, object], *words: object) -> tuple[Timing, dict]:
    named = [word for name, value in options.items() for word in (f"--{name}", value)]
    timing = genorisk(
        "train", workload.prefix, *named, "--test-ids", workload.test_ids, *words, "--out", "o", repeats=1
    )
    return timing, json.loads((WORK / "o/metrics.json").read_text())


def bench_linear_lasso() -> None:
    theirs = bigstatsr_linear(MEASURED)
    for job, words in {"`train --top all`": _GENOME_WIDE, "Default `train`": []}.items():
        ours, metrics = _train(MEASURED, {"pheno": MEASURED.pheno, "trait": "trait"}, *words)
        remark = f"Test R² {theirs.output.split()[-1]}; ours {metrics['test']['r2']:.4f}"
        compare(f"{job}, quantitative", "`genome_wide_linear.R`", theirs, ours, remark)


def bench_cox_lasso() -> None:
    options = {"pheno": FOLLOWED.pheno, **_TIME_TO_EVENT}
    ours, metrics = _train(FOLLOWED, options, *_GENOME_WIDE)
    same = {"test_ids": FOLLOWED.test_ids, "method": "lasso", "top": "all", "pcs": 0, "relatives": "ignore"}
    fit = library.train(FOLLOWED.prefix, threads=THREADS, **options, **same).study.fit
    lowest = min(row["lambda"] for row in fit.tuning.curve if row["lambda"])
    lowest_z = lowest * len(fit.sets.people) / fit.sets.outcome.fewest**0.5
    theirs = measure(
        os.environ["ADELIE_PYTHON"], PEERS / "cox_adelie.py", FOLLOWED.prefix, "o/predictions.tsv", lowest_z
    )
    compare("`train --top all`, Cox", "adelie", theirs, ours, f"Test C {metrics['test']['c_index']:.4f}")


def bench_cox_default() -> None:
    """The same people and events, with and without their times."""
    table = pl.read_csv(FOLLOWED.pheno, separator="\t").filter(pl.col("time") > pl.col("entry"))
    table.with_columns(ill=pl.col("status") == 1).write_csv(WORK / "followed.csv")
    binary, _ = _train(FOLLOWED, {"pheno": "followed.csv", "trait": "ill"})
    cox, _ = _train(FOLLOWED, {"pheno": "followed.csv", **_TIME_TO_EVENT})
    compare("Default `train`, Cox", "The same, binary", binary, cox)
