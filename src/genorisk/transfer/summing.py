"""Adding up each person's score, with their missing calls filled.

With no frequency to fill from, a missing call must not count as no copies: a score of risk alleles would then measure
call rate. It takes the person's own weighted mean among the variants whose weights have the same sign, which depends
on nobody else.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Self

import numpy as np

from genorisk.genotypes import Genotypes
from genorisk.genotypes.columns import Column, sum_columns
from genorisk.genotypes.sums import Placement
from genorisk.runtime import parallel
from genorisk.transfer.locating import by_batch


@dataclass(frozen=True)
class Terms:
    """What must be added up for one score.

    guided: the values of the variants that have a frequency, and what the others add at no copies.
    sides: what the others add beyond that: those whose values rise, and those whose values fall. None without any.
    gaps: a missing call's share of the score, and the spread of its values on each side.
    """

    n_people: int
    guided: Column
    sides: tuple[Column, Column] | None
    gaps: Column

    @classmethod
    def of(
        cls, target: Genotypes, placement: Placement, deviations: np.ndarray, share: np.ndarray, unguided: np.ndarray
    ) -> Self:
        """`deviations` are (variants, copies). A missing call adds nothing, except at the `unguided` variants."""
        none, one, two = deviations.T
        if not unguided[placement.source].any():
            guided = Column.by_genotype(target, placement, np.stack([none, one, two, np.zeros(len(none))], axis=1))
            return cls(target.n_people, guided, None, Column.where_missing(target, placement, [share]))
        base = np.zeros((len(none), 4))
        base[~unguided, :3], base[unguided] = deviations[~unguided], none[unguided, None]
        one, two = one - none, two - none
        spread = np.maximum(np.maximum(one, two), 0) - np.minimum(np.minimum(one, two), 0)
        rising, falling = unguided & (one + two >= 0), unguided & (one + two < 0)

        def side(members: np.ndarray) -> Column:
            values = np.zeros((len(none), 4))
            values[:, 1], values[:, 2] = one * members, two * members
            return Column.by_genotype(target, placement, values)

        gaps = Column.where_missing(target, placement, [share, spread * rising, spread * falling])
        guided = Column.by_genotype(target, placement, base)
        return cls(target.n_people, guided, (side(rising), side(falling)), gaps)

    @property
    def columns(self) -> list[Column]:
        return [self.guided, self.gaps, *(self.sides or ())]

    def results(self, guided: np.ndarray, lacking: np.ndarray, *sides: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Scores and coverage, from the sums of the `columns`."""
        whole = np.einsum("ij->j", self.gaps.values) * self.gaps.grid
        coverage = (whole[0] - lacking[:, 0]).round(9)
        if not sides:
            return guided, coverage
        rising, falling = sides
        filled = _own_means(np.array([rising, -falling]), np.array([lacking[:, 1], lacking[:, 2]]), whole[1:3, None])
        return guided + (rising + falling) + filled, coverage


def score_terms(
    target: Genotypes, placement: Placement, deviations: np.ndarray, share: np.ndarray, unguided: np.ndarray
) -> list[Terms]:
    """For each group of people that has files of its own, which is usually everyone."""
    return [Terms.of(*batch, deviations, share, unguided) for batch in by_batch(target, placement)]


def sum_scores(scores: Sequence[list[Terms]]) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each score, everyone's sum and the share of it that their own calls supply; all in one pass."""
    by_group = [_sum_in_group(group) for group in zip(*scores, strict=True)]
    return [
        (np.concatenate([sums for sums, _ in groups]), np.concatenate([coverage for _, coverage in groups]))
        for groups in zip(*by_group, strict=True)
    ]


def _sum_in_group(scores: Sequence[Terms]) -> list[tuple[np.ndarray, np.ndarray]]:
    columns = [column for terms in scores for column in terms.columns]
    sums = iter(sum_columns(columns, scores[0].n_people, "Scoring"))
    each = [(terms, list(islice(sums, len(terms.columns)))) for terms in scores]
    return list(parallel.imap(lambda item: item[0].results(*item[1]), each))


def _own_means(travelled: np.ndarray, lacking: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """What each person's missing calls add, if those variants lie as far along their range as the called ones.

    Arrays are (side, people): how far the called variants lie, and the range of the missing ones and of all.
    """
    called = whole - lacking
    has_calls = called > 1e-9 * whole
    # Someone without a call of one sign takes their mean over the other, or failing that the middle.
    either = np.full(travelled.shape[1], 0.5)
    np.divide(travelled.sum(axis=0), called.sum(axis=0), out=either, where=has_calls.any(axis=0))
    rate = np.divide(travelled, called, out=np.array([either, either]), where=has_calls)
    return rate[0] * lacking[0] - rate[1] * lacking[1]
