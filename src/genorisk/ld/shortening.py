"""The score of at most so many variants that is closest to a whole one.

The largest weights would be a poor choice: a signal's weight is shared among its proxies. Instead, in each block,
variants are added one at a time by how much of the whole score they recover, and are then weighted afresh.
"""

import numpy as np

from genorisk.ld.matrix import Blocks, Ld

_RIDGE = 0.02
_NEGLIGIBLE = 1e-3  # The share of the score's variance that all the places could still gain.


def shortened(weights: np.ndarray, ld: Ld, most: int) -> np.ndarray:
    """Weights for the LD's variants, of which at most `most` are not 0. Only variants with a weight are used."""
    if np.count_nonzero(weights) <= most:
        return weights
    sd = np.sqrt(ld.variants["variance"].to_numpy())
    effects = weights * sd
    least = _NEGLIGIBLE * (effects @ effects) / most
    tasks = {region: (effects[span], least, most) for region, span in enumerate(ld.spans)}
    gains = np.concatenate(list(ld.map(_gains, tasks, "Choosing variants")))
    chosen = np.zeros(len(gains), bool)
    chosen[np.argsort(-gains, kind="stable")[:most]] = True
    chosen &= gains > 0
    choices = {region: (effects[span], chosen[span]) for region, span in enumerate(ld.spans)}
    return np.concatenate(list(ld.map(_refit, choices))) / sd


def score_variance(weights: np.ndarray, ld: Ld) -> float:
    """Of the score among the panel's people, as far as its blocks tell."""
    effects = weights * np.sqrt(ld.variants["variance"].to_numpy())
    return sum(ld.map(_variance, {region: effects[span] for region, span in enumerate(ld.spans)}))


def _variance(blocks: Blocks, effects: np.ndarray) -> float:
    own = [effects[blocks.span(block)].astype(np.float32) for block in range(len(blocks))]
    return sum(float(part @ blocks.correlations(block) @ part) for block, part in enumerate(own))


def _weighted(blocks: Blocks, block: int, effects: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A block's variants that have an effect, numbered as `effects` is, and their shrunk correlations."""
    members = np.flatnonzero(effects[blocks.span(block)])
    correlation = blocks.correlations(block, members) * np.float32(1 - _RIDGE)
    np.fill_diagonal(correlation, 1)
    return blocks.edges[block] + members, correlation


def _gains(blocks: Blocks, task: tuple[np.ndarray, float, int]) -> np.ndarray:
    """What each variant adds in its turn, and never more than those before it. This is a pivoted Cholesky."""
    effects, least, most = task
    gains = np.zeros(len(effects))
    for block in range(len(blocks)):
        own, correlation = _weighted(blocks, block, effects)
        covariance, variance = correlation @ effects[own].astype(np.float32), np.ones(len(own), np.float32)
        factor, gain = np.empty((min(most, len(own)), len(own)), np.float32), np.inf
        for turn in range(len(factor)):
            best = np.argmax(covariance**2 / variance)
            gain = min(gain * (1 - 1e-9), float(covariance[best] ** 2 / variance[best]))
            if gain < least:
                break
            gains[own[best]], pivot = gain, np.sqrt(variance[best])
            factor[turn] = (correlation[best] - factor[:turn, best] @ factor[:turn]) / pivot
            covariance -= factor[turn] * (covariance[best] / pivot)
            variance -= factor[turn] ** 2
            variance[best] = np.inf
    return gains


def _refit(blocks: Blocks, task: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    effects, chosen = task
    refitted = np.zeros(len(effects))
    for block in range(len(blocks)):
        if chosen[blocks.span(block)].any():
            own, correlation = _weighted(blocks, block, effects)
            rows = correlation[chosen[own]].astype(float)
            refitted[own[chosen[own]]] = np.linalg.solve(rows[:, chosen[own]], rows @ effects[own])
    return refitted
