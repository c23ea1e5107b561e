"""A population's variants: a pool of haplotypes, which people draw from block by block."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from genorisk.options.simulation import SimulateOptions
from genorisk.runtime import parallel
from genorisk.simulation import kernels

CHUNK = 1024
POOL = 256
LONGEST_BLOCK = 64  # A block's haplotype is one 64-bit word.
MEGABASES = np.array(
    [249, 243, 198, 191, 181, 171, 159, 146, 141, 136, 135, 134, 115, 107, 103, 90, 81, 78, 59, 63, 48, 51]
)
KEYS = ["own", "father", "mother"]
_SEGMENTS = 88  # Stretches inherited as a whole: about as many as one meiosis makes.
_ALLELE_PAIRS = {"AG": 0.34, "CT": 0.34, "AC": 0.085, "GT": 0.085, "AT": 0.065, "CG": 0.085}


def keys_of(people: pl.DataFrame) -> np.ndarray:
    return np.array(people.select(KEYS).to_numpy(), order="C")


@dataclass(frozen=True)
class HaplotypeBlocks:
    """Some blocks, in the terms of `kernels.draw_calls`."""

    blocks: np.ndarray
    haplotypes: np.ndarray
    slots: np.ndarray
    reach: int = 0

    @property
    def n_variants(self) -> int:
        return int(self.blocks[:, 2].sum())

    def calls(self, people: pl.DataFrame, sides: tuple[int, int] = (1, 1)) -> np.ndarray:
        out = np.empty((self.n_variants, len(people)), np.uint8)
        population = people["population"].to_numpy().copy()
        kernels.draw_calls(
            self.blocks, self.haplotypes, self.slots, self.reach, keys_of(people), population, sides, out
        )
        return out

    def sums(self, keys: np.ndarray, population: int, values: np.ndarray) -> np.ndarray:
        """(2, variants): Σ g and Σ g · value over some people of one population."""
        out, slots = np.empty((2, self.n_variants)), np.ascontiguousarray(self.slots[:, population])
        kernels.sum_over_copies(self.blocks, self.haplotypes, slots, self.reach, keys, values, out)
        return out

    def only(self, variants: np.ndarray) -> Self:
        """The listed variants, each as a block of its own."""
        ends = np.cumsum(self.blocks[:, 2])
        block = np.searchsorted(ends, variants, "right")
        bit = (variants - ends[block] + self.blocks[block, 2]).astype(np.uint64)
        blocks = np.c_[self.blocks[block, :2], np.ones(len(block), int)]
        return replace(self, blocks=blocks, haplotypes=self.haplotypes[block] >> bit[:, None], slots=self.slots[block])


@dataclass(frozen=True)
class Genome(ABC):
    """The same seed gives the same one, whoever is drawn from it."""

    options: SimulateOptions

    @property
    def chunks(self) -> range:
        return range(-(-self.options.variants // CHUNK))

    @abstractmethod
    def stretch(self, chunk: int) -> HaplotypeBlocks:
        """Variants `chunk·CHUNK` onwards."""

    @abstractmethod
    def centimorgans(self, variants: pl.DataFrame) -> pl.Series:
        """Each of all the variants' place on its chromosome."""

    @abstractmethod
    def chromosome_ends(self) -> np.ndarray:
        """In bases, with the chromosomes laid end to end."""

    def places(self, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Each variant's chromosome, from 0, and its position."""
        ends, size = self.chromosome_ends(), self.options.variants
        place = ((np.arange(size) + random.uniform(0.1, 0.9, size)) * ends[-1] / size).astype(int)
        chromosome = np.searchsorted(ends, place, "right")
        return chromosome, 1 + place - np.r_[0, ends][chromosome]

    def variants(self) -> pl.DataFrame:
        random, size = parallel.random_stream(self.options.seed, "variants"), self.options.variants
        chromosome, position = self.places(random)
        pair = 2 * random.choice(len(_ALLELE_PAIRS), size, p=list(_ALLELE_PAIRS.values())) + random.integers(0, 2, size)
        bases = pl.Series(list("".join(_ALLELE_PAIRS)))
        return pl.DataFrame(
            {
                "chrom": pl.Series(chromosome + 1).cast(pl.String),
                "pos": position,
                "id": "sim" + pl.int_range(1, size + 1, eager=True).cast(pl.String),
                "allele": bases.gather(pair),
                "other": bases.gather(pair ^ 1),
            }
        )

    def segments(self, variants: np.ndarray) -> np.ndarray:
        return variants * _SEGMENTS // self.options.variants

    def draw_slots(self, size: int, random: np.random.Generator) -> np.ndarray:
        """(size, populations, SLOTS): the pool's haplotypes, each as often as a population carries it."""
        options = self.options
        # Dirichlet haplotype frequencies give each population's allele frequencies the Balding-Nichols law.
        shares = np.full((size, 1, POOL), 1 / POOL)
        if options.populations > 1:
            shares = random.dirichlet(np.full(POOL, (1 / options.fst - 1) / POOL), (size, options.populations))
        edges = np.rint(np.cumsum(shares, axis=2) * kernels.SLOTS).astype(int)
        slots = np.repeat(np.resize(np.arange(POOL, dtype=np.uint8), edges.size), np.diff(edges, prepend=0).ravel())
        return slots.reshape(size, -1, kernels.SLOTS)


def packed_blocks(carries: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The haplotypes (blocks, pool) and the lengths of the blocks of `carries` (variants, pool)."""
    lengths = np.diff(starts, append=len(carries))
    bits = (np.arange(len(carries)) - np.repeat(starts, lengths)).astype(np.uint64)
    return np.bitwise_or.reduceat(carries.astype(np.uint64) << bits[:, None], starts), lengths


def on_chip(options: SimulateOptions) -> np.ndarray:
    """Which variants `--chip` types."""
    if options.chip == "all":
        return np.ones(options.variants, bool)
    lot = parallel.random_stream(options.seed, "chips").random(options.variants) / options.chip_density
    first = 0 if options.chip == "a" else 1 - options.chip_overlap
    return (lot >= first) & (lot < first + 1)
