"""A score that someone else published: weights, with no intercept and so no probability."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from genorisk.genotypes.sums import importance

BY_COPIES = ["weight_0", "weight_1", "weight_2"]


@dataclass(frozen=True, eq=False)
class Score:
    """score = Σ weight · g.

    variants: `VARIANT_KEY`, `weight` and `frequency` (null if not published). If some effects are not additive,
        `BY_COPIES` replace the weight. `usable` is false for rows that name no single variant, such as HLA alleles.
    build: that of the positions, if the file states it.
    """

    name: str
    variants: pl.DataFrame
    build: str | None = None

    @property
    def n_variants(self) -> int:
        return len(self.variants)

    @property
    def by_copies(self) -> np.ndarray:
        """(variants, 3): what 0, 1 and 2 copies add."""
        if BY_COPIES[0] in self.variants:
            return self.variants.select(BY_COPIES).to_numpy()
        return np.outer(self.variants["weight"].to_numpy(), [0, 1, 2])

    @property
    def expected(self) -> np.ndarray:
        """What a variant adds when its call is missing: its mean at the published frequency, or else nothing."""
        p = self.variants["frequency"].to_numpy()
        none, one, two = self.by_copies.T
        return (
            np.nan_to_num((1 - p) ** 2 * none + 2 * p * (1 - p) * one + p**2 * two) * self.variants["usable"].to_numpy()
        )

    @property
    def share(self) -> np.ndarray:
        """Each usable variant's share of the score; by squared weight alone, unless every frequency is known."""
        usable, frequency = self.variants["usable"].to_numpy(), self.variants["frequency"].to_numpy()
        known = not np.isnan(frequency[usable]).any()
        none, one, two = self.by_copies.T
        spread = np.maximum(np.abs(two - none), np.maximum(np.abs(one - none), np.abs(two - one)))
        return importance(spread * usable, np.nan_to_num(frequency) if known else np.full(len(usable), 0.5))

    def __repr__(self) -> str:
        return f"Score({self.name!r}, n_variants={self.n_variants})"
