"""How a column of a table becomes columns of a design matrix."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl


def level_codes(values: pl.Series, levels: Sequence[str]) -> np.ndarray:
    """Each value's place among the levels, whatever its case; -1 if missing or not among them."""
    places = {level.lower(): place for place, level in enumerate(levels)}
    return values.str.to_lowercase().replace_strict(places, default=-1, return_dtype=pl.Int32).to_numpy()


def levels_of(values: pl.Series) -> tuple[str, ...]:
    """The distinct values, whatever their case, in alphabetical order."""
    spellings = {level.lower(): level for level in values.drop_nulls().unique().sort(descending=True)}
    return tuple(spellings[key] for key in sorted(spellings))


@dataclass(frozen=True)
class Covariate:
    """A number, or a category whose first level is the reference."""

    name: str
    levels: tuple[str, ...] | None = None

    @classmethod
    def learn(cls, values: pl.Series) -> Self:
        return cls(values.name, levels_of(values) if values.dtype == pl.String else None)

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
