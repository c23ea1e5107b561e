"""The options of `validate` and `impute`."""

from dataclasses import dataclass

from genorisk.options.base import Reporting, Running
from genorisk.options.cohort import CohortOptions


@dataclass(frozen=True, kw_only=True)
class ValidateOptions(CohortOptions, Reporting):
    """External validation"""


@dataclass(frozen=True, kw_only=True)
class ImputeOptions(Running):
    """Imputation"""
