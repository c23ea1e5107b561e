"""The prior on effects: none, or one of five normals, with learnt weights and dependence on allele frequency."""

from dataclasses import dataclass
from typing import Self

import numpy as np

# In squared z-scores. Smaller effects cannot be told from a smaller share of the first.
VARIANCES = np.array([0.5, 3.0, 18.0, 110.0, 700.0])
N_PARAMETERS = len(VARIANCES) + 1
_POWER, _POWER_SD, _LOG_ODDS_SD = 0.4, 0.3, 4.0
_LONGEST_STEP = 1.5


@dataclass(frozen=True)
class MixturePrior:
    """Each training set's parameters, (sets, N_PARAMETERS): each normal's log-odds against no effect, then a power.

    A standardised effect's variance is multiplied by (variant's variance / 0.3) to that power: at 0
    all variants explain as much, and at 1 all alleles have effects of one size.
    """

    parameters: np.ndarray
    start: np.ndarray

    @classmethod
    def first(cls, genetic_variance: np.ndarray, n_variants: int) -> Self:
        """A typical genetic variance in squared z-scores, spread evenly over the normals."""
        expected = genetic_variance[:, None] / (len(VARIANCES) * VARIANCES)
        start = np.c_[np.log(np.minimum(expected / n_variants, 0.1)), np.full(len(genetic_variance), _POWER)]
        return cls(start, start)

    @property
    def odds(self) -> np.ndarray:
        return np.exp(self.parameters[:, :-1])

    @property
    def shares(self) -> np.ndarray:
        return self.odds / (1 + self.odds.sum(axis=1, keepdims=True))

    @property
    def power(self) -> np.ndarray:
        return self.parameters[:, -1]

    def updated(self, score: np.ndarray, products: np.ndarray, n_variants: np.ndarray) -> Self:
        """One step towards the maximum of the marginal likelihood.

        `score` sums the blocks' scores, and `products` their outer products. Blocks are nearly
        independent, so the latter is the information, with LD allowed for. That gives a Newton step
        for the small effects, where EM would crawl; for the few large ones EM's own step is the longer.
        """
        precision = np.r_[np.full(len(VARIANCES), _LOG_ODDS_SD), _POWER_SD] ** -2.0
        slope = score - precision * (self.parameters - self.start)
        # The added diagonal keeps nearly interchangeable normals from trading huge steps.
        damping = np.eye(N_PARAMETERS) * (precision + 1 + 0.1 * np.diagonal(products, axis1=1, axis2=2))[:, None]
        step = np.linalg.solve(products + damping, slope[:, :, None])[:, :, 0]
        step[:, :-1] = np.log(
            np.maximum(1 + step[:, :-1], 0.35)
        )  # The likelihood is quadratic in the shares, not their logs.
        expected = self.shares * n_variants[:, None]
        em = np.log((np.maximum(expected + score[:, :-1], 0) + 0.1) / (expected + 0.1))
        step[:, :-1] = np.where((em * step[:, :-1] > 0) & (np.abs(em) > np.abs(step[:, :-1])), em, step[:, :-1])
        parameters = self.parameters + np.clip(step, -_LONGEST_STEP, _LONGEST_STEP)
        return type(self)(np.c_[np.minimum(parameters[:, :-1], 3), np.clip(parameters[:, -1], 0, 1)], self.start)
