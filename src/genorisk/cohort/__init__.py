"""QC, kinship, ancestry and splits."""

from genorisk.cohort.cohort import Cohort

__all__ = ["Cohort"]
