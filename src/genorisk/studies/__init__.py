"""Whole analyses of a cohort in memory, and their results. Nothing here reads or writes a file."""
