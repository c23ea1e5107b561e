"""The one kind of model that every method yields."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import polars as pl

from genorisk.model.calibration import Calibration, Modelled
from genorisk.model.covariates import Covariate
from genorisk.model.score import Score


@dataclass(frozen=True, eq=False)
class RiskModel:
    """linear predictor = intercept + Σ covariate weight · term + score.

    score: the whole genetic part, whatever it was learnt from.
    calibration: None for a score that has met no outcome, such as a published or a derived one.
    outside: the factor with which each outside score went into `score`, by name.
    provenance: method, options, versions and test results.
    """

    score: Score
    calibration: Calibration | None = None
    intercept: float = 0.0
    covariates: tuple[Covariate, ...] = ()
    covariate_weights: tuple[float, ...] = ()
    outside: dict[str, float] = field(default_factory=dict)
    provenance: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def published(cls, score: Score) -> Self:
        return cls(score, provenance={"method": "published"})

    @property
    def variants(self) -> pl.DataFrame:
        return self.score.variants

    @property
    def n_variants(self) -> int:
        return self.score.n_variants

    @property
    def terms(self) -> dict[str, float]:
        """The weight of each covariate term, and of each outside score within `score`."""
        names = [term for covariate in self.covariates for term in covariate.terms]
        return dict(zip(names, self.covariate_weights, strict=True)) | self.outside

    def applied_to(
        self,
        score: np.ndarray,
        table: pl.DataFrame,
        departures: np.ndarray | None = None,
        margin: np.ndarray | None = None,
    ) -> Modelled:
        return Modelled(self.covariates, (self.intercept, *self.covariate_weights), score, table, departures, margin)

    def __repr__(self) -> str:
        names = [covariate.name for covariate in self.covariates]
        return f"RiskModel(method={self.provenance.get('method')!r}, n_variants={self.n_variants}, covariates={names})"
