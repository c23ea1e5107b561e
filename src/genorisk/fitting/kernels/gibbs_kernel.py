"""Gibbs sampling of effects within blocks of LD, given everything outside the block.

Effects are in z-units: a variant's evidence is N(effect, 1). A chain is one block in one training
set. All chains take their j-th variant together, which is what fills the vector lanes.
"""

import numpy as np
from numpy import float32, uint32

from genorisk.runtime.jit import Scalar, exp32, kernel, step

BLOCK = 64


@step
def _advanced(x: int) -> Scalar:
    """The next state of a counter, which `_uniform` hashes."""
    return uint32(x + 0x9E3779B9)


@step
def _uniform(x: Scalar) -> Scalar:
    x = uint32(uint32(x ^ (x >> 16)) * uint32(0x21F0AAAD))
    x = uint32(uint32(x ^ (x >> 15)) * uint32(0x735A2D97))
    return (float32(np.int32(x >> 9)) + float32(0.5)) * float32(2.0**-23)


@step
def _draw_effect(random: np.ndarray, chain: int, z: float, shrinkage: float) -> Scalar:
    first = _advanced(random[chain])
    random[chain] = _advanced(first)
    normal = np.sqrt(float32(-2) * np.log(_uniform(first))) * np.cos(float32(2 * np.pi) * _uniform(random[chain]))
    return float32(shrinkage * z + np.sqrt(shrinkage) * normal)


@step
def _set_effect(
    correlations: np.ndarray, field: np.ndarray, effects: np.ndarray, j: int, chain: int, value: float
) -> None:
    change, effects[j, chain] = value - effects[j, chain], value
    for other in range(len(field)):
        field[other] -= correlations[other] * change


@kernel
def sample_chains(
    correlation: np.ndarray,
    field: np.ndarray,
    effects: np.ndarray,
    variances: np.ndarray,
    odds: np.ndarray,
    random: np.ndarray,
    burn_in: int,
    sweeps: int,
    chances: np.ndarray,
    moments: np.ndarray,
) -> None:
    """Advance the chains, and add each sweep's conditional expectations to `chances` and `moments`.

    correlation: (blocks, BLOCK, BLOCK); chain c belongs to block c // sets.
    field: (chains, BLOCK), the evidence that the sampled `effects` (BLOCK, chains) leave unexplained.
    variances, odds: (BLOCK, components, chains), the prior; odds are against no effect.
    chances: the same shape, each component's probability.
    moments: (2, BLOCK, chains), the effect's mean, and the slope of the log-likelihood in log variance.
    """
    _, components, chains = variances.shape
    sets = chains // len(correlation)
    shrinkage, base = np.empty_like(variances), np.empty_like(variances)
    for j in range(BLOCK):
        for k in range(components):
            for c in range(chains):
                shrinkage[j, k, c] = variances[j, k, c] / (float32(1) + variances[j, k, c])
                base[j, k, c] = odds[j, k, c] / np.sqrt(float32(1) + variances[j, k, c])
    z, total, null = np.empty(chains, float32), np.empty(chains, float32), np.empty(chains, float32)
    weight, pick = np.empty((components, chains), float32), np.empty(chains, float32)
    large, places, allowed = np.empty((BLOCK * chains, 3), np.int64), np.empty(BLOCK, float32), np.empty(BLOCK, float32)
    for sweep in range(burn_in + sweeps):
        share, n_large = float32((sweep >= burn_in) / sweeps), 0
        for j in range(BLOCK):
            for c in range(chains):
                z[c] = field[c, j] + effects[j, c]
            # Exponents are taken relative to the widest component's, which cannot overflow.
            widest, mean, slope = shrinkage[j, components - 1], moments[0, j], moments[1, j]
            for c in range(chains):
                total[c] = null[c] = exp32(float32(-0.5) * z[c] * z[c] * widest[c])
            for k in range(components):
                own, prior, out = shrinkage[j, k], base[j, k], weight[k]
                for c in range(chains):
                    out[c] = prior[c] * exp32(float32(0.5) * z[c] * z[c] * (own[c] - widest[c]))
                    total[c] += out[c]
            for c in range(chains):
                random[c] = _advanced(random[c])
                pick[c] = _uniform(random[c]) * total[c] - null[c]
                total[c] = share / total[c]
            for k in range(components):
                own, out, chance = shrinkage[j, k], weight[k], chances[j, k]
                for c in range(chains):
                    chance[c] += out[c] * total[c]
                for c in range(chains):
                    part = out[c] * total[c] * own[c]
                    mean[c] += part * z[c]
                    slope[c] += part * float32(0.5) * (z[c] * z[c] * (float32(1) - own[c]) - float32(1))
            for c in range(chains):
                if pick[c] <= 0 and effects[j, c] == 0:
                    continue
                k, drawn = -1, float32(0)
                if pick[c] > 0:
                    k = 0
                    while k < components - 1 and pick[c] > weight[k, c]:
                        pick[c], k = pick[c] - weight[k, c], k + 1
                    drawn = _draw_effect(random, c, z[c], shrinkage[j, k, c])
                _set_effect(correlation[c // sets, j], field[c], effects, j, c, drawn)
                if k > 0:
                    large[n_large, 0], large[n_large, 1], large[n_large, 2], n_large = j, k, c, n_large + 1
        # One variant at a time, a strong signal would stay with the first proxy that took it. So each is
        # lifted out and put back on any free variant of its block, in proportion to that one's evidence.
        for i in range(n_large):
            j, k, c = large[i, 0], large[i, 1], large[i, 2]
            _set_effect(correlation[c // sets, j], field[c], effects, j, c, float32(0))
            peak = float32(0)
            for j in range(BLOCK):
                free = effects[j, c] == 0 and base[j, k, c] > 0
                places[j] = float32(0.5) * field[c, j] * field[c, j] * shrinkage[j, k, c] * free
                allowed[j], peak = base[j, k, c] * free, max(peak, places[j])
            for j in range(BLOCK):
                places[j] = allowed[j] * exp32(places[j] - peak)
            random[c] = _advanced(random[c])
            left, j = _uniform(random[c]) * places.sum(), large[i, 0]
            for other in range(BLOCK):
                if left > 0 and places[other] > 0:
                    left, j = left - places[other], other
            _set_effect(
                correlation[c // sets, j],
                field[c],
                effects,
                j,
                c,
                _draw_effect(random, c, field[c, j], shrinkage[j, k, c]),
            )
