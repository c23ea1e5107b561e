# Forward selection by AIC with R's step. Prints its seconds, then the variants that it chose.
#   Rscript step.R CSV      (a column `case`, and one for each variant)
data <- read.csv(commandArgs(TRUE)[1])
seconds <- system.time(
  model <- step(glm(case ~ 1, binomial, data), reformulate(setdiff(names(data), "case")), direction = "forward", trace = 0)
)[["elapsed"]]
cat(seconds, names(coef(model))[-1], "\n")
