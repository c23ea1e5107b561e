"""Every variant, standardised within each training set, without ever being unpacked."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from genorisk.fitting.training_sets import TrainingSets
from genorisk.genotypes import ABSENT, DOSE, SQUARE, Block, Groups, PersonWeights

_COPIES = np.array([0.0, 1.0, 2.0])


@dataclass(frozen=True)
class Genome:
    """The variants that pass QC in some set. `mean` and `scale` (1/SD) are (variants, sets).

    A variant that fails in a set has scale 0 there, and so plays no part in it.
    """

    sets: TrainingSets
    rows: np.ndarray
    mean: np.ndarray
    scale: np.ndarray

    @classmethod
    def of(cls, sets: TrainingSets) -> Self:
        genotypes, rows = sets.cohort.genotypes, np.flatnonzero(sets.screen.passed.any(axis=0))
        members = _spread(sets, np.array([null.members for null in sets.nulls]))
        groups, weights = Groups(members.T > 0), PersonWeights.of((DOSE, members), (SQUARE, members), (ABSENT, members))
        sizes = members.sum(axis=0)
        mean, scale = np.empty((len(rows), len(sizes))), np.empty((len(rows), len(sizes)), np.float32)

        def describe(block: Block, span: slice) -> None:
            if genotypes.has_dosages:
                total, squares, absent = np.hsplit(block.sum_over_people(weights).astype(float), 3)
            else:
                _, ones, twos, absent = np.moveaxis(block.counts(groups), 2, 0)
                total, squares = ones + 2.0 * twos, ones + 4.0 * twos
            mean[span] = total / np.maximum(sizes - absent, 1)
            variance = np.maximum(squares - mean[span] * total, 0) / sizes
            scale[span] = (sets.screen.passed[:, rows[span]].T & (variance > 1e-6)) / np.sqrt(variance + 1e-30)

        list(genotypes.map_blocks(describe, rows))
        return cls(sets, rows, mean, scale)

    def given_covariates(self) -> Self:
        """Scaled instead by the SD that the unpenalised columns leave unexplained, as the last set finds it."""
        null = self.sets.nulls[-1]
        if len(null.basis) == 1:
            return self
        columns = _spread(self.sets, null.basis[1:] * null.variance)
        sums = self.sets.cohort.genotypes.sum_over_people(
            self.rows, PersonWeights.of((DOSE, columns), (ABSENT, columns))
        )
        dose, absent = np.hsplit(sums, 2)
        explained = (((dose + self.mean[:, -1:] * absent) * self.scale[:, -1:]) ** 2).sum(axis=1) / null.variance.sum()
        return replace(self, scale=(self.scale / np.sqrt(np.maximum(1 - explained, 0.05))[:, None]).astype(np.float32))

    def weights(self, residuals: np.ndarray) -> PersonWeights:
        """From (k, training people), for `correlate`."""
        columns = _spread(self.sets, residuals)
        return PersonWeights.of((DOSE, columns), (ABSENT, columns))

    def correlate(
        self, block: Block, index: np.ndarray | slice, weights: PersonWeights, totals: np.ndarray
    ) -> np.ndarray:
        """Σ standardised variant · residual, (block's variants, repeats, sets). `totals` are the residuals' sums."""
        n_sets = self.mean.shape[1]
        dose, absent = (part.reshape(len(block), -1, n_sets) for part in np.hsplit(block.sum_over_people(weights), 2))
        mean = self.mean[index, None].astype(np.float32)
        return (dose - mean * (totals.reshape(-1, n_sets).astype(np.float32) - absent)) * self.scale[index, None]

    def gradient(self, residuals: np.ndarray) -> np.ndarray:
        """`correlate` for all variants, in one pass. `residuals` is (repeats · sets, training people)."""
        weights, totals = self.weights(residuals), residuals.sum(axis=1, dtype=float)
        blocks = self.sets.cohort.genotypes.map_blocks(
            lambda block, span: self.correlate(block, span, weights, totals), self.rows, block_size=4096
        )
        return np.concatenate(list(blocks))

    def score(self, block: Block, index: np.ndarray | slice, coefficients: np.ndarray) -> np.ndarray:
        """Σ standardised variant · coefficient over the block, (everyone in the file, sets)."""
        values = np.zeros((len(block), 4, coefficients.shape[1]))
        values[:, :3] = (_COPIES[:, None] - self.mean[index, None]) * (coefficients * self.scale[index])[:, None]
        return block.sum_over_variants(values)


def _spread(sets: TrainingSets, values: np.ndarray) -> np.ndarray:
    """From (k, training people) to (everyone in the file, k)."""
    columns = np.zeros((sets.cohort.genotypes.n_people, len(values)), np.float32)
    columns[sets.people] = values.T
    return columns
