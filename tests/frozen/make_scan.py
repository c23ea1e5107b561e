"""Freeze PLINK 2's linear scan and R's Cox scan of `support.reference_case`, given the outcomes below.

    PYTHONPATH=tests python tests/frozen/make_scan.py

Needs plink2, and Rscript with survival.
"""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from support import FROZEN, filled, read_tsv, reference_case

COX = """
library(survival)
files <- commandArgs(TRUE)
data <- read.csv(files[1])
fit <- function(id, model) {
  result <- suppressWarnings(coxph(update(model, paste("~ . +", id)), data))
  summary(result)$coefficients[id, c("coef", "se(coef)")]
}
ids <- grep("^v", names(data), value = TRUE)
delayed <- t(sapply(ids, fit, Surv(entry, time, event) ~ age + sex + marker))
plain <- t(sapply(ids, fit, Surv(time, event) ~ 1))
table <- data.frame(ids, signif(cbind(delayed, plain), 6))
names(table) <- c("id", "delayed_beta", "delayed_error", "plain_beta", "plain_error")
write.table(table, files[2], sep = "\t", quote = FALSE, row.names = FALSE)
"""


def outcomes(data, table):
    """A normal trait, and follow-up in whole years, so that many events are tied."""
    random, n = np.random.RandomState(11), len(table)
    linear = 0.03 * table["age"].to_numpy() + 0.3 * table["marker"].to_numpy() + 0.5 * filled(data.calls)[40]
    linear -= linear.mean()
    entry, waiting = random.randint(0, 6, n), np.ceil(random.exponential(15 * np.exp(-linear)))
    followed = random.randint(1, 12, n)
    return table.select("FID", "IID").with_columns(
        trait=(100 + 10 * (linear + random.normal(size=n))).round(2),
        entry=entry,
        time=entry + np.minimum(waiting, followed).astype(int),
        event=(waiting <= followed).astype(int),
    )


def main(folder):
    data, table = reference_case()
    drawn = outcomes(data, table)
    drawn.drop("FID", "IID").write_csv(FROZEN / "scan_outcomes.tsv", separator="\t")
    table = table.join(drawn, on=["FID", "IID"], maintain_order="left")
    prefix, pheno = data.write(folder / "case"), folder / "case.tsv"
    table.write_csv(pheno, separator="\t")
    options = f"--pheno {pheno} --pheno-name trait --covar {pheno} --covar-name age,sex,marker --glm hide-covar"
    subprocess.run(["plink2", "--bfile", prefix, "--out", prefix, "--silent", *options.split()], check=True)
    linear = read_tsv(f"{prefix}.trait.glm.linear").select(id="ID", tested="A1", beta="BETA", error="SE", p="P")
    linear.write_csv(FROZEN / "plink_linear.tsv", separator="\t", null_value="NA")
    calls = pl.DataFrame(np.where(data.calls == 3, np.nan, data.calls).T, schema=list(data.bim[:, 1]))
    table.hstack(calls.fill_nan(None)).write_csv(folder / "dense.csv")
    (folder / "cox.R").write_text(COX)
    subprocess.run(["Rscript", folder / "cox.R", folder / "dense.csv", FROZEN / "r_cox.tsv"], check=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
