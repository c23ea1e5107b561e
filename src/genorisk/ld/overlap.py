"""How far a GWAS and a cohort are the same people, and the GWAS without them.

People who are in both put the same noise into both sets of z-scores. So, with b the GWAS's posterior mean,

    E[cohort's z | GWAS] = slope · R·b + correlation · (GWAS's z − R·b),

where the correlation is 0 for separate people, and √(n / N) if all n of the cohort are among the GWAS's N. Shared
effects that b misses would pass for it. But effects show in proportion to LD and noise does not, so it is measured
on contrasts between close neighbours, in which effects nearly cancel. This is the intercept of cross-trait LD score
regression, taken where it is most precise.

With little LD and only faint effects there are no such contrasts. The slope then sets a floor: it is about 1 for the
same trait, and a score that does far better than that in the cohort has seen it.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from genorisk.genotypes import evenly_spaced
from genorisk.ld.matrix import Blocks, Ld
from genorisk.ld.posterior import Posterior
from genorisk.ld.statistics import Statistics

_WINDOW = 128
_MOST_REGIONS = 150
_FEWEST_PARTS, _MOST_PARTS = 10, 100  # Of the jackknife.
_STRONG_LD = 1.0  # Directions with a larger eigenvalue than this hold most of the effects, and count for little.


@dataclass(frozen=True)
class CohortZ:
    """Arrays (groups of people, the LD's variants), for the panel's allele.

    z: each group's own z-scores. expected: those that the GWAS's score would give them at face value.
    """

    z: np.ndarray
    expected: np.ndarray


@dataclass(frozen=True)
class SharedNoise:
    """Each group's `correlation` of noise with the GWAS, and its standard `error` on so many `degrees` of freedom.

    floor: the correlation if the slope is the `steepest` that is plausible.
    """

    correlation: np.ndarray
    error: np.ndarray
    floor: np.ndarray
    floor_error: np.ndarray
    degrees: int


@dataclass(frozen=True)
class _Stretch:
    """One region's part of what `shared_noise` takes. `effects` are b, in z-scores."""

    usable: np.ndarray
    z: np.ndarray
    effects: np.ndarray
    cohort: CohortZ
    window: int
    ridge: float


def shared_noise(
    statistics: Statistics, posterior: Posterior, ld: Ld, cohort: CohortZ, steepest: float
) -> SharedNoise | None:
    """None if there are too few variants to tell."""
    usable, z = statistics.usable, statistics.values("scaled_z")
    effects = posterior.weights * np.sqrt(statistics.values("scaled_n") * statistics.values("variance"))
    window = int(np.clip(usable.sum() // (3 * _FEWEST_PARTS), 8, min(_WINDOW, ld.n_people // 3)))
    covered = np.flatnonzero([usable[span].any() for span in ld.spans])
    stretches = {}
    for region in evenly_spaced(covered, _MOST_REGIONS).tolist():
        span = ld.spans[region]
        ours = CohortZ(cohort.z[:, span], cohort.expected[:, span])
        stretches[region] = _Stretch(usable[span], z[span], effects[span], ours, window, statistics.ridge)
    windows = np.concatenate(list(ld.map(_products, stretches, "Looking for overlap")))
    if len(windows) < _FEWEST_PARTS:
        return None
    parts = np.array([part.sum(axis=0) for part in np.array_split(windows, min(len(windows), _MOST_PARTS))])
    total, degrees = parts.sum(axis=0), len(parts) - 1
    whole, without_each = (_Sums(*np.moveaxis(sums, -1, 0)) for sums in (total, total - parts))
    with np.errstate(divide="ignore", invalid="ignore"):
        # A jackknife allows for what the model leaves out, but is now and then far too small by chance.
        error = np.maximum(np.sqrt(degrees * without_each.correlation.var(axis=0)), whole.error)
        floor_error = np.sqrt(degrees * without_each.floor(steepest).var(axis=0))
        noise = SharedNoise(whole.correlation, error, whole.floor(steepest), floor_error, degrees)
    return noise if np.isfinite(noise.correlation + noise.error + noise.floor + noise.floor_error).all() else None


class _Sums(NamedTuple):
    """Products of pairs, for each group: of the cohort's `z` and its `expected` values, the GWAS's `noise` z − R·b, the
    `contrast` of that noise, and the `effect` b. The last three have R between them.
    """

    z_contrast: np.ndarray
    expected_contrast: np.ndarray
    noise_contrast: np.ndarray
    z_effect: np.ndarray
    expected_effect: np.ndarray
    noise_effect: np.ndarray
    z_own_contrast: np.ndarray
    contrast_contrast: np.ndarray
    contrast_effect: np.ndarray
    effect_effect: np.ndarray

    @property
    def _through_effects(self) -> np.ndarray:
        """How much of b to take from the contrasts, so that the slope drops out."""
        return np.where(self.expected_effect > 0, self.expected_contrast / self.expected_effect, 0)

    @property
    def _response(self) -> np.ndarray:
        """To a correlation of 1. Noise that the GWAS alone has, as from imputation, is not counted."""
        shareable = np.minimum(self.z_own_contrast / self.noise_contrast, 1)
        return (self.noise_contrast - self._through_effects * self.noise_effect) * shareable

    @property
    def correlation(self) -> np.ndarray:
        return (self.z_contrast - self._through_effects * self.z_effect) / self._response

    @property
    def error(self) -> np.ndarray:
        """If the noise of the cohort's z-scores has the covariance R."""
        part = self._through_effects
        variance = self.contrast_contrast - 2 * part * self.contrast_effect + part**2 * self.effect_effect
        return np.sqrt(np.maximum(variance, 0)) / np.abs(self._response)

    def floor(self, steepest: float) -> np.ndarray:
        return np.where(self.noise_effect > 0, (self.z_effect - steepest * self.expected_effect) / self.noise_effect, 0)


def _products(blocks: Blocks, stretch: _Stretch) -> np.ndarray:
    """(windows, groups, the fields of `_Sums`)."""
    products = []
    for block in range(len(blocks)):
        members = np.flatnonzero(stretch.usable[blocks.span(block)])
        own, matrix = blocks.edges[block] + members, blocks.correlations(block, members)
        unexplained = stretch.z[own] - matrix @ stretch.effects[own].astype(np.float32)
        for start in range(0, len(own), stretch.window):
            span = slice(start, start + stretch.window)
            noise, effects, near = unexplained[span].astype(float), stretch.effects[own[span]], matrix[span, span]
            z, expected = stretch.cohort.z[:, own[span]], stretch.cohort.expected[:, own[span]]
            contrast, *of_z = _contrasts(near, stretch.ridge, np.c_[noise, z.T]).T
            sums = _Sums(
                z_contrast=z @ contrast,
                expected_contrast=expected @ contrast,
                noise_contrast=noise @ contrast,
                z_effect=z @ effects,
                expected_effect=expected @ effects,
                noise_effect=noise @ effects,
                z_own_contrast=np.vecdot(z, np.array(of_z)),
                contrast_contrast=contrast @ near @ contrast,
                contrast_effect=contrast @ near @ effects,
                effect_effect=effects @ near @ effects,
            )
            products.append(np.column_stack(np.broadcast_arrays(*sums)))
    return np.array(products)


def _contrasts(correlations: np.ndarray, ridge: float, values: np.ndarray) -> np.ndarray:
    """Each direction of the window weighted by about 1 / ((eigenvalue + ridge) · (eigenvalue + 1))."""
    identity = np.eye(len(correlations))
    fine, coarse = (np.linalg.solve(correlations + extra * identity, values) for extra in (ridge, ridge + _STRONG_LD))
    return fine - coarse


def without_cohort(statistics: Statistics, z: np.ndarray, correlation: np.ndarray, sizes: np.ndarray) -> Statistics:
    """The statistics less what they share with the `z` (groups, variants) of separate groups of these `sizes`."""
    left = 1 - correlation @ correlation
    people = np.median(statistics.values("n")[statistics.usable])
    signal = max(1 - np.abs(correlation) @ np.sqrt(sizes / people), left / 2)
    shared = pl.Series(correlation @ z)
    table = statistics.table.with_columns(
        ((pl.col("z", "scaled_z") - shared) / np.sqrt(left)).cast(pl.Float32),
        (pl.col("n", "scaled_n") * (signal**2 / left)).cast(pl.Float32),
    )
    return replace(statistics, table=table)
