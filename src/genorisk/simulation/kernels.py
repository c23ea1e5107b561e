"""Genotypes from hashes, so that any person's call at any variant can be had without the rest."""

import numpy as np
from numpy import uint64

from genorisk.runtime.hashing import mix
from genorisk.runtime.jit import Scalar, kernel, step

SLOTS = 1024


@step
def _inherited(keys: np.ndarray, person: int, side: int, segment: int) -> Scalar:
    """The key of the grandparent's chromosome that this copy of a segment came from."""
    return keys[person, 1 + side] + (mix(keys[person, 0], 2 * segment + side) & uint64(1))


@step
def _slot(chromosome: Scalar, place: int, reach: int) -> Scalar:
    """A chromosome copies one haplotype for 2**reach places on end. Where it changes depends on its key."""
    phase = (chromosome >> uint64(8)) & ((uint64(1) << uint64(reach)) - uint64(1))
    return mix(chromosome, (uint64(place) + phase) >> uint64(reach)) % uint64(SLOTS)


@kernel
def draw_calls(
    blocks: np.ndarray,
    haplotypes: np.ndarray,
    slots: np.ndarray,
    reach: int,
    keys: np.ndarray,
    population: np.ndarray,
    sides: tuple[int, int],
    out: np.ndarray,
) -> None:
    """Copies of the counted allele, `out` (variants, people).

    blocks: (blocks, 3), each block's place, its inherited segment and its count of variants.
    haplotypes: (blocks, pool), a bit per variant. slots: (blocks, populations, SLOTS) into the pool.
    keys: (people, 3), the person's own, the father's and the mother's.
    sides: what the father's and the mother's copy count for; (1, 2) keeps the phase.
    """
    carried = np.empty((2, len(keys)), np.uint64)
    first = 0
    for b in range(len(blocks)):
        for side in range(2):
            for i in range(len(keys)):
                slot = _slot(_inherited(keys, i, side, blocks[b, 1]), blocks[b, 0], reach)
                carried[side, i] = haplotypes[b, slots[b, population[i], slot]]
        for v in range(blocks[b, 2]):
            for i in range(len(keys)):
                paternal, maternal = (carried[0, i] >> uint64(v)) & uint64(1), (carried[1, i] >> uint64(v)) & uint64(1)
                out[first + v, i] = paternal * uint64(sides[0]) + maternal * uint64(sides[1])
        first += blocks[b, 2]


@kernel
def sum_over_copies(
    blocks: np.ndarray,
    haplotypes: np.ndarray,
    slots: np.ndarray,
    reach: int,
    keys: np.ndarray,
    values: np.ndarray,
    out: np.ndarray,
) -> None:
    """Σ g and Σ g · value for each variant, `out` (2, variants), over people of one population.

    As `draw_calls`, but with `slots` (blocks, SLOTS). People are summed by the haplotype that they carry, so no
    genotype is ever made, and a block costs as much as one variant would.
    """
    chromosomes = np.empty(2 * len(keys), np.uint64)
    drawn = np.empty(2 * len(keys), np.uint16)
    by_slot, by_haplotype = np.empty((SLOTS, 2)), np.empty((2, haplotypes.shape[1]))
    first = 0
    for b in range(len(blocks)):
        if b == 0 or blocks[b, 1] != blocks[b - 1, 1]:
            for copy in range(len(chromosomes)):
                chromosomes[copy] = _inherited(keys, copy // 2, copy % 2, blocks[b, 1])
        if b == 0 or blocks[b, 0] != blocks[b - 1, 0] or blocks[b, 1] != blocks[b - 1, 1]:
            place = blocks[b, 0]
            for copy in range(len(chromosomes)):
                drawn[copy] = _slot(chromosomes[copy], place, reach)
            by_slot[:] = 0
            for copy in range(len(chromosomes)):
                by_slot[drawn[copy], 0] += 1
                by_slot[drawn[copy], 1] += values[copy >> 1]
        by_haplotype[:] = 0
        for slot in range(SLOTS):
            by_haplotype[0, slots[b, slot]] += by_slot[slot, 0]
            by_haplotype[1, slots[b, slot]] += by_slot[slot, 1]
        for v in range(blocks[b, 2]):
            copies, total = 0.0, 0.0
            for haplotype in range(haplotypes.shape[1]):
                carries = (haplotypes[b, haplotype] >> uint64(v)) & uint64(1) == 1
                copies += by_haplotype[0, haplotype] if carries else 0.0
                total += by_haplotype[1, haplotype] if carries else 0.0
            out[0, first + v], out[1, first + v] = copies, total
        first += blocks[b, 2]


@kernel
def correlate(latent: np.ndarray, memory: np.ndarray) -> None:
    """Turn independent normal rows into an autoregressive chain, in place."""
    for v in range(1, len(latent)):
        fresh = np.sqrt(1 - memory[v] ** 2)
        for h in range(latent.shape[1]):
            latent[v, h] = memory[v] * latent[v - 1, h] + fresh * latent[v, h]
