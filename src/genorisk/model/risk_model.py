"""The one kind of model that every method yields."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from genorisk.model.axes import Axes
from genorisk.model.covariates import Covariate, design_matrix
from genorisk.model.distribution import Binned
from genorisk.model.risk import RiskScale
from genorisk.model.score import Score
from genorisk.model.windows import Windows
from genorisk.regression import linear_predictor

VARIANT_KEY = ["chrom", "pos", "id", "allele", "other"]


@dataclass(frozen=True, eq=False)
class RiskModel:
    """log-odds = intercept + Σ covariate weight · term + score, score = Σ weight · (g − 2·frequency).

    variants: `VARIANT_KEY`, then `weight` per copy of `allele` and its training `frequency`. If
        there is a `pairwise`, 1 marks a row of a split site whose count takes in the other rows' alleles.
    anchors: other training variants, by which a target's strand and build are recognised.
    control_scores: out-of-fold scores of the training controls, for percentiles.
    score_by_ancestry: the score's regression on an intercept and the axes.
    provenance: method, options, versions and test results.
    published: the scores that some of the covariates are, under the same names.
    windows: what a missing call takes in place of 2·frequency, after `--fill window`.
    """

    variants: pl.DataFrame
    intercept: float
    covariates: tuple[Covariate, ...]
    covariate_weights: tuple[float, ...]
    case_fraction: float
    control_scores: Binned
    risk_scale: RiskScale
    anchors: pl.DataFrame
    axes: Axes | None = None
    score_by_ancestry: tuple[float, ...] = ()
    provenance: dict[str, Any] = field(default_factory=dict)
    published: tuple[Score, ...] = ()
    windows: Windows | None = None

    @property
    def n_variants(self) -> int:
        return len(self.variants)

    @property
    def mean_sum(self) -> float:
        """Σ weight · 2·frequency: what the score is less than the plain weighted sum that other tools compute."""
        return float(2 * self.variants["weight"].to_numpy() @ self.variants["frequency"].to_numpy())

    @property
    def terms(self) -> dict[str, float]:
        """Each covariate term's weight."""
        names = [term for covariate in self.covariates for term in covariate.terms]
        return dict(zip(names, self.covariate_weights, strict=True))

    def log_odds(self, score: np.ndarray, table: pl.DataFrame) -> np.ndarray:
        """Study log-odds; NaN for anyone with a missing covariate or a level never trained on."""
        design = design_matrix(self.covariates, table, len(score))
        log_odds = score + linear_predictor(design, (self.intercept, *self.covariate_weights))
        for covariate in self.covariates:
            log_odds[~covariate.known(table[covariate.name])] = np.nan
        return log_odds

    def adjusted(self, score: np.ndarray, coordinates: np.ndarray) -> np.ndarray:
        """The score less what ancestry predicts of it."""
        return score - linear_predictor(np.c_[np.ones(len(score)), coordinates[:, :-1]], self.score_by_ancestry)

    def __repr__(self) -> str:
        names = [covariate.name for covariate in self.covariates]
        return f"RiskModel(method={self.provenance.get('method')!r}, n_variants={self.n_variants}, covariates={names})"
