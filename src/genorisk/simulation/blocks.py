"""A genome of short, independent blocks of LD, whatever the distance between its variants."""

import numpy as np
import polars as pl

from genorisk.runtime import parallel
from genorisk.simulation import kernels
from genorisk.simulation.genome import CHUNK, LONGEST_BLOCK, MEGABASES, POOL, Genome, HaplotypeBlocks, packed_blocks

_HOTSPOT_SHARE = 0.95


class BlockGenome(Genome):
    def chromosome_ends(self) -> np.ndarray:
        return np.cumsum(MEGABASES[: self.options.chromosomes]) * 10**6

    def stretch(self, chunk: int) -> HaplotypeBlocks:
        from scipy.special import ndtri

        random = parallel.random_stream(self.options.seed, "genome", chunk)
        size = min(CHUNK, self.options.variants - chunk * CHUNK)
        starts = np.r_[0, np.cumsum(np.minimum(1 + random.negative_binomial(2, 0.1, size), LONGEST_BLOCK))]
        starts = starts[starts < size]
        # Most neighbours are loosely linked; some are near-perfect proxies, with the same frequency.
        proxy = random.random(size) < 0.25
        proxy[starts] = False
        memory = np.where(proxy, 1 - random.exponential(0.004, size), random.uniform(0.75, 0.99, size))
        memory[starts] = 0
        leader = np.maximum.accumulate(np.where(proxy, 0, np.arange(size)))
        frequency = (0.01 + 0.49 * random.beta(1, 1.25, size))[leader]
        latent = random.standard_normal((size, POOL), np.float32)
        kernels.correlate(latent, memory)
        latent = latent[:, np.arange(POOL) % self.options.founders]
        carries = latent <= np.maximum(ndtri(frequency), latent.min(axis=1))[:, None]
        haplotypes, lengths = packed_blocks(carries, starts)
        first = chunk * CHUNK + starts
        return HaplotypeBlocks(
            np.c_[first, self.segments(first), lengths], haplotypes, self.draw_slots(len(starts), random)
        )

    def centimorgans(self, variants: pl.DataFrame) -> pl.Series:
        """About one to a megabase, nearly all of it in hotspots between the blocks."""
        starts = np.zeros(len(variants))
        for blocks in parallel.imap(lambda chunk: self.stretch(chunk).blocks, self.chunks):
            starts[blocks[:, 0]] = 1
        steps = _HOTSPOT_SHARE * starts / starts.sum() + (1 - _HOTSPOT_SHARE) / len(variants)
        distances = pl.lit(steps * MEGABASES[: self.options.chromosomes].sum())
        return variants.with_columns(step=distances).select(pl.col("step").cum_sum().over("chrom")).to_series()
