# glmnet's cross-validated elastic net, as PrediXcan fits gene expression.
#   Rscript elastic_net.R TABLE...
# Each table has the trait, `test` and then the variants. The test people's predictions go to TABLE.glmnet.
suppressPackageStartupMessages({
  library(glmnet)
  library(data.table)
})
for (path in commandArgs(trailingOnly = TRUE)) {
  table <- fread(path)
  calls <- as.matrix(table[, -(1:2)])
  set.seed(1)
  net <- cv.glmnet(calls[!table$test, ], table$trait[!table$test], alpha = 0.5, nfolds = 10)
  fwrite(data.table(prediction = predict(net, calls[table$test, ], s = "lambda.min")[, 1]), paste0(path, ".glmnet"))
}
