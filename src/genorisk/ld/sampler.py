"""The one sampler: effects given evidence and LD, whether the evidence is a GWAS or a cohort's residuals."""

from dataclasses import dataclass

import numpy as np

from genorisk.ld import kernels
from genorisk.ld.matrix import Blocks
from genorisk.ld.prior import MixturePrior


@dataclass(frozen=True)
class Evidence:
    """What is known of some blocks' variants. Arrays are float32 (chains, variants); each chain has its own prior.

    z: the z-scores that effects of `origin` leave unexplained.
    power: each variant's information, relative to that which the prior's variances are in.
    log_variance: the log of its genotypes' variance over a typical one.
    odds: what its prior odds of an effect are multiplied by; 0 leaves it out.
    """

    z: np.ndarray
    origin: np.ndarray
    power: np.ndarray
    log_variance: np.ndarray
    odds: np.ndarray


@dataclass(frozen=True)
class Sample:
    """`draws`, `means` and `inclusion` are (chains, variants). The rest are (blocks, chains, ...).

    score: the slope of the log-likelihood in each of the prior's parameters.
    spread: the posterior mean of d'Rd, for d = effects − origin.
    shift: d'Rd at the posterior mean.
    """

    draws: np.ndarray
    means: np.ndarray
    inclusion: np.ndarray
    score: np.ndarray
    spread: np.ndarray
    shift: np.ndarray


def sample(
    blocks: Blocks,
    evidence: Evidence,
    prior: MixturePrior,
    draws: np.ndarray,
    random: np.random.Generator,
    *,
    burn_in: int,
    sweeps: int,
    ridge: np.ndarray | float = 0.0,
) -> Sample:
    """Go on from `draws`, with each block's correlations shrunk by its `ridge`."""
    starts, n_normals = blocks.edges[:-1], len(prior.variances)
    draws, moments = np.array(draws, np.float32, order="C"), np.zeros((3, *draws.shape), np.float32)
    sums = np.zeros((len(starts), len(draws), n_normals + 2))
    stretch = evidence.power * np.exp(prior.power[:, None].astype(np.float32) * evidence.log_variance)
    kernels.sample_blocks(
        blocks.triangles,
        blocks.edges,
        np.full(len(starts), ridge, float),
        *map(_floats, (evidence.z, evidence.origin, stretch, evidence.odds, prior.variances, prior.odds)),
        random.integers(2**32, size=(len(starts), len(draws))),
        burn_in,
        sweeps,
        draws,
        moments,
        sums,
    )
    means, inclusion, slope = moments
    relative = evidence.odds / (1 + evidence.odds * prior.odds.sum(axis=1, keepdims=True).astype(np.float32))
    expected = np.add.reduceat(relative, starts, axis=1, dtype=float).T[:, :, None] * prior.odds
    by_frequency = np.add.reduceat(slope * evidence.log_variance, starts, axis=1, dtype=float).T
    score = np.dstack([sums[:, :, :n_normals] - expected, by_frequency])
    return Sample(draws, means, inclusion, score, spread=sums[:, :, -2], shift=sums[:, :, -1])


def log_variance(variance: np.ndarray) -> np.ndarray:
    """`Evidence.log_variance`, from the variances of genotypes."""
    return np.log(np.maximum(variance, 1e-4) / 0.3).astype(np.float32)


def _floats(values: np.ndarray) -> np.ndarray:
    return np.require(values, np.float32, ["C", "W"])
