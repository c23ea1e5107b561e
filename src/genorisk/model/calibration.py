"""What turns a model's linear predictor into something a person can be told. Each kind of outcome has its own."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
import polars as pl

from genorisk.model.covariates import Covariate, design_matrix
from genorisk.regression import linear_predictor

Prevalence = float | dict[str, float]


@dataclass(frozen=True)
class RiskRequest:
    """What the user has said about absolute risk.

    strata: the column that controls were matched on. horizon: the time within which an event counts.
    age: the column of people's ages. trust_age_sex: recruitment did not distort the effects of age and sex.
    """

    prevalence: Prevalence | None = None
    strata: str | None = None
    horizon: float | None = None
    age: str | None = None
    trust_age_sex: bool = False


@dataclass(frozen=True)
class Modelled:
    """Some people as a model sees them. `table` has a row for each, or no columns.

    weights: the intercept, then one for each term of the covariates.
    departures: (draws, people), what joint imputations would add to the score. margin: the half-width of the 95%
        interval that imputation leaves it. Both are None without a panel.
    """

    covariates: Sequence[Covariate]
    weights: Sequence[float]
    score: np.ndarray
    table: pl.DataFrame
    departures: np.ndarray | None = None
    margin: np.ndarray | None = None

    @cached_property
    def design(self) -> np.ndarray:
        """(people, weights); NaN for anyone with a missing covariate, or a level that the model never saw."""
        design = design_matrix(self.covariates, self.table, len(self.score))
        for covariate in self.covariates:
            design[~covariate.known(self.table[covariate.name])] = np.nan
        return design

    @cached_property
    def linear(self) -> np.ndarray:
        """The linear predictor: log-odds, log hazard ratio, or expected value."""
        return self.score + linear_predictor(self.design, self.weights)

    @property
    def draws(self) -> np.ndarray:
        """(draws, people): the linear predictor under each joint imputation. One row if nothing was imputed."""
        return self.linear[None] if self.departures is None else self.linear + self.departures

    def take(self, chosen: np.ndarray) -> Self:
        """The people whom a mask marks."""
        return replace(
            self,
            score=self.score[chosen],
            table=self.table.filter(chosen) if self.table.width else self.table,
            departures=None if self.departures is None else self.departures[:, chosen],
            margin=None if self.margin is None else self.margin[chosen],
        )

    def moved_to(self, linear: np.ndarray) -> Self:
        """The same people with another linear predictor, such as that of the fold which left them out."""
        return replace(self, score=self.score + (linear - self.linear))


def mean_of(draws: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
    """Summed draw by draw, so that no bit of a person's result depends on how many others there are."""
    return sum(draws[1:], draws[0]) / len(draws)


class Calibration(ABC):
    """Subclasses are frozen dataclasses of plain numbers, text, lists and dicts, which the model file holds as JSON.

    `outcome` names their kind, as `metrics.json` does.
    """

    outcome: ClassVar[str]

    @classmethod
    @abstractmethod
    def check(cls, request: RiskRequest) -> None:
        """Raise `InputError` for a request that no model of this kind can meet."""

    @abstractmethod
    def columns(self, people: Modelled, request: RiskRequest) -> dict[str, np.ndarray]:
        """What `predict` gives beside the score, with NaN for whoever cannot have it.

        Raises `InputError` for a request that this model cannot meet.
        """

    def risk(self, people: Modelled, request: RiskRequest) -> np.ndarray | None:
        """Absolute risk, if there is one."""
        return self.columns(people, request).get("risk")

    def as_in_risk(self, people: Modelled, request: RiskRequest) -> Modelled:
        """The people, without the effects of any covariates that `risk` leaves out."""
        return people

    def notes(self, people: Modelled, request: RiskRequest) -> list[str]:
        """What a reader of these people's `columns` must be told."""
        return []

    def further_columns(self, request: RiskRequest) -> list[Covariate]:
        """What `columns` reads from the table besides the covariates."""
        return []

    @abstractmethod
    def is_sound(self) -> bool:
        """Whether training could have produced these values. A model file may come from anyone."""
