"""Imputation from a phased panel, one person at a time."""
