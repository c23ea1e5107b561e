"""Linkage disequilibrium, and the GWAS results that are read in its light."""
