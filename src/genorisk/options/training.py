"""The options of `train`."""

from dataclasses import dataclass
from pathlib import Path

from genorisk.options.base import Reporting, option, switch
from genorisk.options.derivation import GwasReading
from genorisk.options.fitting import ModelOptions, Splitting
from genorisk.options.scoring import Matching, Population, WithScores
from genorisk.options.values import count_or_column, list_of, path


@dataclass(frozen=True, kw_only=True)
class WithGwas(GwasReading, WithScores):
    """GWAS results and their LD"""

    gwas: tuple[Path, ...] = option(
        (), list_of(path), "FILE,FILE", "GWAS results to learn from. LD is the training people's, unless --ld is given."
    )
    remove_overlap: bool = switch("Confirm that a GWAS included people of this cohort, and take their share out.")

    def files(self) -> list[Path]:
        """`--ld` and `--scores` may be prefixes, folders or patterns, so the command lists its files."""
        return [file for file in super().files() if file not in (*self.ld, *self.scores)]


@dataclass(frozen=True, kw_only=True)
class TrainOptions(ModelOptions, Splitting, WithGwas, Matching, Population, Reporting):
    """Testing"""

    outer_folds: int | str | None = option(
        None, count_or_column, "K|COLUMN", "Nested cross-validation, or leave out one level of a column at a time."
    )
    refit: bool = switch("After testing, save the model refitted on everyone.")
    by: str | None = option(None, str, "COLUMN", "Also evaluate within each level of this column.")
