"""Freeze what glmnet, lm and coxph make of `support.reference_case` with its other outcomes.

PYTHONPATH=tests python tests/frozen/make_outcomes.py
"""

import subprocess
import tempfile
from pathlib import Path

import polars as pl

from support import FROZEN, filled, reference_case
from support_traits import other_outcomes

R = """
suppressMessages({library(glmnet); library(survival)})
arguments <- commandArgs(TRUE)
data <- read.csv(arguments[1])
freeze <- function(table, name) {
  write.table(table, file.path(arguments[2], name), sep = "\\t", quote = FALSE, row.names = FALSE)
}
covariates <- as.matrix(data[c("age", "sex", "marker")])
calls <- as.matrix(data[grep("^v", names(data))])
spread <- function(x) sqrt(mean((x - mean(x))^2))
# glmnet's ridge is relative to the SD of a Gaussian response, so that is made 1.
standard <- (data$level - mean(data$level)) / spread(data$level)
followed <- Surv(data$entry, data$time, data$event)

objectives <- function(outcome, mixing, adjusted) {
  x <- if (adjusted) cbind(covariates, calls) else calls
  penalised <- tail(seq_len(ncol(x)), ncol(calls))
  lambda <- 0.12 * 0.75^(0:6) / mixing
  linear <- outcome == "quantitative"
  # glmnet rescales penalty factors to average 1, which this undoes.
  fit <- glmnet(x, if (linear) standard else followed, if (linear) "gaussian" else "cox", alpha = mixing,
                lambda = lambda * ncol(calls) / ncol(x), cox.ties = "breslow",
                control = list(thresh = if (linear) 1e-14 else 1e-10, maxit = 1e6),
                penalty.factor = as.numeric(seq_len(ncol(x)) %in% penalised))
  loss <- apply(predict(fit, x), 2, function(eta) {
    if (linear) mean((standard - eta)^2) / 2 else -coxph(followed ~ offset(eta), ties = "breslow")$loglik / nrow(x)
  })
  beta <- as.matrix(fit$beta[penalised, ]) * apply(calls, 2, spread)
  objective <- loss + lambda * colSums(mixing * abs(beta) + (1 - mixing) * beta^2 / 2)
  data.frame(outcome, mixing, adjusted, lambda, objective)
}
cases <- expand.grid(outcome = c("quantitative", "survival"), mixing = c(1, 0.5, 0.1), adjusted = c(0, 1))
freeze(do.call(rbind, Map(objectives, cases$outcome, cases$mixing, cases$adjusted)), "glmnet_outcomes.tsv")

columns <- data.frame(covariates, calls[, seq(2, 120, 4)])
fits <- list(quantitative = lm(data$level ~ ., columns), survival = coxph(followed ~ ., columns, ties = "breslow"))
weights <- function(fit, name) data.frame(fit = name, term = names(coef(fit)), weight = coef(fit))
freeze(do.call(rbind, Map(weights, fits, names(fits))), "r_outcomes.tsv")
"""

if __name__ == "__main__":
    data, table = reference_case()
    dense = other_outcomes(table).hstack(pl.DataFrame(filled(data.calls).T, schema=list(data.bim[:, 1])))
    with tempfile.TemporaryDirectory() as scratch:
        dense.write_csv(path := Path(scratch) / "dense.csv")
        (script := Path(scratch) / "outcomes.R").write_text(R)
        subprocess.run(["Rscript", script, path, FROZEN], check=True)
