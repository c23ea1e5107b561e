"""Per-person sums over variants that models need: the score, and ancestry coordinates."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from genorisk.genotypes.block import Block
from genorisk.genotypes.matrix import Genotypes

_COPIES = np.array([0.0, 1.0, 2.0, np.nan])
_CALLED = np.array([1.0, 1.0, 1.0, 0.0])


@dataclass(frozen=True)
class Placement:
    """Where a list of variants lies in a genotype matrix.

    Variant `source[i]` of the list is row `rows[i]`; `swapped[i]` if that row counts its other
    allele. A variant that is absent has no entry, and one that the matrix repeats has several.
    """

    source: np.ndarray
    rows: np.ndarray
    swapped: np.ndarray

    @classmethod
    def at(cls, rows: np.ndarray) -> Self:
        return cls(np.arange(len(rows)), rows, np.zeros(len(rows), bool))

    def take(self, entries: np.ndarray) -> Self:
        return type(self)(self.source[entries], self.rows[entries], self.swapped[entries])

    def sums(self, genotypes: Genotypes, values: np.ndarray, label: str | None = None) -> np.ndarray:
        """Each person's sums of `values` (variants, genotype, k). Repeated rows are averaged.

        Values are rounded to a binary grid on which float64 adds exactly, so no bit of a sum
        depends on the order of the variants or on who else is in the file. (Fractional dosages
        leave the grid, and their sums can differ in the last bit.)
        """
        grid = binary_grid(np.abs(values).max(axis=1).sum(axis=0))
        ordered = self.take(np.argsort(self.rows, kind="stable"))
        placed = values[ordered.source] / (grid * np.bincount(self.source)[ordered.source, None, None])
        placed[ordered.swapped] = placed[ordered.swapped][:, [2, 1, 0, 3]]
        np.rint(placed, out=placed)
        start = np.zeros((genotypes.n_people, values.shape[2]))
        return genotypes.sum_blocks(_whole_sums, ordered.rows, start, placed, label=label) * grid


def binary_grid(bound: np.ndarray) -> np.ndarray:
    """A power of two, whose multiples add exactly in float64 while their sums stay within the bound."""
    return 2.0 ** (np.ceil(np.log2(np.maximum(bound, 1e-290))) - 51)


def _whole_sums(block: Block, values: np.ndarray) -> np.ndarray:
    return np.rint(block.sum_over_variants(values))


def deviation_table(frequency: np.ndarray) -> np.ndarray:
    """(variants, 4): g − 2·frequency, and 0 for a missing call."""
    table = _COPIES - 2 * frequency[:, None]
    table[:, 3] = 0
    return table


def importance(weight: np.ndarray, frequency: np.ndarray) -> np.ndarray:
    """Each variant's share of the score's variance, were the variants independent."""
    variance = weight**2 * 2 * frequency * (1 - frequency)
    return variance / max(variance.sum(), 1e-300)


def score_people(
    genotypes: Genotypes, placement: Placement, weight: np.ndarray, frequency: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Everyone's score, and the share of it that their own calls supply."""
    if not len(weight):
        return np.zeros(genotypes.n_people), np.ones(genotypes.n_people)
    values = np.stack(
        [weight[:, None] * deviation_table(frequency), np.outer(importance(weight, frequency), _CALLED)], 2
    )
    score, coverage = placement.sums(genotypes, values, "Scoring").T
    return score, coverage.round(9)


def project_people(
    genotypes: Genotypes, placement: Placement, loadings: np.ndarray, frequency: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Everyone's coordinates (see `Axes.limits`), and the share of the variants they were found from."""
    standardised = (deviation_table(frequency) / np.sqrt(2 * frequency * (1 - frequency))[:, None])[:, :, None]
    per_variant = np.broadcast_to(_CALLED[:, None], standardised.shape) / len(frequency)
    values = np.concatenate([standardised * loadings[:, None, :], standardised**2 * per_variant, per_variant], axis=2)
    sums = placement.sums(genotypes, values)
    return sums[:, :-1] / np.maximum(sums[:, -1:], 1e-9), sums[:, -1]
