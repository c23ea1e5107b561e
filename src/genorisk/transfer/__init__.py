"""Carrying a model to other people's genotypes."""
