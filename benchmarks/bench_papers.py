"""Each paper's whole study against the lasso alone, and stepwise selection against R's."""

import time
from dataclasses import replace

import numpy as np
import polars as pl

from bench_core import SIZES, recipe
from harness import COVARIATES, CROHN, DIABETES, PEERS, WORK, Timing, compare, genorisk, measure


def bench_kooperberg() -> None:
    words = ["--preset", "kooperberg", "--test-ids", CROHN.test_ids, "--out", "kooperberg"]
    ours = genorisk("compare", CROHN.prefix, *words, repeats=1)
    compare("`compare --preset kooperberg`, crohn", "`recipe.R`, the lasso alone", recipe(CROHN, 10, SIZES), ours)


def bench_choi() -> None:
    """With a made-up catalogue of 65 causal variants, 25 of them from Asian studies, as in the paper."""
    causal = pl.read_csv(f"{DIABETES.prefix}.causal.tsv", separator="\t").sample(65, seed=1)
    sample = pl.Series(["Korean ancestry cases"] * 25 + ["European ancestry cases"] * 40)
    catalog = pl.DataFrame({"DISEASE/TRAIT": "Diabetes", "INITIAL SAMPLE SIZE": sample, "SNPS": causal["id"]})
    catalog.write_csv(WORK / "catalog.tsv", separator="\t")
    words = ["--preset", "choi", "--test-ids", DIABETES.test_ids, "--covar", DIABETES.pheno, "--covariates", COVARIATES]
    words += ["--catalog", "catalog.tsv", "--catalog-trait", "diabetes", "--catalog-ancestry", "Asian", "--out", "choi"]
    ours = genorisk("compare", DIABETES.prefix, *words, repeats=1)
    compare(
        "`compare --preset choi`, diabetes", "`recipe.R`, the lasso alone", recipe(DIABETES, 5, "100", COVARIATES), ours
    )


def bench_stepwise() -> None:
    """One selection among the same 100 variants, on one core, without start-up or reading on either side."""
    from genorisk.fitting.methods.stepwise import fit_stepwise
    from genorisk.fitting.training_sets import prepare_sets
    from genorisk.inputs.cohort import load_cohort
    from genorisk.options.training import TrainOptions
    from genorisk.runtime import parallel

    options = TrainOptions.of({"maf": 0.05, "pcs": 0})
    with parallel.running(1):
        sets = prepare_sets(load_cohort([CROHN.prefix], options), np.arange(CROHN.n_training), 100, options)
        columns, start = sets.columns[-1], time.perf_counter()
        chosen = fit_stepwise(sets, columns, sets.nulls[-1]).rows
        seconds = time.perf_counter() - start
    table = pl.DataFrame(columns.dense().T, schema=[f"v{row}" for row in columns.rows])
    table.with_columns(case=sets.outcome.status).write_csv(WORK / "step.csv")
    theirs = measure("Rscript", PEERS / "step.R", "step.csv")
    their_seconds, *their_choice = theirs.output.split()
    shared = len(set(their_choice) & {f"v{row}" for row in chosen})
    remark = f"R takes {len(their_choice)}, we {len(chosen)}; {shared} are the same"
    compare(
        "Stepwise over 100 SNPs, crohn",
        "R's `step`",
        replace(theirs, seconds=float(their_seconds), gigabytes=0),
        Timing(seconds, 0, ""),
        remark,
    )
