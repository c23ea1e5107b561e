"""A small GWAS and its LD panel, made in plain NumPy."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from support import Plink

N_GWAS, N_PANEL, N_VARIANTS, HERITABILITY, TRAIT_SD = 8000, 400, 2400, 0.25, 3.0
HOTSPOTS = np.arange(150, N_VARIANTS, 150)


def linked_calls(seed, n_people, drift=0.0):
    """Two chromosomes on which LD decays slowly, and stops at each hotspot. With `drift`, another population."""
    genome, random = np.random.default_rng(0), np.random.default_rng(seed)
    thresholds, order = genome.uniform(-1.3, 1.3, N_VARIANTS), np.arange(N_VARIANTS)
    latent = random.standard_normal((N_VARIANTS, 2, n_people), np.float32)
    for variant in np.setdiff1d(order[1:], HOTSPOTS):
        latent[variant] = 0.99 * latent[variant - 1] + np.sqrt(1 - 0.99**2) * latent[variant]
    if drift:
        thresholds += drift * random.normal(size=N_VARIANTS)
        order = np.argsort(order + 100 * drift * random.random(N_VARIANTS))
    return (latent[order] < thresholds[:, None, None]).sum(axis=1, dtype=np.uint8)


def as_plink(calls):
    data = Plink.of(calls, np.zeros(calls.shape[1]))
    data.bim[:, 0] = np.where(np.arange(N_VARIANTS) < N_VARIANTS // 2, "1", "2")
    data.bim[:, 1] = [f"rs{number}" for number in range(N_VARIANTS)]
    return data


@dataclass(frozen=True)
class World:
    """`calls` and `values` are those of the people studied, and `effects` are per allele."""

    calls: np.ndarray
    effects: np.ndarray
    values: np.ndarray
    panel: Plink

    @classmethod
    def make(cls):
        random, calls = np.random.default_rng(1), linked_calls(1, N_GWAS).astype(np.float32)
        effects = random.normal(size=N_VARIANTS) * (random.random(N_VARIANTS) < 0.015)
        effects *= TRAIT_SD * np.sqrt(HERITABILITY) / (effects @ calls).std()
        return cls(calls, effects, effects @ calls, as_plink(linked_calls(2, N_PANEL)))

    def results(self, seed=0, signal=1.0, sizes=N_GWAS):
        """Each variant's regression in the first of its `sizes` people."""
        noise = np.random.default_rng(seed).normal(0, TRAIT_SD * np.sqrt(1 - HERITABILITY), N_GWAS)
        outcome, sizes = (signal * self.values + noise).astype(np.float32), np.broadcast_to(sizes, N_VARIANTS)
        beta, error, frequency = np.empty((3, N_VARIANTS))
        for size in np.unique(sizes):
            these, centred = sizes == size, outcome[:size] - outcome[:size].mean()
            calls = self.calls[these, :size]
            variance = calls.var(axis=1)
            beta[these], frequency[these] = calls @ centred / size / variance, calls.mean(axis=1) / 2
            error[these] = np.sqrt((centred.var() / variance - beta[these] ** 2) / size)
        bim = self.panel.bim
        return pl.DataFrame(
            {
                "chromosome": bim[:, 0].tolist(),
                "base_pair_location": bim[:, 3].astype(int),
                "rsid": bim[:, 1].tolist(),
                "effect_allele": bim[:, 4].tolist(),
                "other_allele": bim[:, 5].tolist(),
                "beta": beta,
                "standard_error": error,
                "effect_allele_frequency": frequency,
                "n": sizes,
            }
        )

    def scores(self, model):
        rows = model.variants["id"].str.slice(2).cast(int).to_numpy()
        return model.variants["weight"].to_numpy().astype(np.float32) @ self.calls[rows]

    def accuracy(self, model):
        return np.corrcoef(self.scores(model), self.values)[0, 1] ** 2
