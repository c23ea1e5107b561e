# The genome-wide lasso with bigstatsr, ten folds, on two cores, conversion of the .bed included.
#   Rscript genome_wide.R PREFIX TABLE N_TRAINING PREDICTIONS_OUT [COVARIATES]
# TABLE is as for recipe.R. PREDICTIONS_OUT gets each test person's probability and genetic score.
suppressMessages({library(bigsnpr); library(data.table)})
options(bigstatsr.check.parallel.blas = FALSE)
given <- commandArgs(TRUE)
people <- fread(given[2])
case <- people$status - 1
training <- seq_len(as.integer(given[3]))
test <- seq_along(case)[-training]
covariates <- function(rows) if (length(given) > 4) as.matrix(people[rows, strsplit(given[5], ",")[[1]], with = FALSE])

converted <- snp_attach(snp_readBed2(paste0(given[1], ".bed"), backingfile = tempfile(), ncores = 2))
calls <- snp_fastImputeSimple(converted$genotypes, method = "mean2", ncores = 2)
set.seed(1)
model <- big_spLogReg(calls, case[training], ind.train = training, covar.train = covariates(training),
                      pf.covar = if (length(given) > 4) rep(0, ncol(covariates(training))),
                      alphas = 1, K = 10, ncores = 2, warn = FALSE)
probability <- predict(model, calls, ind.row = test, covar.row = covariates(test))
score <- predict(model, calls, ind.row = test, covar.row = if (length(given) > 4) 0 * covariates(test), proba = FALSE)
fwrite(list(probability = probability, score = score), given[4])
cat(sprintf("test AUC %.4f\n", AUC(probability, case[test])))
