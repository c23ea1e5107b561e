"""Judging a model or a published score in another cohort."""
