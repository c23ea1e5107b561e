"""Files of genotypes, haplotypes and genetic maps."""
