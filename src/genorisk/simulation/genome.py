"""A population's variants: blocks of LD, each with a pool of haplotypes that people draw from."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from genorisk.options.simulation import SimulateOptions
from genorisk.runtime import parallel
from genorisk.simulation import kernels

CHUNK = 1024
_POOL = 256
_HOTSPOT_SHARE = 0.95
_SEGMENTS = 88  # Stretches inherited as a whole: about as many as one meiosis makes.
_MEGABASES = np.array(
    [249, 243, 198, 191, 181, 171, 159, 146, 141, 136, 135, 134, 115, 107, 103, 90, 81, 78, 59, 63, 48, 51]
)
_ALLELE_PAIRS = {"AG": 0.34, "CT": 0.34, "AC": 0.085, "GT": 0.085, "AT": 0.065, "CG": 0.085}


@dataclass(frozen=True)
class Stretch:
    """Some LD blocks, in the terms of `kernels.draw_calls`."""

    blocks: np.ndarray
    haplotypes: np.ndarray
    slots: np.ndarray

    def calls(self, keys: np.ndarray, population: np.ndarray, sides: tuple[int, int] = (1, 1)) -> np.ndarray:
        out = np.empty((self.blocks[:, 2].sum(), len(keys)), np.uint8)
        kernels.draw_calls(self.blocks, self.haplotypes, self.slots, keys, population, sides, out)
        return out

    def only(self, variants: np.ndarray) -> Self:
        """The listed variants, each as a block of its own."""
        ends = np.cumsum(self.blocks[:, 2])
        block = np.searchsorted(ends, variants, "right")
        bit = (variants - ends[block] + self.blocks[block, 2]).astype(np.uint64)
        blocks = np.c_[self.blocks[block, :2], np.ones(len(block), int)]
        return type(self)(blocks, self.haplotypes[block] >> bit[:, None], self.slots[block])


def make_stretch(options: SimulateOptions, chunk: int) -> Stretch:
    """Variants `chunk·CHUNK` onwards. The same seed gives the same ones, whoever is drawn."""
    from scipy.special import ndtri

    random, size = parallel.random_stream(options.seed, "genome", chunk), min(CHUNK, options.variants - chunk * CHUNK)
    starts = np.r_[0, np.cumsum(np.minimum(1 + random.negative_binomial(2, 0.1, size), 64))]
    starts = starts[starts < size]
    # Most neighbours are loosely linked; some are near-perfect proxies, with the same frequency.
    proxy = random.random(size) < 0.25
    proxy[starts] = False
    memory = np.where(proxy, 1 - random.exponential(0.004, size), random.uniform(0.75, 0.99, size))
    memory[starts] = 0
    frequency = (0.01 + 0.49 * random.beta(1, 1.25, size))[np.maximum.accumulate(np.where(proxy, 0, np.arange(size)))]
    latent = random.standard_normal((size, _POOL), np.float32)
    kernels.correlate(latent, memory)
    latent = latent[:, np.arange(_POOL) % options.founders]
    carries = latent <= np.maximum(ndtri(frequency), latent.min(axis=1))[:, None]
    lengths = np.diff(starts, append=size)
    bits = (np.arange(size) - np.repeat(starts, lengths)).astype(np.uint64)
    haplotypes = np.bitwise_or.reduceat(carries.astype(np.uint64) << bits[:, None], starts)
    # Dirichlet haplotype frequencies give each population's allele frequencies the Balding-Nichols law.
    shares = np.full((len(starts), 1, _POOL), 1 / _POOL)
    if options.populations > 1:
        shares = random.dirichlet(np.full(_POOL, (1 / options.fst - 1) / _POOL), (len(starts), options.populations))
    edges = np.rint(np.cumsum(shares, axis=2) * kernels.SLOTS).astype(int)
    slots = np.repeat(np.resize(np.arange(_POOL, dtype=np.uint8), edges.size), np.diff(edges, prepend=0).ravel())
    first = chunk * CHUNK + starts
    blocks = np.c_[first, first * _SEGMENTS // options.variants, lengths]
    return Stretch(blocks, haplotypes, slots.reshape(len(starts), -1, kernels.SLOTS))


def make_variants(options: SimulateOptions) -> pl.DataFrame:
    random, size = parallel.random_stream(options.seed, "variants"), options.variants
    ends = np.cumsum(_MEGABASES[: options.chromosomes]) * 10**6
    place = ((np.arange(size) + random.uniform(0.1, 0.9, size)) * ends[-1] / size).astype(int)
    chromosome = np.searchsorted(ends, place, "right")
    pair = 2 * random.choice(len(_ALLELE_PAIRS), size, p=list(_ALLELE_PAIRS.values())) + random.integers(0, 2, size)
    bases = pl.Series(list("".join(_ALLELE_PAIRS)))
    return pl.DataFrame(
        {
            "chrom": pl.Series(chromosome + 1).cast(pl.String),
            "pos": 1 + place - np.r_[0, ends][chromosome],
            "id": "sim" + pl.int_range(1, size + 1, eager=True).cast(pl.String),
            "allele": bases.gather(pair),
            "other": bases.gather(pair ^ 1),
        }
    )


def on_chip(options: SimulateOptions) -> np.ndarray:
    """Which variants `--chip` types."""
    if options.chip == "all":
        return np.ones(options.variants, bool)
    lot = parallel.random_stream(options.seed, "chips").random(options.variants) / options.chip_density
    first = 0 if options.chip == "a" else 1 - options.chip_overlap
    return (lot >= first) & (lot < first + 1)


def make_map(options: SimulateOptions, variants: pl.DataFrame) -> pl.DataFrame:
    """Add `centimorgans`: about one to a megabase, nearly all of it in hotspots between the LD blocks."""
    starts = np.zeros(options.variants)
    for blocks in parallel.imap(lambda chunk: make_stretch(options, chunk).blocks, chunks(options)):
        starts[blocks[:, 0]] = 1
    steps = _HOTSPOT_SHARE * starts / starts.sum() + (1 - _HOTSPOT_SHARE) / options.variants
    variants = variants.with_columns(centimorgans=steps * _MEGABASES[: options.chromosomes].sum())
    return variants.with_columns(pl.col("centimorgans").cum_sum().over("chrom").round(6))


def chunks(options: SimulateOptions) -> range:
    return range(-(-options.variants // CHUNK))
