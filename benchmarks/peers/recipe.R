# Pre-select, then lasso, with the fastest usual tool for each step: PLINK 2 for QC, a PLINK scan of
# each fold, and glmnet for each fold and size, on two cores.
#   Rscript recipe.R PREFIX TABLE N_TRAINING FOLDS SIZES [COVARIATES]
# TABLE follows the .fam and has FID, IID, status (1/2) and covariates. Its first rows train.
suppressMessages({library(bigsnpr); library(data.table); library(glmnet); library(parallel)})
setDTthreads(1)
given <- commandArgs(TRUE)
listed <- function(text) if (is.na(text)) character() else strsplit(text, ",")[[1]]
prefix <- given[1]
people <- fread(given[2])
training <- seq_len(as.integer(given[3]))
n_folds <- as.integer(given[4])
sizes <- as.integer(listed(given[5]))
covariates <- listed(given[6])
case <- people$status - 1
sets <- c(lapply(seq_len(n_folds), function(fold) training[training %% n_folds != fold - 1]), list(training))
on_two_cores <- function(items, work) mclapply(items, work, mc.cores = 2)

plink <- function(program, members, ...) {
  stem <- tempfile()
  fwrite(people[members, 1:2], stem, sep = " ", col.names = FALSE)
  if (system2(program, c("--bfile", prefix, "--threads 2 --keep", stem, ..., "--out", stem), stdout = FALSE)) stop(program, " failed")
  stem
}

passed <- paste0(plink("plink2", training, "--geno 0.1 --maf 0.05 --hwe 1e-5 --write-snplist"), ".snplist")
filters <- c("--extract", passed, "--pfilter", min(1, 0.01 + 2 * max(sizes) / length(readLines(passed))))
leaders <- on_two_cores(sets, function(members) {
  scan <- if (length(covariates)) {
    stem <- plink("plink2", members, filters, "--covar", given[2], "--covar-name", covariates,
                  "--covar-variance-standardize --glm hide-covar cc-residualize")
    fread(Sys.glob(paste0(stem, ".*.glm.*")), select = c("ID", "P"))
  } else {
    fread(paste0(plink("plink1.9", members, filters, "--assoc"), ".assoc"), select = c("SNP", "P"))
  }
  head(scan[[1]][order(scan$P)], max(sizes))
})

genotypes <- bed(paste0(prefix, ".bed"))
variant_ids <- fread(paste0(prefix, ".bim"), select = 2)[[1]]
predictors <- function(set) {
  calls <- genotypes[, match(leaders[[set]], variant_ids)] + 0
  absent <- which(is.na(calls), arr.ind = TRUE)
  calls[absent] <- colMeans(calls[sets[[set]], , drop = FALSE], na.rm = TRUE)[absent[, "col"]]
  if (length(covariates)) cbind(as.matrix(people[, ..covariates]), calls) else calls
}
# The column of zeros is there because glmnet refuses a single predictor.
top <- function(x, rows, size) cbind(x[rows, seq_len(length(covariates) + size), drop = FALSE], 0)
lasso <- function(x, rows, size, ...) {
  glmnet(top(x, rows, size), case[rows], family = "binomial", penalty.factor = rep(0:1, c(length(covariates), size + 1)), ...)
}

everyone <- predictors(n_folds + 1)
final <- on_two_cores(sizes, function(size) lasso(everyone, training, size, nlambda = 50, lambda.min.ratio = 0.05))
by_fold <- on_two_cores(seq_len(n_folds), function(fold) {
  x <- predictors(fold)
  left_out <- setdiff(training, sets[[fold]])
  Map(function(size, path) {
    log_odds <- predict(lasso(x, sets[[fold]], size, lambda = path$lambda), top(x, left_out, size), s = path$lambda)
    colSums(case[left_out] * log_odds - log1p(exp(log_odds)))
  }, sizes, final)
})
logliks <- Reduce(function(a, b) Map(`+`, a, b), by_fold)
best <- which.max(sapply(logliks, max))
log_odds <- predict(final[[best]], top(everyone, -training, sizes[best]))[, which.max(logliks[[best]])]
cat(sprintf("top %d test AUC %.4f\n", sizes[best], AUC(log_odds, case[-training])))
