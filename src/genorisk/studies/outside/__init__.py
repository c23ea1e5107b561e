"""Evidence from outside the cohort, as scores that a model can be built on: published scores, and GWAS results."""
