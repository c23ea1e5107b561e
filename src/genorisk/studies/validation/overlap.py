"""Who in an external cohort is also in a training one, or is related to someone who is: found by genotype."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from genorisk.cohort import Cohort
from genorisk.cohort.kinship import DEGREE_NAMES, DUPLICATE, THRESHOLDS, find_relatives
from genorisk.cohort.kinship_pairs import estimate, pair_counts
from genorisk.errors import InputError
from genorisk.genotypes import Genotypes, HardCalls, evenly_spaced
from genorisk.genotypes.alleles import is_palindromic
from genorisk.genotypes.levels import hard_calls
from genorisk.genotypes.stored import Stored
from genorisk.ledger import Ledger
from genorisk.options.cohort import Quality
from genorisk.outcomes import Binary
from genorisk.outcomes.evaluation import FEWEST_PER_CLASS
from genorisk.runtime import parallel
from genorisk.transfer.matching import match_variants
from genorisk.transfer.orientation import oriented_levels

_MOST_VARIANTS = 30_000
_VARIANTS_AT_ONCE = 256
_UNRELATED = len(THRESHOLDS)


@dataclass(frozen=True)
class TrainingPeople:
    """The listed `people` of these genotypes had a part in making or testing a model."""

    genotypes: Genotypes
    people: np.ndarray


@dataclass(frozen=True)
class Overlap:
    """The search for a training cohort's people. If it was not `checked`, `why_not` says why.

    detectable: the furthest degree of kinship that the shared `variants` can tell.
    """

    checked: bool
    why_not: str | None = None
    same_people: int | None = None
    relatives: int | None = None
    detectable: str | None = None
    variants: int | None = None


def remove_overlap(
    cohort: Cohort, training: Sequence[TrainingPeople] | str, options: Quality
) -> tuple[Cohort, Overlap]:
    """The cohort without those people, and an account of the search. A text says why there is nobody to look for."""
    if isinstance(training, str):
        return cohort, Overlap(checked=False, why_not=training)
    searches = [_closest_relation(cohort, trained_on, options) for trained_on in training]
    closest = np.min([degrees for degrees, _, _ in searches], axis=0)
    reach, variants = min(reach for _, reach, _ in searches), min(count for _, _, count in searches)
    same, related = closest == DUPLICATE, (closest > DUPLICATE) & (closest < _UNRELATED)
    included = cohort.ledger.drop(cohort.included, same, cohort.outcome, "also in the training cohort")
    included = cohort.ledger.drop(included, related, cohort.outcome, "related to someone in the training cohort")
    before, lost = cohort.included.sum(), same.sum() + related.sum()
    too_few = cohort.outcome.take(included).fewest < FEWEST_PER_CLASS
    if lost > options.max_loss * before or (lost and too_few):
        remedy = "" if too_few else ", or validate on the others with --max-loss 1"
        raise InputError(
            f"This is not an external cohort: by their genotypes, {same.sum():,} of its {before:,} people are also in "
            f"the training cohort, and {related.sum():,} more are related to someone who is. Train again with "
            f"--remove and a list of this cohort's people{remedy}."
        )
    return replace(cohort, included=included), Overlap(
        checked=reach >= DUPLICATE,
        why_not=None if reach >= DUPLICATE else f"the {variants:,} variants that the cohorts share are too few",
        same_people=int(same.sum()),
        relatives=int(related.sum()),
        detectable=DEGREE_NAMES[reach] if reach >= DUPLICATE else None,
        variants=variants,
    )


def _closest_relation(cohort: Cohort, trained_on: TrainingPeople, options: Quality) -> tuple[np.ndarray, int, int]:
    """Each person's closest degree to one of them; the furthest that can be told, or -1; and the variants used."""
    people, first = np.flatnonzero(cohort.included), len(trained_on.people)
    both, closest = _together(trained_on, cohort, people), np.full(len(cohort.included), _UNRELATED)
    size, n_variants = both.n_people, both.n_variants
    if not n_variants:
        return closest, -1, 0
    everyone, eligible = np.ones(size, bool), np.ones(n_variants, bool)
    joined = Cohort(both, "", Binary.unknown(size), everyone, pl.DataFrame(), eligible, {}, np.arange(size), Ledger())
    kinship = find_relatives(joined, everyone, options)
    pairs, degrees = np.sort(kinship.pairs, axis=1), kinship.degrees
    if kinship.degree is None:
        # Too few variants to search all pairs may still confirm that one ID is one person.
        numbered = both.people.with_row_index()
        pairs = numbered[:first].join(numbered[first:], on="iid").select("index", "index_right").to_numpy().astype(int)
        pairs = pairs[estimate(pair_counts(both, np.arange(n_variants), pairs)[0]) > THRESHOLDS[DUPLICATE]]
        degrees = np.full(len(pairs), DUPLICATE)
    across = (pairs[:, 0] < first) & (pairs[:, 1] >= first)
    np.minimum.at(closest, people[pairs[across, 1] - first], degrees[across])
    return closest, -1 if kinship.degree is None else kinship.degree, kinship.n_variants


def _together(trained_on: TrainingPeople, cohort: Cohort, people: np.ndarray) -> Genotypes:
    """The training people and then `people`, at autosomal variants that both have and that no strand can confuse."""
    theirs, ours = trained_on.genotypes, cohort.genotypes
    rows = np.flatnonzero(theirs.autosomal & ~theirs.variants.select(is_palindromic()).to_series().to_numpy())
    shared = match_variants(theirs.identities[rows], ours.identities).placement
    shared = shared.take(evenly_spaced(np.unique(shared.source, return_index=True)[1], _MOST_VARIANTS))

    def stored(start: int) -> Stored:
        part = shared.take(np.arange(start, min(start + _VARIANTS_AT_ONCE, len(shared.rows))))
        levels = (
            theirs.levels(rows[part.source], trained_on.people),
            oriented_levels(ours, part.rows, part.swapped, people),
        )
        calls = HardCalls.from_calls(hard_calls(np.hstack(levels)))
        return Stored(calls.packed, np.empty((0, calls.n_people), np.uint16), np.zeros(len(calls), bool))

    sources = list(parallel.imap(stored, range(0, len(shared.rows), _VARIANTS_AT_ONCE), "Joining the cohorts"))
    ids = pl.concat(part.select("fid", "iid") for part in (theirs.people[trained_on.people], ours.people[people]))
    return Genotypes(theirs.variants[rows[shared.source]], ids, sources)
