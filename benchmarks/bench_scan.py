"""`scan` where few are cases and variants are rare, and for the other outcomes. `scan_level.py` checks its p-values."""

import numpy as np
import polars as pl

from bench_core import SAME_WORK, plink2
from harness import COVARIATES, DIABETES, WORK, Timing, Workload, compare, genorisk, measure

FEW_CASES = Workload("few_cases", 0, "--cases 60 --controls 3000 --variants 400000 --covariates 4 --missing 0.005")
_COX_SAMPLE = 500
_COX = """
library(survival); library(bigsnpr)
given <- commandArgs(TRUE)
data <- read.delim(given[2]); calls <- bed(paste0(given[1], ".bed"))[, seq_len(as.integer(given[3]))]
model <- Surv(entry, time, event) ~ age + sex + bmi + area + g
fit <- function(g) summary(coxph(model, cbind(data, g)))$coefficients["g", c("coef", "se(coef)")]
cat(system.time(fits <- apply(calls, 2, fit))[["elapsed"]], fits)
"""


def _adjusted(workload: Workload) -> tuple[list[object], list[object]]:
    """The options that name the covariates: genorisk's, and PLINK's."""
    ours = ["--covar", workload.pheno, "--covariates", COVARIATES, *SAME_WORK, "--out", "scan"]
    theirs = ["--covar", workload.pheno, "--covar-name", COVARIATES, "--covar-variance-standardize", "--maf", 0.01]
    return ours, [*theirs, "--glm", "hide-covar", "cols=+beta"]


def _results() -> pl.DataFrame:
    return pl.read_csv(WORK / "scan/scan.tsv", separator="\t", null_values="#NA")


def _agreement(plink_file: str) -> str:
    theirs = pl.read_csv(WORK / plink_file, separator="\t", null_values="NA")
    both = _results().join(theirs, left_on="id", right_on="ID")
    sign = 2 * (both["A1"] == both["effect_allele"]).cast(int) - 1
    return f"Every estimate within {((sign * both['beta'] - both['BETA']) / both['SE']).abs().max():.4f} SE"


def _other_outcomes() -> str:
    """A table of the diabetes workload's people, with a measurement and follow-up that go with their status."""
    table, random = pl.read_csv(f"{DIABETES.prefix}.pheno.tsv", separator="\t"), np.random.default_rng(0)
    event, n = table["status"].to_numpy() - 1, len(table)
    entry = random.uniform(0, 5, n).round(2)
    columns = {"trait": event + random.normal(size=n), "entry": entry, "event": event}
    time = (entry + random.uniform(0.1, 10, n)).round(2)
    table.with_columns(time=time, **columns).write_csv(WORK / "outcomes.tsv", separator="\t")
    return "outcomes.tsv"


def bench_scan_few_cases() -> None:
    options, plink_options = _adjusted(FEW_CASES)
    ours, theirs = genorisk("scan", FEW_CASES.prefix, *options), plink2(FEW_CASES.prefix, *plink_options)
    compare("`scan`, 60 cases", "`plink2 --glm`", theirs, ours, _agreement("plink.PHENO1.glm.logistic.hybrid"))


def bench_scan_linear() -> None:
    (options, plink_options), pheno = _adjusted(DIABETES), ["--pheno", _other_outcomes()]
    ours = genorisk("scan", DIABETES.prefix, *pheno, "--trait", "trait", *options)
    theirs = plink2(DIABETES.prefix, *pheno, "--pheno-name", "trait", *plink_options)
    compare("`scan`, a measurement", "`plink2 --glm`", theirs, ours, _agreement("plink.trait.glm.linear"))


def bench_scan_cox() -> None:
    """R's time is that of its loop over a sample of the variants, scaled up to all."""
    pheno, follow_up = _other_outcomes(), ["--trait", "event", "--time", "time", "--entry", "entry"]
    ours = genorisk("scan", DIABETES.prefix, "--pheno", pheno, *follow_up, *_adjusted(DIABETES)[0])
    (WORK / "cox.R").write_text(_COX)
    printed = measure("Rscript", "cox.R", DIABETES.prefix, pheno, _COX_SAMPLE).output.splitlines()[-1]
    seconds, *fits = map(float, printed.split())
    ids = pl.read_csv(f"{DIABETES.prefix}.bim", separator="\t", has_header=False)[:_COX_SAMPLE, 1]
    results = _results()
    both = pl.DataFrame({"id": ids, "BETA": fits[::2], "SE": fits[1::2]}).join(results, on="id")
    worst = ((both["beta"] - both["BETA"]) / both["SE"]).abs().max()
    theirs = Timing(seconds * len(results) / _COX_SAMPLE, 0, "")
    compare("`scan`, time to event", "R's `coxph`, scaled up", theirs, ours, f"Estimates within {worst:.4f} SE")
