"""Adding up each person's score, with their missing calls filled.

With no frequency to fill from, a missing call must not count as no copies: a score of risk alleles would then measure
call rate. It takes the person's own weighted mean among the variants whose weights have the same sign, which depends
on nobody else.
"""

import numpy as np

from genorisk.genotypes import Genotypes
from genorisk.genotypes.sums import Placement
from genorisk.model import Score
from genorisk.transfer.locating import by_batch

_SCORE, _COVERAGE = 0, 1


def sum_score(
    target: Genotypes,
    placement: Placement,
    score: Score,
    deviations: np.ndarray,
    share: np.ndarray,
    unguided: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Everyone's sum of `deviations` (variants, copies), and the `share` that their own calls supply.

    A missing call adds nothing, except at the `unguided` variants, which have no frequency.
    """
    if not score.n_variants:
        return np.zeros(target.n_people), np.ones(target.n_people)
    if len(batches := by_batch(target, placement)) > 1:
        each = [sum_score(*batch, score, deviations, share, unguided) for batch in batches]
        return np.concatenate([sums for sums, _ in each]), np.concatenate([coverage for _, coverage in each])
    values = np.zeros((score.n_variants, 4, 2))
    values[:, :3, _SCORE], values[:, :3, _COVERAGE] = deviations, share[:, None]
    if not unguided[placement.source].any():
        sums, coverage = placement.sums(target, values, "Scoring").T
        return sums, coverage.round(9)
    # Counting missing calls costs nothing here, and spares most files a second pass.
    missing = np.zeros((score.n_variants, 4, 1))
    missing[unguided, 3] = 1
    sums, coverage, n_missing = placement.sums(target, np.concatenate([values, missing], axis=2), "Scoring").T
    if n_missing.any():
        filled = _own_means(target, placement.take(unguided[placement.source]), deviations, score.spread)
        sums = np.where(n_missing > 0, sums + filled, sums)
    return sums, coverage.round(9)


def _own_means(target: Genotypes, placement: Placement, values: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """What each person's missing calls add, if those variants lie as far along their range as the called ones."""
    distance = np.abs(values - values[:, :1])
    rising = (values[:, 1:] - values[:, :1]).sum(axis=1) >= 0
    placed = np.bincount(placement.source, minlength=len(values)) > 0
    sides = np.c_[rising, ~rising] * placed[:, None]
    table = np.zeros((len(values), 4, 5))
    table[:, :3, 0:2] = distance[:, :, None] * sides[:, None]
    table[:, 3, 2:4] = spread[:, None] * sides
    table[:, 3, 4] = values[:, 0] * placed
    travelled, lacking, at_no_copies = np.hsplit(placement.sums(target, table, "Filling missing calls"), [2, 4])
    whole = spread @ sides
    called = whole - lacking
    has_calls = called > 1e-9 * whole
    # Someone without a call of one sign takes their mean over the other, or failing that the middle.
    either = np.full((target.n_people, 1), 0.5)
    totals = travelled.sum(axis=1, keepdims=True), called.sum(axis=1, keepdims=True)
    np.divide(*totals, out=either, where=has_calls.any(axis=1, keepdims=True))
    rate = np.divide(travelled, called, out=either.repeat(2, axis=1), where=has_calls)
    return at_no_copies[:, 0] + rate[:, 0] * lacking[:, 0] - rate[:, 1] * lacking[:, 1]
