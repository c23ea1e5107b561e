"""From the odds in a case-control study to risk in a population."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
import polars as pl

from genorisk.errors import InputError, examples
from genorisk.model.covariates import level_codes, levels_of
from genorisk.model.distribution import LogOddsByStatus
from genorisk.regression import expit

Prevalence = float | dict[str, float]


@dataclass(frozen=True)
class RiskScale:
    """Training log-odds overall and, where controls were matched, within each level of `column`."""

    overall: LogOddsByStatus
    column: str | None = None
    strata: dict[str, LogOddsByStatus] = field(default_factory=dict)

    @classmethod
    def of(cls, log_odds: np.ndarray, status: np.ndarray, strata: pl.Series | None) -> Self:
        overall = LogOddsByStatus.of(log_odds, status)
        if strata is None:
            return cls(overall)
        levels = levels_of(strata)
        codes = level_codes(strata, levels)
        by_level = {}
        for code, level in enumerate(levels):
            within = status[codes == code]
            if min(within.sum(), (1 - within).sum()) < 5:
                raise InputError(
                    f"Level {level!r} of --strata {strata.name} has fewer than 5 training cases or controls. "
                    "Merge it with another level."
                )
            by_level[level] = LogOddsByStatus.of(log_odds[codes == code], within)
        return cls(overall, strata.name, by_level)

    def risk(self, log_odds: np.ndarray, prevalence: Prevalence, table: pl.DataFrame) -> np.ndarray:
        """Absolute risk. Someone whose stratum is unknown gets NaN."""
        if not isinstance(prevalence, dict):
            return expit(log_odds + self.overall.shift(prevalence))
        if self.column is None:
            raise InputError("A prevalence for each stratum needs a model trained with --strata COLUMN.")
        given = {level.lower(): value for level, value in prevalence.items()}
        if set(given) != {level.lower() for level in self.strata}:
            raise InputError(
                f"--prevalence must give one value for each level of {self.column}: {examples(self.strata, 20)}."
            )
        shifts = [stratum.shift(given[level.lower()]) for level, stratum in self.strata.items()]
        return expit(log_odds + np.array([*shifts, np.nan])[level_codes(table[self.column], list(self.strata))])
