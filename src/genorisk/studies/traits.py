"""Several traits in one run: their people are checked, related, split and placed by ancestry only once."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from genorisk.cohort import Cohort
from genorisk.cohort.sharing import Shared, SharedAncestry, ancestry_of
from genorisk.errors import InputError
from genorisk.ledger import Ledger
from genorisk.model import level_codes, levels_of
from genorisk.options.cohort import CohortOptions
from genorisk.options.training import TrainOptions
from genorisk.outcomes import Binary
from genorisk.studies.holdout import DEFAULT_TEST_FRACTION, MOST_OUTER_FOLDS, cleaned_people, random_parts


def measure_shared(cohorts: Sequence[Cohort], listed: np.ndarray | None, options: CohortOptions) -> Shared:
    """Of `cohorts` that differ only in their outcome and in who is included. `listed` marks `--test-ids`.

    One split serves all traits, so nobody who is tested for one is trained on for another.
    """
    anyone = np.any([cohort.included for cohort in cohorts], axis=0)
    # Each trait counts its own losses, and decides whether they are too many.
    pooled = replace(cohorts[0], trait="", outcome=Binary.unknown(len(anyone)), included=anyone, ledger=Ledger())
    cleaned = cleaned_people(pooled, replace(options, max_loss=1), listed)
    pooled = cleaned.cohort
    parts, tests = None, [np.zeros_like(anyone)]
    if isinstance(options, TrainOptions):
        parts = _shared_parts(pooled, cohorts, listed, options)
        tests = _test_sets(pooled, parts, listed, options)
    ancestries = []
    for test in tests:
        members = pooled.included & ~np.isin(pooled.families, pooled.families[test & pooled.included])
        try:
            ancestry = ancestry_of(pooled, np.flatnonzero(members), options.pcs, options.seed)
        except InputError:
            continue  # Each trait then tries with its own people, and gives its own reason.
        ancestries.append(SharedAncestry(members, ancestry))
    return Shared(cleaned.quality, cleaned.kinship, parts, ancestries)


def _shared_parts(
    pooled: Cohort, cohorts: Sequence[Cohort], listed: np.ndarray | None, options: TrainOptions
) -> np.ndarray | None:
    fraction = DEFAULT_TEST_FRACTION if options.test_fraction is None else options.test_fraction
    if isinstance(options.outer_folds, int):
        shares = np.full(options.outer_folds, 1 / options.outer_folds)
    elif options.outer_folds or listed is not None or fraction == 0:
        return None
    else:
        shares = np.array([1 - fraction, fraction])
    # By family, since a trait may keep another sample of a person than the one that was split.
    by_family = np.zeros(len(pooled.included), int)
    by_family[pooled.families[pooled.included]] = random_parts(pooled, shares, options, _strata(cohorts))
    return by_family[pooled.families]


def _strata(cohorts: Sequence[Cohort]) -> np.ndarray:
    """Each person's rarest group, among every trait's cases and its people: those are hardest to split evenly."""
    groups = [group for cohort in cohorts for group in (cohort.included & cohort.outcome.cases, cohort.included)]
    rarest_first = sorted(groups, key=lambda group: (group.sum(), group.tobytes()))
    return np.argmax(rarest_first, axis=0)


def _test_sets(
    pooled: Cohort, parts: np.ndarray | None, listed: np.ndarray | None, options: TrainOptions
) -> list[np.ndarray]:
    """Whom each of the run's fits leaves out."""
    nobody = np.zeros_like(pooled.included)
    if isinstance(options.outer_folds, str):
        column = pooled.table[options.outer_folds]
        levels = levels_of(column.filter(pooled.included))
        parts = level_codes(column, levels) if len(levels) <= MOST_OUTER_FOLDS else None
    if options.outer_folds:
        folds = [] if parts is None else [parts == part for part in np.unique(parts[pooled.included])]
        return [nobody, *folds]
    test = listed if parts is None else parts == 1
    if test is None:
        return [nobody]
    return [nobody, test] if options.refit else [test]
