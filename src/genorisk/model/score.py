"""The one type of score, whether it was trained here, derived from a GWAS or published by others."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from genorisk.genotypes.sums import importance
from genorisk.model.axes import Axes
from genorisk.model.distribution import Binned
from genorisk.model.linkage import Linkage
from genorisk.model.windows import Windows
from genorisk.regression import linear_predictor

VARIANT_KEY = ["chrom", "pos", "id", "allele", "other"]
IDENTITY = [*VARIANT_KEY, "^(pairwise|allele_is_ref)$"]  # Selects all that the matcher reads, as far as it is there.
BY_COPIES = ["weight_0", "weight_1", "weight_2"]
_WEIGHTS = "^weight(_[012])?$"


@dataclass(frozen=True, eq=False)
class Score:
    """Variants with a value for each number of copies. A person's score is the sum of their values.

    variants: `VARIANT_KEY`, `weight` per copy of `allele`, and its `frequency` (null if unknown). Optionally:
        `BY_COPIES`, which replace the weight where some effects are not additive;
        `usable`, false for a row that names no single variant, such as an HLA allele;
        `allele_is_ref`, where it is known which allele is the reference;
        `pairwise`, 1 for a row of a split site whose count takes in the other rows' alleles.
    build: that of the positions, if stated.
    centred: whether the mean at `frequency` is taken away, as it is for the scores that genorisk makes.
    anchors: other variants of the same genotypes, by which a target's strand and build are recognised.
    distribution: the scores that a percentile ranks among.
    linkage: the LD among its variants, for the percentile of someone who lacks some of them.
    axes, by_ancestry: the ancestry of the people behind it, and its regression on an intercept and those axes.
    windows: what a missing call takes in place of the mean, after `--fill window`.
    """

    name: str
    variants: pl.DataFrame
    build: str | None = None
    trait: str | None = None
    centred: bool = False
    anchors: pl.DataFrame | None = None
    distribution: Binned | None = None
    axes: Axes | None = None
    by_ancestry: tuple[float, ...] = ()
    windows: Windows | None = None
    linkage: Linkage | None = None

    @property
    def n_variants(self) -> int:
        return len(self.variants)

    @property
    def is_additive(self) -> bool:
        return BY_COPIES[0] not in self.variants

    @property
    def usable(self) -> np.ndarray:
        return self.variants["usable"].to_numpy() if "usable" in self.variants else np.ones(self.n_variants, bool)

    @property
    def frequency(self) -> np.ndarray:
        """NaN where it is unknown."""
        return self.variants["frequency"].cast(pl.Float64).to_numpy()

    @property
    def by_copies(self) -> np.ndarray:
        """(variants, 3): what 0, 1 and 2 copies add."""
        if self.is_additive:
            return np.outer(self.variants["weight"].to_numpy(), [0, 1, 2])
        return self.variants.select(BY_COPIES).to_numpy()

    def expected(self, frequency: np.ndarray) -> np.ndarray:
        """Each variant's mean value at these frequencies; 0 where one is unknown."""
        if self.is_additive:
            return np.nan_to_num(2 * frequency * self.variants["weight"].to_numpy()) * self.usable
        none, one, two = self.by_copies.T
        mean = (1 - frequency) ** 2 * none + 2 * frequency * (1 - frequency) * one + frequency**2 * two
        return np.nan_to_num(mean) * self.usable

    @property
    def mean_sum(self) -> float:
        """The mean of the plain weighted sum that other tools compute. A centred score is less by this."""
        return float(self.expected(self.frequency).sum())

    @property
    def spread(self) -> np.ndarray:
        """How far apart each variant's values lie."""
        if self.is_additive:
            return 2 * np.abs(self.variants["weight"].to_numpy()) * self.usable
        return np.ptp(self.by_copies, axis=1) * self.usable

    @property
    def share(self) -> np.ndarray:
        """Each usable variant's share of the score; by squared weight alone, unless every frequency is known."""
        frequency = self.frequency
        known = not np.isnan(frequency[self.usable]).any()
        return importance(self.spread, np.nan_to_num(frequency) if known else np.full(self.n_variants, 0.5))

    def scaled(self, factor: float) -> Self:
        """Every person's score times a factor. With a `distribution`, the factor must be positive."""
        return replace(
            self,
            variants=self.variants.with_columns(pl.col(_WEIGHTS) * factor),
            distribution=self.distribution and self.distribution.scaled(factor),
            by_ancestry=tuple(factor * weight for weight in self.by_ancestry),
            windows=self.windows and replace(self.windows, weight=factor * self.windows.weight),
        )

    def plus(self, others: Sequence["Score"]) -> Self:
        """The sum of centred scores. Rows that name one variant in one way become one, where the first of them was."""
        if not others:
            return self
        parts: list[Score] = [self, *others]
        tables = [part.variants.drop("usable", strict=False) for part in parts]
        if not all(part.is_additive for part in parts):
            values = (dict(zip(BY_COPIES, part.by_copies.T, strict=True)) for part in parts)
            tables = [table.with_columns(**columns) for table, columns in zip(tables, values, strict=True)]
        rows = pl.concat(tables, how="diagonal_relaxed").with_columns(pl.col("^(pairwise|inclusion)$").fill_null(0))
        key = rows.select(IDENTITY).columns
        rest = pl.exclude(*key, _WEIGHTS)
        merged = rows.group_by(key, maintain_order=True).agg(pl.col(_WEIGHTS).sum(), rest.first())
        return replace(self, variants=merged.select(rows.columns), linkage=None)

    def less_ancestry(self, scores: np.ndarray, coordinates: np.ndarray) -> np.ndarray:
        """People's scores less what their place on the `axes` predicts."""
        return scores - linear_predictor(np.c_[np.ones(len(scores)), coordinates[:, :-1]], self.by_ancestry)

    def __repr__(self) -> str:
        return f"Score({self.name!r}, n_variants={self.n_variants})"
