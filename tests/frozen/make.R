# The R half of make.py: Rscript make.R DENSE_CSV OUT_FOLDER
suppressMessages({library(glmnet); library(pROC)})
arguments <- commandArgs(TRUE)
data <- read.csv(arguments[1])
freeze <- function(table, name) write.table(table, file.path(arguments[2], name), sep = "\t", quote = FALSE, row.names = FALSE)
y <- data$status - 1
covariates <- as.matrix(data[c("age", "sex", "marker")])
calls <- as.matrix(data[grep("^v", names(data))])

null <- glm(y ~ covariates, binomial, control = list(epsilon = 1e-14))
rao <- apply(calls[, seq(1, 300, 5)], 2, function(g) anova(null, glm(y ~ covariates + g, binomial), test = "Rao")$Rao[2])
freeze(data.frame(id = names(rao), statistic = rao), "r_score_test.tsv")

spread <- apply(calls, 2, function(g) sqrt(mean((g - mean(g))^2)))
cases <- expand.grid(mixing = c(1, 0.5, 0.1), adjusted = c(0, 1))
freeze(do.call(rbind, Map(function(mixing, adjusted) {
  x <- if (adjusted) cbind(covariates, calls) else calls
  penalised <- tail(seq_len(ncol(x)), ncol(calls))
  lambda <- 0.08 * 0.7^(0:8) / mixing
  # glmnet rescales penalty factors to average 1, which this undoes.
  fit <- glmnet(x, y, "binomial", alpha = mixing, lambda = lambda * ncol(calls) / ncol(x), control = list(thresh = 1e-15, maxit = 1e7),
                penalty.factor = as.numeric(seq_len(ncol(x)) %in% penalised))
  eta <- predict(fit, x)
  beta <- as.matrix(fit$beta[penalised, ]) * spread
  objective <- colMeans(log1p(exp(eta)) - y * eta) + lambda * colSums(mixing * abs(beta) + (1 - mixing) * beta^2 / 2)
  data.frame(mixing, adjusted, lambda, objective)
}, cases$mixing, cases$adjusted)), "glmnet.tsv")

# Unpenalised models on variants that are not near-copies of one another, which genorisk would skip.
common <- data.frame(y, covariates, calls[, c(seq(2, 120, 4), seq(4, 120, 4), 121:150)])
smallest <- glm(y ~ age + sex + marker, binomial, common)
scope <- list(lower = formula(smallest), upper = formula(glm(y ~ ., binomial, common)))
fits <- list(
  glm = glm(y ~ ., binomial, common[1:34]),
  aic = step(smallest, scope, direction = "forward", trace = 0),
  bic = step(smallest, scope, direction = "forward", trace = 0, k = log(nrow(common))),
  both = step(smallest, scope, direction = "both", trace = 0, k = 1),
  down = step(glm(y ~ ., binomial, common), scope, direction = "both", trace = 0, k = 1))
freeze(do.call(rbind, Map(function(fit, name) data.frame(fit = name, term = names(coef(fit)), weight = coef(fit)), fits, names(fits))), "r_glm.tsv")

first <- roc(y, round(data$marker), direction = "<", quiet = TRUE)
second <- roc(y, data$age, direction = "<", quiet = TRUE)
paired <- roc.test(first, second, method = "delong", paired = TRUE)
interval <- ci.auc(first, method = "delong")
freeze(data.frame(auc = interval[2], low = interval[1], high = interval[3], p = paired$p.value,
                  difference_low = paired$conf.int[1], difference_high = paired$conf.int[2]), "proc.tsv")
