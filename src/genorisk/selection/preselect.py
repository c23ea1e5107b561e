"""QC and the marginal scan of every training set, in one pass over the genotypes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from genorisk.cohort import Cohort
from genorisk.cohort.variant_qc import VariantFilter, count_reasons
from genorisk.genotypes import ABSENT, DOSE, Block, Genotypes, PersonWeights
from genorisk.options.cohort import Quality
from genorisk.runtime import parallel
from genorisk.selection import statistics
from genorisk.selection.crowding import crowded_loci
from genorisk.selection.null_model import NullModel
from genorisk.selection.statistics import moments
from genorisk.selection.tail_ranking import TailCorrection

_SAFETY = 1.05


@dataclass(frozen=True)
class Ranking:
    """One set's leading variants, strongest first, with their exact statistics before any correction of the tail."""

    rows: np.ndarray
    statistic: np.ndarray


@dataclass(frozen=True)
class Screen:
    """passed: boolean (sets, all variants). dropped: the last set's failures by reason."""

    rankings: list[Ranking]
    passed: np.ndarray
    dropped: dict[str, int]


def preselect(
    cohort: Cohort,
    people: np.ndarray,
    nulls: Sequence[NullModel],
    components: np.ndarray,
    size: int,
    options: Quality,
    plain: bool = False,
) -> Screen:
    """The top `size` variants of each null model's members, as if no one else existed.

    For a status on hard calls without covariates the statistic is the trend test, and otherwise the score test.
    Unless the ranking is to be `plain`, rare variants whose statistic overstates the evidence are moved down, and so
    are those that add nothing to the signals of a crowded locus.
    """
    rows = np.flatnonzero(cohort.eligible)
    qc = VariantFilter(cohort, people, np.array([null.members for null in nulls]), components, options)
    adjusted = cohort.genotypes.has_dosages or not all(null.is_plain for null in nulls)
    weights = _score_weights(cohort, people, nulls) if adjusted else None
    mean_variance = np.array([null.variance[null.members].mean() for null in nulls])
    scan = partial(_scan, qc, weights, mean_variance)
    parts = cohort.genotypes.spread_blocks(
        scan, rows, "Scanning variants", cohort.genotypes.product_size if adjusted else None
    )
    statistic, reasons = (np.concatenate(part, axis=-1) for part in zip(*parts, strict=True))

    def rank(s: int) -> Ranking:
        correction = TailCorrection(nulls[s], people, cohort.genotypes.n_people)
        loci = [] if plain else crowded_loci(cohort.genotypes, people, nulls[s], rows, statistic[s])

        def test(block: Block, its_rows: np.ndarray, approximate: np.ndarray) -> np.ndarray:
            exact = score_test(block.levels(people), nulls[s]) if adjusted else approximate
            ranked = np.array(exact if plain else correction.apply(block, exact))
            for locus in loci:
                if len(inside := np.flatnonzero((its_rows >= locus.first) & (its_rows <= locus.last))):
                    added = score_test(block.take_variants(inside).levels(people), locus.given)
                    ranked[inside] = np.minimum(ranked[inside], locus.ranked_by(its_rows[inside], added))
            return np.c_[exact, ranked]

        return _rank_exactly(cohort.genotypes, rows, statistic[s], test, size)

    passed = np.zeros((len(nulls), cohort.genotypes.n_variants), bool)
    passed[:, cohort.eligible] = statistic >= 0
    return Screen(list(parallel.imap(rank, range(len(nulls)))), passed, count_reasons(reasons))


def _scan(
    qc: VariantFilter, weights: PersonWeights | None, mean_variance: np.ndarray, block: Block, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The statistics (sets, variants), and the last set's QC."""
    counts, diploid = qc.count(block, rows)
    reasons = qc.reasons(block, rows, counts, diploid)
    out = np.empty(reasons.shape, np.float32)
    if weights is None:
        statistics.trend_statistics(counts, reasons, out)
    else:
        sums = np.ascontiguousarray(block.sum_over_people(weights))
        statistics.approximate_scores(counts, reasons, sums, mean_variance, out)
    return np.ascontiguousarray(out.T), reasons[:, -1].copy()


def score_test(levels: np.ndarray, null: NullModel) -> np.ndarray:
    """The exact score statistic of each row of `levels`."""
    chosen, out = np.arange(len(levels)), np.empty(len(levels))
    centres, residual, variance = (
        values.astype(np.float32) for values in (moments(levels, chosen, null.members)[0], null.residual, null.variance)
    )
    statistics.exact_scores(levels, chosen, centres, residual, variance, null.basis, out)
    return out


def _score_weights(cohort: Cohort, people: np.ndarray, nulls: Sequence[NullModel]) -> PersonWeights:
    columns = np.zeros((cohort.genotypes.n_people, len(nulls) + len(nulls[-1].basis) - 1))
    columns[people] = np.vstack([*(null.residual for null in nulls), nulls[-1].basis[1:] * nulls[-1].variance]).T
    residuals, covariates = np.hsplit(columns, [len(nulls)])
    return PersonWeights.of((DOSE, residuals), (ABSENT, residuals), (DOSE, covariates))


def _leaders(statistic: np.ndarray, size: int) -> np.ndarray:
    """Where the largest statistics of passing variants are; ties go to the earlier variant."""
    cutoff = np.partition(statistic, -size)[-size] if size < len(statistic) else 0
    candidates = np.flatnonzero(statistic >= max(cutoff, 0))
    return candidates[np.argsort(-statistic[candidates], kind="stable")[:size]]


def _rank_exactly(
    genotypes: Genotypes,
    rows: np.ndarray,
    approximate: np.ndarray,
    test: Callable[[Block, np.ndarray, np.ndarray], np.ndarray],
    size: int,
) -> Ranking:
    """Test the approximation's leaders exactly, until no one below them could catch up.

    `test(block, its rows, their approximate statistics)` gives each one's exact statistic, and the one to rank by.
    """
    exact, corrected = np.full((2, len(rows)), statistics.FAILED, np.float32)

    def test_at(places: np.ndarray) -> np.ndarray:
        parts = genotypes.map_blocks(
            lambda block, span: test(block, rows[places[span]], approximate[places[span]]), rows[places], None, 256
        )
        return np.concatenate([np.empty((0, 2)), *parts])

    margin = size + size // 2 + 200
    while True:
        leaders = _leaders(approximate, margin)
        new = np.sort(leaders[exact[leaders] < 0])
        exact[new], corrected[new] = test_at(new).T
        best = _leaders(corrected, size)
        if len(leaders) < margin:
            break
        worst_shortfall = (exact[leaders] / np.maximum(approximate[leaders], 1e-6)).max()
        if approximate[leaders[-1]] * max(worst_shortfall, 1) * _SAFETY <= corrected[best[-1]]:
            break
        margin += margin // 2
    return Ranking(rows[best], exact[best].astype(float))
