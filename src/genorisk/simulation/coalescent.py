"""A genome whose LD follows distance: the pool comes from a coalescent, and people are mosaics of the pool."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from genorisk.errors import InputError
from genorisk.options.simulation import SimulateOptions
from genorisk.runtime import parallel
from genorisk.simulation.coalescent_kernel import draw_haplotypes
from genorisk.simulation.genome import CHUNK, LONGEST_BLOCK, MEGABASES, POOL, Genome, HaplotypeBlocks, packed_blocks

EFFECTIVE_SIZE = 6000  # Gives about the LD of people of European ancestry.
_HOTSPOT_SHARE = 0.85
_BASES_TO_A_HOTSPOT = 60_000
_BASES_OF_ONE_RATE = 2_000_000
_PLACES_IN_A_CENTIMORGAN = 32
_REACH = 6  # A chromosome copies one haplotype for 2**6 places, or 2 cM.
_PLACES_IN_A_CHROMOSOME = 1 << 24


@dataclass(frozen=True)
class CoalescentGenome(Genome):
    """For each variant: its `chromosome` from 0, its `genetic_position` in cM, and `pool`, a bit per haplotype.

    slots: (chromosomes, populations, SLOTS).
    """

    chromosome: np.ndarray
    genetic_position: np.ndarray
    pool: np.ndarray
    slots: np.ndarray

    @classmethod
    def of(cls, options: SimulateOptions) -> Self:
        nothing = np.empty(0)
        outline = cls(options, nothing, nothing, nothing, nothing)
        chromosome, position = outline.places(parallel.random_stream(options.seed, "variants"))
        pool, genetic_position = np.zeros((options.variants, POOL // 8), np.uint8), np.zeros(options.variants)

        def fill(number: int) -> None:
            rows = slice(*np.searchsorted(chromosome, [number, number + 1]))
            random = parallel.random_stream(options.seed, "coalescent", number)
            steps = _genetic_steps(position[rows], random)
            genetic_position[rows] = np.cumsum(steps)
            draw_haplotypes(4 * EFFECTIVE_SIZE * steps / 100, options.founders, random, pool[rows])

        list(parallel.imap(fill, np.unique(chromosome).tolist(), "Simulating haplotypes"))
        slots = outline.draw_slots(options.chromosomes, parallel.random_stream(options.seed, "drift"))
        return cls(options, chromosome, genetic_position, pool, slots)

    def chromosome_ends(self) -> np.ndarray:
        """Each chromosome is cut short, so that the variants lie `--spacing` apart."""
        options, whole = self.options, np.cumsum(MEGABASES[: self.options.chromosomes]) * 10**6
        covered = options.variants * (options.spacing or 0)
        if covered > 1.25 * whole[-1]:
            raise InputError(
                f"{options.variants:,} variants {options.spacing:,} bases apart do not fit on {options.chromosomes} "
                f"chromosomes. Lower --spacing to {whole[-1] // options.variants:,}."
            )
        return (whole * (covered / whole[-1])).round().astype(int)

    def stretch(self, chunk: int) -> HaplotypeBlocks:
        rows = slice(chunk * CHUNK, (chunk + 1) * CHUNK)
        chromosome = self.chromosome[rows]
        place = (self.genetic_position[rows] * _PLACES_IN_A_CENTIMORGAN).astype(int)
        place += chromosome * _PLACES_IN_A_CHROMOSOME
        segment = self.segments(chunk * CHUNK + np.arange(len(place)))
        is_start = (np.diff(place, prepend=-1) != 0) | (np.diff(segment, prepend=-1) != 0)
        is_start[::LONGEST_BLOCK] = True
        starts = np.flatnonzero(is_start)
        carries = np.unpackbits(self.pool[rows], axis=1, bitorder="little")[:, np.arange(POOL) % self.options.founders]
        haplotypes, lengths = packed_blocks(carries, starts)
        blocks = np.c_[place[starts], segment[starts], lengths]
        return HaplotypeBlocks(blocks, np.ascontiguousarray(haplotypes), self.slots[chromosome[starts]], _REACH)

    def centimorgans(self, variants: pl.DataFrame) -> pl.Series:
        return pl.Series(self.genetic_position)


def _genetic_steps(positions: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Centimorgans from the variant before: one to a megabase on average, mostly in hotspots.

    The rate varies from region to region, and where it is low, LD reaches across megabases.
    """
    gaps, region = np.diff(positions, prepend=positions[0]), positions // _BASES_OF_ONE_RATE
    rate = random.gamma(2, 0.5, region[-1] + 1)[region] / 10**6
    in_hotspots = random.gamma(random.poisson(gaps / _BASES_TO_A_HOTSPOT), _BASES_TO_A_HOTSPOT)
    return rate * (_HOTSPOT_SHARE * in_hotspots + (1 - _HOTSPOT_SHARE) * gaps)
