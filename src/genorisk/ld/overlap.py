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
    estimates, errors = (
        _correlations(total, steepest),
        np.sqrt(degrees * _correlations(total - parts, steepest).var(axis=1)),
    )
    if not np.isfinite(estimates + errors).all():
        return None
    return SharedNoise(estimates[0], errors[0], estimates[1], errors[1], degrees)


def _products(blocks: Blocks, stretch: _Stretch) -> np.ndarray:
    """(windows, groups, 7): the sums that `_correlations` names."""
    products = []
    for block in range(len(blocks)):
        members = np.flatnonzero(stretch.usable[blocks.span(block)])
        own, matrix = blocks.edges[block] + members, blocks.correlations(block, members)
        unexplained = stretch.z[own] - matrix @ stretch.effects[own].astype(np.float32)
        for start in range(0, len(own), stretch.window):
            span = slice(start, start + stretch.window)
            noise, effects = unexplained[span].astype(float), stretch.effects[own[span]]
            z, expected = stretch.cohort.z[:, own[span]], stretch.cohort.expected[:, own[span]]
            contrasts = _contrasts(matrix[span, span], stretch.ridge, np.c_[noise, z.T]).T
            sums = [z @ contrasts[0], expected @ contrasts[0], noise @ contrasts[0]]
            sums += [z @ effects, expected @ effects, noise @ effects, np.vecdot(z, contrasts[1:])]
            products.append(np.column_stack(np.broadcast_arrays(*sums)))
    return np.array(products)


def _contrasts(correlations: np.ndarray, ridge: float, values: np.ndarray) -> np.ndarray:
    """Each direction of the window weighted by about 1 / ((eigenvalue + ridge) · (eigenvalue + 1))."""
    identity = np.eye(len(correlations))
    fine, coarse = (np.linalg.solve(correlations + extra * identity, values) for extra in (ridge, ridge + _STRONG_LD))
    return fine - coarse


def _correlations(sums: np.ndarray, steepest: float) -> np.ndarray:
    """Solves for the slope and the correlation that leave the cohort's z unrelated to the contrasts and to b.

    Returns that correlation, and its floor.
    """
    z_contrast, expected_contrast, noise_contrast, z_effect, expected_effect, noise_effect, own = np.moveaxis(
        sums, -1, 0
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        through_effects = np.where(expected_effect > 0, expected_contrast / expected_effect, 0)
        estimate = (z_contrast - through_effects * z_effect) / (noise_contrast - through_effects * noise_effect)
        # Noise that the GWAS alone has, as from imputation, would dilute the estimate.
        estimate *= np.maximum(noise_contrast / own, 1)
        floor = np.where(noise_effect > 0, (z_effect - steepest * expected_effect) / noise_effect, 0)
    return np.array([estimate, floor])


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
