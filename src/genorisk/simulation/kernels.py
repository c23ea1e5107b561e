"""Genotypes from hashes, so that any person's call at any variant can be had without the rest."""

import numpy as np
from numpy import uint64

from genorisk.runtime.hashing import mix
from genorisk.runtime.jit import kernel

SLOTS = 1024


@kernel
def draw_calls(
    blocks: np.ndarray,
    haplotypes: np.ndarray,
    slots: np.ndarray,
    keys: np.ndarray,
    population: np.ndarray,
    sides: tuple[int, int],
    out: np.ndarray,
) -> None:
    """Copies of the counted allele, `out` (variants, people).

    blocks: (blocks, 3), each LD block's number, its inherited segment and its count of variants.
    haplotypes: (blocks, pool), a bit per variant. slots: (blocks, populations, SLOTS) into the pool.
    keys: (people, 3), the person's own, the father's and the mother's.
    sides: what the father's and the mother's copy count for; (1, 2) keeps the phase.
    """
    carried = np.empty((2, len(keys)), np.uint64)
    first = 0
    for b in range(len(blocks)):
        for side in range(2):
            for i in range(len(keys)):
                grandparent = mix(keys[i, 0], 2 * blocks[b, 1] + side) & uint64(1)
                slot = mix(keys[i, 1 + side] + grandparent, blocks[b, 0]) % uint64(SLOTS)
                carried[side, i] = haplotypes[b, slots[b, population[i], slot]]
        for v in range(blocks[b, 2]):
            for i in range(len(keys)):
                paternal, maternal = (carried[0, i] >> uint64(v)) & uint64(1), (carried[1, i] >> uint64(v)) & uint64(1)
                out[first + v, i] = paternal * uint64(sides[0]) + maternal * uint64(sides[1])
        first += blocks[b, 2]


@kernel
def correlate(latent: np.ndarray, memory: np.ndarray) -> None:
    """Turn independent normal rows into an autoregressive chain, in place."""
    for v in range(1, len(latent)):
        fresh = np.sqrt(1 - memory[v] ** 2)
        for h in range(latent.shape[1]):
            latent[v, h] = memory[v] * latent[v - 1, h] + fresh * latent[v, h]
