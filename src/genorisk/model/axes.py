"""Ancestry axes: the part of a model that places people relative to its training set."""

from dataclasses import dataclass

import numpy as np
import polars as pl


@dataclass(frozen=True)
class Axes:
    """Principal components of the training people. They never enter the score.

    variants: the thinned variants, with their training `frequency`.
    loadings: (variants, components), on standardised genotypes and corrected for shrinkage.
    limits: (2, components + 1), the usual range of each coordinate and, last, of the mean squared
        standardised genotype, which exposes an ancestry that no axis points to.
    """

    variants: pl.DataFrame
    loadings: np.ndarray
    limits: np.ndarray

    @property
    def n_components(self) -> int:
        return self.loadings.shape[1]

    def unusual(self, coordinates: np.ndarray) -> np.ndarray:
        """Who lies outside the training people's range."""
        return ((coordinates < self.limits[0]) | (coordinates > self.limits[1])).any(axis=1)
