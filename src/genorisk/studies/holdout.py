"""Who takes part, who trains and who is tested: one held-out set, or outer folds."""

from dataclasses import dataclass

import numpy as np

from genorisk.cohort import Cohort
from genorisk.cohort.ancestry import find_ancestry
from genorisk.cohort.cleaning import Cleaned, clean_people
from genorisk.cohort.splits import split_people
from genorisk.errors import InputError
from genorisk.model import Covariate, level_codes, levels_of
from genorisk.options.cohort import Quality
from genorisk.options.fitting import ModelOptions
from genorisk.runtime import parallel
from genorisk.runtime.checkpoints import stage

DEFAULT_TEST_FRACTION = 0.2
MOST_OUTER_FOLDS = 100
_BALANCE_VARIANTS = 5000


@dataclass(frozen=True)
class Split:
    training: np.ndarray
    test: np.ndarray
    name: str = ""


def cleaned_people(cohort: Cohort, options: Quality, held_out: np.ndarray | None) -> Cleaned:
    """Sample QC and kinship, as a stage."""
    return stage("sample QC and kinship", clean_people, cohort, options, held_out, ledger=cohort.ledger)


def hold_out(cohort: Cohort, listed: np.ndarray | None, fraction: float | None, options: ModelOptions) -> Split:
    """The `listed` people, or else a random `fraction`."""
    people = np.flatnonzero(cohort.included)
    fraction = DEFAULT_TEST_FRACTION if fraction is None else fraction
    if listed is None and fraction == 0:
        return Split(people, people[:0])
    if listed is None:
        listed = cohort.mask(people[random_parts(cohort, np.array([1 - fraction, fraction]), options) == 1])
    split = _separate(cohort, listed & cohort.included, options, "")
    if (tested := cohort.outcome.take(split.test)).fewest < 2:
        raise InputError(
            f"The test set has {tested.describe()}, and needs at least 2 of each kind. "
            "Hold out more people, use --outer-folds, or train on everyone with --test-fraction 0."
        )
    return split


def outer_splits(cohort: Cohort, folds: int | str, options: ModelOptions) -> list[Split]:
    """Random folds, or one for each level of a column."""
    if isinstance(folds, int):
        parts = np.full(len(cohort.included), -1)
        parts[cohort.included] = random_parts(cohort, np.full(folds, 1 / folds), options)
        names = tuple(str(number + 1) for number in range(folds))
    else:
        names = levels_of(cohort.table[folds].filter(cohort.included))
        parts = level_codes(cohort.table[folds], names)
        if folds in options.covariates or not 2 <= len(names) <= MOST_OUTER_FOLDS:
            raise InputError(
                f"--outer-folds {folds} needs a column with 2 to 100 levels (it has {len(names)}) that is not among "
                "the covariates, since a model cannot predict from a level it has never seen. Name it in --adjust."
            )
    splits = [_separate(cohort, cohort.included & (parts == k), options, name) for k, name in enumerate(names)]
    if not any(cohort.outcome.take(split.test).fewest >= 2 for split in splits):
        raise InputError("No outer fold has enough people of each kind to compare. Use fewer --outer-folds.")
    return [split for split in splits if len(split.test)]


def random_parts(
    cohort: Cohort, shares: np.ndarray, options: ModelOptions, strata: np.ndarray | None = None
) -> np.ndarray:
    """The part that each included person falls in."""
    if cohort.shared and cohort.shared.parts is not None:
        return cohort.shared.parts[cohort.included]
    return stage("the split", _balanced_parts, cohort, shares, bool(options.pcs), options.seed, strata)


def _balanced_parts(
    cohort: Cohort, shares: np.ndarray, by_ancestry: bool, seed: int, strata: np.ndarray | None
) -> np.ndarray:
    people = np.flatnonzero(cohort.included)
    # These axes only balance the split. Those that models use come from training people alone.
    rough = find_ancestry(cohort, people, "auto" if by_ancestry else 0, seed, _BALANCE_VARIANTS)
    return split_people(cohort, people, rough.components[people], shares, parallel.random_stream(seed, "test"), strata)


def _separate(cohort: Cohort, test: np.ndarray, options: ModelOptions, name: str) -> Split:
    """Take the test people's relatives out of training, and out of the test those whom no model could judge."""
    where, ledger = f" (outer fold {name})" if name else "", cohort.ledger
    related = np.isin(cohort.families, cohort.families[test])
    training = ledger.drop(cohort.included & ~test, related, cohort.outcome, f"related to a test person{where}")
    categories = [*options.covariates, *filter(None, [options.strata])]
    for values in (cohort.table[column] for column in categories):
        unseen = ~Covariate.learn(values.filter(training)).known(values)
        test = ledger.drop(test, unseen, cohort.outcome, f"a level of {values.name} that no training person has{where}")
    return Split(np.flatnonzero(training), np.flatnonzero(test), name)
