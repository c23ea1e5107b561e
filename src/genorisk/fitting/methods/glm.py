"""Unpenalised regression on the top p variants, with or without a filter on their correlation."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from genorisk.fitting.candidates import Batch, Batches, Models, Path
from genorisk.fitting.settings import Settings
from genorisk.fitting.training_sets import Columns, TrainingSets
from genorisk.outcomes import fit_regression
from genorisk.selection.null_model import NullModel

MOST_VARIANTS = 500
_BATCH = 12
_LEAST_OWN_SHARE = 0.02  # A variance inflation factor of 50, as in PLINK.
_LEAST_OWN_PEOPLE = 4


def distinct(own: np.ndarray, total: np.ndarray, null: NullModel) -> np.ndarray:
    """Whether variants add enough to those already in a model, given the information that is their `own`.

    Near-identical variants would get huge opposite weights, fitted to the few people they differ in.
    """
    return (own > _LEAST_OWN_SHARE * total) & (own > _LEAST_OWN_PEOPLE * null.variance.sum() / null.members.sum())


def distinct_in_order(dense: np.ndarray, null: NullModel, wanted: np.ndarray) -> np.ndarray:
    """Which of the wanted variants are distinct from the null model's columns and the variants kept before them."""
    weighted, kept = dense * null.variance, wanted.copy()
    projection = weighted @ null.basis.T
    remainder = weighted @ dense.T - projection @ projection.T
    totals = np.diag(remainder).copy()
    for j in np.flatnonzero(wanted):
        kept[j] = distinct(remainder[j, j], totals[j], null)
        if kept[j]:
            remainder[j:, j:] -= np.outer(remainder[j:, j], remainder[j, j:] / remainder[j, j])
    return kept


def fit_subsets(sets: TrainingSets, columns: Columns, null: NullModel, subsets: Sequence[np.ndarray]) -> Models:
    """Maximum likelihood on each subset of the columns, each started from the one before."""
    dense, k = columns.dense(), sets.design.matrix.shape[1]
    design, outcome = np.c_[sets.design.matrix[sets.people], dense.T][null.members], sets.outcome.take(null.members)
    weights, separated = np.zeros((len(subsets), design.shape[1])), False
    start, ridge = np.r_[null.fit.weights, np.zeros(len(dense))], np.r_[null.fit.ridge, np.zeros(len(dense))]
    for i, subset in enumerate(subsets):
        used = np.r_[np.arange(k), k + subset]
        if i and np.array_equal(subset, subsets[i - 1]):
            weights[i] = start
            continue
        fit = fit_regression(design[:, used], outcome, null.offset[null.members], ridge=ridge[used], start=start[used])
        weights[i, used], start, separated = fit.weights, weights[i], separated or fit.separated
    details = {"separation": True} if separated else {}
    return Models(
        columns.rows, columns.frequency, weights[:, k:], weights[:, :k], weights[:, k:] @ dense, details=details
    )


def glm_paths(sets: TrainingSets, settings: Settings, filtered: bool = False) -> list[Path]:
    """If `filtered`, a variant is skipped when any stronger one is too closely correlated."""
    sizes = sets.available(settings.sizes)

    def fit_set(sizes: Sequence[int], columns: Columns, null: NullModel) -> Models:
        columns = columns.take(slice(max(sizes)))
        dense = columns.dense()
        kept = np.ones(len(dense), bool)
        if filtered:
            unit = dense[:, null.members] / np.maximum(
                np.linalg.norm(dense[:, null.members], axis=1, keepdims=True), 1e-12
            )
            kept = ~np.tril(np.abs(unit @ unit.T) > settings.max_correlation, -1).any(axis=1)
        kept = distinct_in_order(dense, null, kept)
        return fit_subsets(sets, columns, null, [np.flatnonzero(kept[:size]) for size in sizes])

    def batches() -> Batches:
        if len(sizes) > 1 or settings.max_variants:
            yield sets.without_variants({"top": 0})
        for some in (sizes[start : start + _BATCH] for start in range(0, len(sizes), _BATCH)):
            yield Batch([{"top": size} for size in some], sets.map_sets(partial(fit_set, some)))

    return [Path({"method": "filtered-glm" if filtered else "glm"}, batches(), patience=_BATCH)]
