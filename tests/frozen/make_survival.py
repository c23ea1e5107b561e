"""Freeze what R's survival package and lifelines make of `support_outcomes.frozen_cohort`.

PYTHONPATH=tests python tests/frozen/make_survival.py
"""

import json
import subprocess
import tempfile
from pathlib import Path

import polars as pl
from lifelines.utils import concordance_index

from support_outcomes import frozen_cohort

R = """
library(survival)
d <- read.csv(commandArgs(TRUE)[1])
d$event <- d$status == 1
d$duration <- d$time - d$entry
d$per_sd <- d$score / sqrt(mean((d$score - mean(d$score))^2))
pairs <- concordance(Surv(entry, time, event) ~ score, d, reverse = TRUE)
cox <- coxph(Surv(entry, time, event) ~ baseline + per_sd, d, ties = "breslow")
drift <- cox.zph(cox, transform = "rank")$table[, "p"]
incidence <- summary(survfit(Surv(duration, factor(status)) ~ 1, d), times = 10)
cat(format(c(pairs$concordance, sqrt(pairs$var), exp(coef(cox)[2]), drift[1:2],
             incidence$pstate[2], incidence$std.err[2]), digits = 10))
"""
NAMES = ("c_index", "c_error", "hazard_ratio", "baseline_drift_p", "drift_p", "incidence", "incidence_error")

if __name__ == "__main__":
    predictions = frozen_cohort()
    outcome, score = predictions.outcome, predictions.score
    with tempfile.TemporaryDirectory() as scratch:
        table = Path(scratch) / "cohort.csv"
        pl.DataFrame({**outcome.columns(), "score": score, "baseline": predictions.linear[1]}).write_csv(table)
        (script := Path(scratch) / "survival.R").write_text(R)
        printed = subprocess.run(["Rscript", script, table], check=True, stdout=subprocess.PIPE, text=True).stdout
    frozen = dict(zip(NAMES, map(float, printed.split()), strict=True))
    frozen["lifelines_c_index"] = concordance_index(outcome.time - outcome.entry, -score, outcome.event)
    Path(__file__).with_name("survival.json").write_text(json.dumps(frozen, indent=1) + "\n")
