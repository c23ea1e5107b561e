"""How a column of a table becomes columns of a design matrix."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

_EXTREMES = 5  # Averaged, so that no bound is one person's value.
_MOST_CODES = 6
_FEWEST_TO_COMPARE = 10


def level_codes(values: pl.Series, levels: Sequence[str]) -> np.ndarray:
    """Each value's place among the levels, whatever its case; -1 if missing or not among them."""
    places = {level.lower(): place for place, level in enumerate(levels)}
    return values.str.to_lowercase().replace_strict(places, default=-1, return_dtype=pl.Int32).to_numpy()


def levels_of(values: pl.Series) -> tuple[str, ...]:
    """The distinct values, whatever their case, in alphabetical order."""
    spellings = {level.lower(): level for level in values.drop_nulls().unique().sort(descending=True)}
    return tuple(spellings[key] for key in sorted(spellings))


@dataclass(frozen=True)
class UsualRange:
    """Where a number lay in training: the means of its five lowest and five highest values, and its SD.

    is_code: it took only a few whole values, which `low` and `high` then bound exactly.
    """

    low: float
    high: float
    sd: float
    is_code: bool = False

    @classmethod
    def of(cls, values: np.ndarray) -> Self:
        ordered, distinct = np.sort(values), np.unique(values)
        if len(distinct) <= _MOST_CODES and (distinct == distinct.round()).all():
            return cls(float(ordered[0]), float(ordered[-1]), float(ordered.std()), is_code=True)
        return cls(float(ordered[:_EXTREMES].mean()), float(ordered[-_EXTREMES:].mean()), float(ordered.std()))

    def far(self, values: np.ndarray) -> np.ndarray:
        """Which are so far outside that a straight line through the training people says nothing of them."""
        margin = max(3 * self.sd, (self.high - self.low) / 2)
        # An adult's age or height never comes near 0, however widely it varies.
        least = max(self.low - margin, self.low / 4) if self.low > self.high / 10 > 0 else self.low - margin
        return (values < least) | (values > self.high + margin) if self.sd else np.zeros(len(values), bool)

    def is_other_scale(self, values: np.ndarray) -> bool:
        """Whether several people's values are, as a whole, in another unit or coding."""
        if len(values) < 2 or self.sd == 0:
            return False
        if self.far(values).mean() > 0.5:
            return True
        if self.is_code:  # Shifted: one end is new, and the other unused.
            return bool((values.min() - self.low) * (values.max() - self.high) > 0 and np.ptp(values) == self.span)
        if len(values) < _FEWEST_TO_COMPARE:
            return False
        median = np.median(values)
        beyond = max(self.low - median, median - self.high) / self.sd
        return bool(beyond > 1.5 or (0 < values.std() < self.sd / 8 and beyond > -0.1))

    @property
    def span(self) -> float:
        return self.high - self.low


@dataclass(frozen=True)
class Covariate:
    """A number, with its `usual` range if that is known; or a category whose first level is the reference."""

    name: str
    levels: tuple[str, ...] | None = None
    usual: UsualRange | None = None

    @classmethod
    def learn(cls, values: pl.Series) -> Self:
        if values.dtype == pl.String:
            return cls(values.name, levels_of(values))
        return cls(values.name, usual=UsualRange.of(values.drop_nulls().to_numpy()) if values.count() else None)

    @property
    def terms(self) -> list[str]:
        return [self.name] if self.levels is None else [f"{self.name}={level}" for level in self.levels[1:]]

    def encode(self, values: pl.Series) -> np.ndarray:
        """(people, terms). An unknown level is coded as the reference; see `known`."""
        if self.levels is None:
            return values.fill_null(0).to_numpy()[:, None].astype(float)
        return (level_codes(values, self.levels)[:, None] == np.arange(1, len(self.levels))).astype(float)

    def known(self, values: pl.Series) -> np.ndarray:
        """Who has a value that this coding covers."""
        return values.is_not_null().to_numpy() if self.levels is None else level_codes(values, self.levels) >= 0


def design_matrix(covariates: Sequence[Covariate], table: pl.DataFrame, n_people: int) -> np.ndarray:
    """An intercept, then each covariate's terms."""
    return np.hstack([np.ones((n_people, 1)), *(covariate.encode(table[covariate.name]) for covariate in covariates)])
