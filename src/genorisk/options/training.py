"""The options of `train`."""

from dataclasses import dataclass

from genorisk.options.base import Reporting, option, switch
from genorisk.options.fitting import ModelOptions, Splitting
from genorisk.options.scoring import Matching, Population, WithScores
from genorisk.options.values import (
    count_or_column,
)


@dataclass(frozen=True, kw_only=True)
class TrainOptions(ModelOptions, Splitting, WithScores, Matching, Population, Reporting):
    """Testing"""

    outer_folds: int | str | None = option(
        None, count_or_column, "K|COLUMN", "Nested cross-validation, or leave out one level of a column at a time."
    )
    refit: bool = switch("After testing, save the model refitted on everyone.")
    by: str | None = option(None, str, "COLUMN", "Also evaluate within each level of this column.")
