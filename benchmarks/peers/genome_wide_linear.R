# bigstatsr's genome-wide lasso for a quantitative trait, in ten folds on two cores.
#   Rscript genome_wide_linear.R PREFIX TABLE COLUMN N_TRAINING PREDICTIONS
suppressPackageStartupMessages({
  library(bigsnpr)
  library(data.table)
})
options(bigstatsr.check.parallel.blas = FALSE)
words <- commandArgs(trailingOnly = TRUE)
trait <- fread(words[2])[[words[3]]]
training <- seq_len(as.integer(words[4]))
test <- seq_along(trait)[-training]

stored <- snp_readBed2(paste0(words[1], ".bed"), backingfile = tempfile(), ncores = 2)
calls <- snp_fastImputeSimple(snp_attach(stored)$genotypes, method = "mean2", ncores = 2)
set.seed(1)
lasso <- big_spLinReg(calls, trait[training], ind.train = training, K = 10, ncores = 2, warn = FALSE)
prediction <- predict(lasso, calls, ind.row = test)
fwrite(data.table(prediction), words[5])
cat(sprintf("%.4f\n", 1 - mean((trait[test] - prediction)^2) / mean((trait[test] - mean(trait[test]))^2)))
