"""The weighted gene score: marginal log odds ratios of the strongest variants, one for each clump of LD."""

from collections.abc import Sequence

import numpy as np

from genorisk.fitting.candidates import Models, Path, Stretch, Stretches
from genorisk.fitting.training_sets import Columns, TrainingSets
from genorisk.genotypes.levels import deviations
from genorisk.selection import wald_kernel
from genorisk.selection.null_model import NullModel

_REACH = 250_000


def gene_score_path(sets: TrainingSets, sizes: Sequence[int], most_r2: float) -> Path:
    """The threshold is a rank: the clumps that are led by one of the top p variants."""
    variants = sets.cohort.genotypes.variants
    # One axis for the genome. Variants without a position all lie together, so any two may be clumped.
    place = variants["chrom"].rank("dense").to_numpy().astype(np.int64) * 2**41 + variants["pos"].to_numpy()

    def fit_set(columns: Columns, null: NullModel) -> Models:
        columns = columns.take(slice(max(sizes)))
        ranks = _clump_leaders(columns, null, place[columns.rows], most_r2)
        leaders = columns.take(ranks)
        weights = _log_odds_ratios(leaders, null, sets.status) * (ranks < np.array(sizes)[:, None])
        scores = weights.astype(np.float32) @ deviations(leaders.levels[leaders.chosen], leaders.frequency)
        return Models(leaders.rows, leaders.frequency, weights, np.tile(null.fit.weights, (len(sizes), 1)), scores)

    def stretches() -> Stretches:
        yield sets.without_variants({"top": 0})
        yield Stretch([{"top": size} for size in sizes], sets.map_sets(fit_set))

    return Path({"method": "clump-threshold"}, stretches(), patience=None, scale_free=True)


def _clump_leaders(columns: Columns, null: NullModel, place: np.ndarray, most_r2: float) -> np.ndarray:
    free, order = np.ones(len(place), bool), np.argsort(place)
    first, last = (np.searchsorted(place[order], place + shift) for shift in (-_REACH, _REACH + 1))
    for j in np.flatnonzero(last - first > 1):
        near = order[first[j] : last[j]]
        if free[j] and len(near := near[free[near] & (near > j)]):
            both = columns.take(np.r_[j, near])
            dense = deviations(both.levels[both.chosen], both.frequency) * null.members
            squares = (dense**2).sum(axis=1)
            free[near[(dense[1:] @ dense[0]) ** 2 > most_r2 * squares[0] * squares[1:]]] = False
    return np.flatnonzero(free)


def _log_odds_ratios(columns: Columns, null: NullModel, status: np.ndarray) -> np.ndarray:
    """Each variant's, given the null model. One that separates the classes takes a single Newton step."""
    levels, estimates = columns.levels[columns.chosen], np.empty((len(columns.rows), 2))
    floats = columns.mean, status[null.members], null.log_odds[null.members], null.basis[:, null.members]
    centres, status, log_odds, basis = (np.ascontiguousarray(values, np.float32) for values in floats)
    wald_kernel.fit_each(
        np.ascontiguousarray(levels[:, null.members]),
        centres,
        status,
        log_odds,
        basis,
        null.ridge,
        null.pull,
        estimates,
    )
    failed = np.isnan(estimates[:, 0])
    dense = columns.take(failed).dense()
    estimates[failed, 0] = dense @ null.residual / np.maximum(dense**2 @ null.variance, 1e-9)
    return estimates[:, 0]
