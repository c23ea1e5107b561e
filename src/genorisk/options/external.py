"""The options of `validate` and `impute`."""

from dataclasses import dataclass
from pathlib import Path

from genorisk.errors import InputError
from genorisk.options.base import Options, Reporting, Running, option
from genorisk.options.cohort import CohortOptions
from genorisk.options.values import path, whole


@dataclass(frozen=True, kw_only=True)
class Reference(Options):
    """Imputation"""

    reference: Path | None = option(None, path, "PANEL", "Phased VCF, BCF or .pgen; or a quoted pattern, 'chr*.bcf'.")
    map: Path | None = option(None, path, "FILE", "The panel's genetic map, or a pattern. Default: 1 cM per megabase.")

    def __post_init__(self) -> None:
        if self.map and not self.reference:
            raise InputError("--map is the genetic map of a panel. Give the panel too, with --reference.")


@dataclass(frozen=True, kw_only=True)
class ValidateOptions(CohortOptions, Reporting):
    """External validation"""


@dataclass(frozen=True, kw_only=True)
class ImputeOptions(Reference, Running):
    """Draws"""

    seed: int = option(1, whole(0, 2**63 - 1), "N", "Seed of the random draws.")
