"""Genotypes from hashes, so that any person's call at any variant can be had without the rest."""

import numpy as np
from numpy import uint64

from genorisk.jit import Scalar, kernel, step

SLOTS = 1024


@step
def _hash(a: int, b: int) -> Scalar:
    """SplitMix64's finaliser on a combination of two keys."""
    x = uint64(a) * uint64(0x9E3779B97F4A7C15) + uint64(b) * uint64(0xD1B54A32D192ED03) + uint64(1)
    x = (x ^ (x >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> uint64(27))) * uint64(0x94D049BB133111EB)
    return x ^ (x >> uint64(31))


@kernel
def draw_calls(
    blocks: np.ndarray,
    haplotypes: np.ndarray,
    slots: np.ndarray,
    keys: np.ndarray,
    population: np.ndarray,
    out: np.ndarray,
) -> None:
    """Copies of the counted allele, `out` (variants, people).

    blocks: (blocks, 3), each LD block's number, its inherited segment and its count of variants.
    haplotypes: (blocks, pool), a bit per variant. slots: (blocks, populations, SLOTS) into the pool.
    keys: (people, 3), the person's own, the father's and the mother's.
    """
    carried = np.empty((2, len(keys)), np.uint64)
    first = 0
    for b in range(len(blocks)):
        for side in range(2):
            for i in range(len(keys)):
                grandparent = _hash(keys[i, 0], 2 * blocks[b, 1] + side) & uint64(1)
                slot = _hash(keys[i, 1 + side] + grandparent, blocks[b, 0]) % uint64(SLOTS)
                carried[side, i] = haplotypes[b, slots[b, population[i], slot]]
        for v in range(blocks[b, 2]):
            for i in range(len(keys)):
                out[first + v, i] = ((carried[0, i] >> uint64(v)) & uint64(1)) + (
                    (carried[1, i] >> uint64(v)) & uint64(1)
                )
        first += blocks[b, 2]


@kernel
def correlate(latent: np.ndarray, memory: np.ndarray) -> None:
    """Turn independent normal rows into an autoregressive chain, in place."""
    for v in range(1, len(latent)):
        fresh = np.sqrt(1 - memory[v] ** 2)
        for h in range(latent.shape[1]):
            latent[v, h] = memory[v] * latent[v - 1, h] + fresh * latent[v, h]
