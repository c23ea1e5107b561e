"""The prior on effects: none, or one of several normals, with learnt weights and dependence on allele frequency."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

# In squared z-scores. Smaller effects cannot be told from a smaller share of the first.
VARIANCES = np.array([0.5, 3.0, 18.0, 110.0, 700.0])
_POWER, _POWER_SD, _LOG_ODDS_SD = 0.4, 0.3, 4.0
_LONGEST_STEP = 1.5
_NEARLY_ALL = 7.0  # As log-odds of an effect.


@dataclass(frozen=True)
class MixturePrior:
    """Each chain's parameters, (chains, normals + 1): each normal's log-odds against no effect, then a power.

    A standardised effect's variance is multiplied by (variant's variance / 0.3) to that power: at 0
    all variants explain as much, and at 1 all alleles have effects of one size.
    """

    parameters: np.ndarray
    start: np.ndarray
    variances: np.ndarray

    @classmethod
    def first(cls, signal: np.ndarray, n_variants: int, variances: np.ndarray = VARIANCES) -> Self:
        """Each chain's guess at the sum of squared effects, spread evenly over the normals."""
        expected = signal[:, None] / (len(variances) * variances)
        start = np.c_[np.log(np.minimum(expected / n_variants, 0.1)), np.full(len(signal), _POWER)]
        return cls(start, start, variances)

    @property
    def odds(self) -> np.ndarray:
        return np.exp(self.parameters[:, :-1])

    @property
    def shares(self) -> np.ndarray:
        return self.odds / (1 + self.odds.sum(axis=1, keepdims=True))

    @property
    def power(self) -> np.ndarray:
        return self.parameters[:, -1]

    @property
    def is_nearly_infinitesimal(self) -> bool:
        """Whether the last chain gives a tenth of the variants the smallest effects, and those most of the variance."""
        variance = self.shares[-1] * self.variances
        return bool(self.shares[-1, 0] > 0.1 and variance[0] > 2 / 3 * variance.sum())

    def infinitesimal(self) -> Self:
        """As much variance as the chains' mean, spread evenly over all standardised effects."""
        parameters = np.tile([_NEARLY_ALL, 0.0], (len(self.parameters), 1))
        return type(self)(parameters, parameters, (self.shares @ self.variances).mean(keepdims=True))

    def updated(self, scores: np.ndarray, n_variants: np.ndarray, gain: float = 1.0) -> Self:
        """`gain` of a step towards the maximum of the marginal likelihood, from `scores` (blocks, chains, parameters).

        Blocks are nearly independent, so the sum of their scores' outer products is the information, with LD allowed
        for. That gives a Newton step for the small effects, where EM would crawl; for the few large ones EM's own
        step is the longer.
        """
        score, products = gain * scores.sum(axis=0), scores.transpose(1, 2, 0) @ scores.transpose(1, 0, 2)
        precision = np.r_[np.full(len(self.variances), _LOG_ODDS_SD), _POWER_SD] ** -2.0
        slope = score - precision * (self.parameters - self.start)
        # The added diagonal keeps nearly interchangeable normals from trading huge steps.
        damping = np.eye(len(precision)) * (precision + 1 + 0.1 * np.diagonal(products, axis1=1, axis2=2))[:, None]
        step = np.linalg.solve(products + damping, slope[:, :, None])[:, :, 0]
        # The likelihood is quadratic in the shares, not their logs.
        step[:, :-1] = np.log(np.maximum(1 + step[:, :-1], 0.35))
        expected = self.shares * n_variants[:, None]
        em = np.log((np.maximum(expected + score[:, :-1], 0) + 0.1) / (expected + 0.1))
        step[:, :-1] = np.where((em * step[:, :-1] > 0) & (np.abs(em) > np.abs(step[:, :-1])), em, step[:, :-1])
        parameters = self.parameters + np.clip(step, -_LONGEST_STEP, _LONGEST_STEP)
        return replace(self, parameters=np.c_[np.minimum(parameters[:, :-1], 3), np.clip(parameters[:, -1], 0, 1)])
