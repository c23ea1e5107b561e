"""The weighted gene score: marginal effects of the strongest variants, one for each clump of LD."""

import numpy as np

from genorisk.fitting.candidates import Batch, Batches, Models, Path
from genorisk.fitting.settings import Settings
from genorisk.fitting.training_sets import Columns, TrainingSets
from genorisk.genotypes.levels import deviations
from genorisk.selection.null_model import NullModel
from genorisk.selection.scans import scan_of

_REACH = 250_000


def gene_score_paths(sets: TrainingSets, settings: Settings) -> list[Path]:
    """The threshold is a rank: the clumps that are led by one of the top p variants."""
    variants, sizes = sets.cohort.genotypes.variants, sets.available(settings.sizes)
    # One axis for the genome. Variants without a position all lie together, so any two may be clumped.
    place = variants["chrom"].rank("dense").to_numpy().astype(np.int64) * 2**41 + variants["pos"].to_numpy()

    def fit_set(columns: Columns, null: NullModel) -> Models:
        columns = columns.take(slice(max(sizes)))
        ranks = _clump_leaders(columns, null, place[columns.rows], settings.clump_r2)
        leaders = columns.take(ranks)
        weights = _marginal_effects(leaders, null, sets.design.matrix[sets.people]) * (ranks < np.array(sizes)[:, None])
        scores = weights.astype(np.float32) @ deviations(leaders.levels[leaders.chosen], leaders.frequency)
        return Models(leaders.rows, leaders.frequency, weights, np.tile(null.fit.weights, (len(sizes), 1)), scores)

    def batches() -> Batches:
        yield sets.without_variants({"top": 0})
        yield Batch([{"top": size} for size in sizes], sets.map_sets(fit_set))

    return [Path({"method": "clump-threshold"}, batches(), patience=None, scale_free=True)]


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


def _marginal_effects(columns: Columns, null: NullModel, design: np.ndarray) -> np.ndarray:
    """Each variant's, as `scan` would estimate it in the set's members."""
    members = null.members
    scan = scan_of(
        null.outcome.take(members), np.c_[design, null.offset][members] if null.offset.any() else design[members]
    )
    estimates = scan.estimate(np.ascontiguousarray(columns.levels[columns.chosen][:, members]), columns.frequency)
    return np.nan_to_num(estimates.beta)
