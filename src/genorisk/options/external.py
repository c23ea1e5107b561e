"""The options of `validate` and `impute`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from genorisk.options.base import Reporting, Running, option, switch
from genorisk.options.cohort import CohortOptions, Reading
from genorisk.options.scoring import Drawing, Placing, Population, Reference, Targeting, WithScores
from genorisk.options.values import list_of, number, path


@dataclass(frozen=True, kw_only=True)
class ValidateOptions(CohortOptions, Targeting, Reference, WithScores, Placing, Population, Reporting):
    """External validation"""

    maf: float = option(0.0, number(0, 0.5), "X", "Treat variants with a lower minor allele frequency as untyped.")
    training: tuple[Path, ...] = option(
        (), list_of(path), "GENOTYPES", "The training genotypes, for a model that is not in its run folder."
    )
    training_remove: Path | None = option(None, path, "FILE", "People of --training who were not used.")
    recalibrate: bool = switch("Also save the model with an intercept and a slope from this cohort.")
    by: str | None = option(None, str, "COLUMN", "Also evaluate within each level of this column.")

    def recorded(self) -> dict[str, Any]:
        return super().recorded() | {"training": [file.name for file in self.training]}


@dataclass(frozen=True, kw_only=True)
class ImputeOptions(Reading, Drawing, Running):
    """Options of impute"""
