"""Every variant, standardised within each training set, without ever being unpacked."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from genorisk.genotypes import ABSENT, DOSE, SQUARE, Block, Genotypes, Groups, PersonWeights, Sources
from genorisk.selection.null_model import NullModel


@dataclass(frozen=True)
class Residuals:
    """float32 (repeats · sets, everyone in the file)."""

    values: np.ndarray

    @cached_property
    def weights(self) -> PersonWeights:
        return PersonWeights.of((DOSE, self.values.T), (ABSENT, self.values.T))

    @cached_property
    def totals(self) -> np.ndarray:
        return self.values.sum(axis=1, dtype=float).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Genome:
    """The variants that pass QC in some set of `people`. `mean` and `scale` (1/SD) are float32 (variants, sets).

    A variant that fails in a set has scale 0 there, and so plays no part in it.
    """

    calls: Sources
    people: np.ndarray
    nulls: Sequence[NullModel]
    rows: np.ndarray
    mean: np.ndarray
    scale: np.ndarray

    def residuals(self, values: np.ndarray) -> Residuals:
        """From (repeats · sets, training people)."""
        return Residuals(_for_everyone(self.calls, self.people, values))

    def correlate(self, block: Block, index: np.ndarray | slice, residuals: Residuals) -> np.ndarray:
        """Σ standardised variant · residual, (block's variants, repeats, sets)."""
        shape = len(block), -1, len(self.nulls)
        dose, absent = (part.reshape(shape) for part in np.hsplit(block.sum_over_people(residuals.weights), 2))
        called = residuals.totals.reshape(shape[1:]) - absent
        return (dose - self.mean[index, None] * called) * self.scale[index, None]

    def score(self, block: Block, index: np.ndarray | slice, coefficients: np.ndarray) -> np.ndarray:
        """Σ standardised variant · coefficient over the block, float32 (everyone in the file, sets)."""
        weights, values = coefficients * self.scale[index], np.zeros((len(block), 4, len(self.nulls)), np.float32)
        for copies in range(3):
            values[:, copies] = (copies - self.mean[index]) * weights
        return block.sum_over_variants(values)

    @classmethod
    def of(cls, genotypes: Genotypes, people: np.ndarray, nulls: Sequence[NullModel], passed: np.ndarray) -> Self:
        """`passed` is boolean (sets, all variants)."""
        rows = np.flatnonzero(passed.any(axis=0))
        members = _for_everyone(genotypes.calls, people, np.array([null.members for null in nulls])).T
        groups, weights = Groups(members.T > 0), PersonWeights.of((DOSE, members), (SQUARE, members), (ABSENT, members))
        sizes = members.sum(axis=0, dtype=float)
        mean, scale = np.empty((2, len(rows), len(sizes)), np.float32)

        def describe(block: Block, span: slice) -> None:
            if genotypes.has_dosages:
                total, squares, absent = np.hsplit(block.sum_over_people(weights).astype(float), 3)
            else:
                _, ones, twos, absent = np.moveaxis(block.counts(groups), 2, 0)
                total, squares = ones + 2.0 * twos, ones + 4.0 * twos
            mean[span] = exact = total / np.maximum(sizes - absent, 1)
            variance = np.maximum(squares - exact * total, 0) / sizes
            scale[span] = (passed[:, rows[span]].T & (variance > 1e-6)) / np.sqrt(variance + 1e-30)

        list(genotypes.map_blocks(describe, rows, "Standardising"))
        return cls(genotypes.calls, people, nulls, rows, mean, scale)

    def given_covariates(self, genotypes: Genotypes) -> Self:
        """Scaled instead by the SD that the unpenalised columns leave unexplained, as the last set finds it."""
        null = self.nulls[-1]
        if len(null.basis) == 1:
            return self
        weights = self.residuals(null.basis[1:] * null.variance).weights
        dose, absent = np.hsplit(genotypes.sum_over_people(self.rows, weights), 2)
        explained = (((dose + self.mean[:, -1:] * absent) * self.scale[:, -1:]) ** 2).sum(axis=1) / null.variance.sum()
        return replace(self, scale=self.scale / np.sqrt(np.maximum(1 - explained, 0.05), dtype=np.float32)[:, None])


def _for_everyone(calls: Sources, people: np.ndarray, values: np.ndarray) -> np.ndarray:
    """From (k, listed people) to float32 (k, everyone in the file)."""
    spread = np.zeros((len(values), calls.n_people), np.float32)
    spread[:, people] = values
    return spread
