"""Sample QC from start to end: the one route by which `qc`, `scan` and `train` choose their people."""

from dataclasses import dataclass, replace

import numpy as np

from genorisk.cohort.cohort import Cohort
from genorisk.cohort.kinship import DUPLICATE, Kinship, connected, find_relatives
from genorisk.cohort.pedigrees import MOST_IN_ONE_FAMILY, bridging_people, largest_family
from genorisk.cohort.sample_qc import SampleQuality, drop_poorly_called, measure_people
from genorisk.cohort.x_chromosome import with_inferred_sex
from genorisk.errors import InputError, people_text
from genorisk.options.cohort import QcOptions, Quality
from genorisk.options.fitting import ModelOptions
from genorisk.options.scanning import ScanOptions


@dataclass(frozen=True)
class Cleaned:
    """The cohort without its failed people and with its families, and the evidence for both."""

    cohort: Cohort
    measured: np.ndarray
    quality: SampleQuality
    kinship: Kinship | None


def clean_people(cohort: Cohort, options: Quality, held_out: np.ndarray | None = None) -> Cleaned:
    """People already `held_out` are judged like the rest, but have no say in how anyone is judged."""
    held_out = np.zeros_like(cohort.included) if held_out is None else held_out
    measured = cohort.included
    quality = cohort.shared.quality if cohort.shared else measure_people(cohort, measured & ~held_out, options)
    cohort = replace(cohort, included=drop_poorly_called(cohort, quality, options), typing=quality.typing)
    kinship = None
    if options.relatives == "ignore":
        cohort.ledger.caution(
            "Duplicates and relatives were not looked for (--relatives ignore). Any that exist inflate the results."
        )
    else:
        kinship = _relatives(cohort, held_out, options)
        _describe(cohort, kinship)
        cohort = replace(cohort, included=_drop_duplicates(cohort, kinship, quality, held_out))
        cohort = _with_families(cohort, kinship.pairs, held_out, options)
    mismatched = (quality.sex_mismatch(cohort.genotypes.people["sex"].to_numpy()) & cohort.included).sum()
    if mismatched:
        cohort.ledger.caution(
            f"The X chromosome contradicts the stated sex of {people_text(mismatched)}, which suggests sample mix-ups. "
            "The keep list that qc writes leaves them out."
        )
    learns = isinstance(options, ModelOptions | ScanOptions)
    return Cleaned(with_inferred_sex(cohort, quality, learns), measured, quality, kinship)


def _relatives(cohort: Cohort, held_out: np.ndarray, options: Quality) -> Kinship:
    if not (cohort.shared and (shared := cohort.shared.kinship)):
        return find_relatives(cohort, cohort.included & ~held_out, options)
    own = cohort.included[shared.pairs].all(axis=1)
    return replace(shared, pairs=shared.pairs[own], kinship=shared.kinship[own])


def _with_families(cohort: Cohort, pairs: np.ndarray, held_out: np.ndarray, options: Quality) -> Cohort:
    """Relatives join the known families, after any pedigree that is too large to split has been cut."""
    included, size = cohort.included, len(cohort.included)
    among_included = pairs[included[pairs].all(axis=1)]
    bridging = bridging_people(among_included, included, cohort.id_rank, held_out)
    # qc and scan split nothing, so there the cut only decides whose genotypes the components come from.
    splits = not isinstance(options, QcOptions)
    if splits and bridging.sum() > options.max_loss * included.sum():
        largest = largest_family(size, among_included)
        if largest > MOST_IN_ONE_FAMILY * included.sum():
            raise InputError(
                f"{largest:,} of {included.sum():,} people form one pedigree of close relatives. Keeping relatives on "
                f"one side of every split means leaving out the {bridging.sum():,} who link its branches. Accept that "
                f"loss with --max-loss {np.ceil(100 * bridging.sum() / included.sum()) / 100:g}."
            )
        bridging[:] = False
    if bridging.any():
        pairs = among_included[~bridging[among_included].any(axis=1)]
        if splits:
            reason = "links the branches of a pedigree that is too large for one side of a split"
            included = cohort.ledger.drop(included, bridging, cohort.outcome, reason)
        else:
            # Each joins the family of one relative, and so is not taken for unrelated.
            links = np.vstack([among_included, among_included[:, ::-1]])
            links = links[bridging[links[:, 0]]]
            links = links[np.lexsort((cohort.id_rank[links[:, 1]], bridging[links[:, 1]]))]
            pairs = np.vstack([pairs, links[np.unique(links[:, 0], return_index=True)[1]]])
    known = np.c_[np.arange(size), cohort.families]
    return replace(cohort, included=included, families=connected(size, np.vstack([known, pairs])))


def _drop_duplicates(cohort: Cohort, kinship: Kinship, quality: SampleQuality, held_out: np.ndarray) -> np.ndarray:
    """Keep one copy of each person, preferring a held-out and then a well-called one."""
    person = connected(len(held_out), kinship.pairs[kinship.degrees == DUPLICATE])
    outcome, ledger = cohort.outcome, cohort.ledger
    disagreeing = np.isin(person, np.intersect1d(person[outcome.controls], person[outcome.cases]))
    included = ledger.drop(cohort.included, disagreeing, outcome, "duplicate samples whose status disagrees")
    preferred = np.lexsort((cohort.id_rank, quality.missing_rate, ~outcome.known, ~held_out))
    kept = cohort.mask(preferred[np.unique(person[preferred], return_index=True)[1]])
    return ledger.drop(included, ~kept, outcome, "a second sample of the same person")


def _describe(cohort: Cohort, kinship: Kinship) -> None:
    variants = f"These {kinship.n_variants:,} autosomal variants"
    if kinship.degree is None:
        cohort.ledger.caution(
            f"{variants} cannot tell duplicates or relatives from chance resemblance, so none were looked for. "
            "Give known families with --groups."
        )
        return
    counts = np.bincount(kinship.degrees, minlength=3)
    names = ("duplicate", "first-degree", "second-degree")[: kinship.degree + 1]
    cohort.ledger.note(
        "Kinship: " + ", ".join(f"{n:,} {name}" for n, name in zip(counts, names, strict=False)) + " pairs."
    )
    if kinship.degree < 2:
        unclear, handled = (
            ("second-degree relatives", "duplicates and first-degree relatives")
            if kinship.degree
            else ("relatives", "duplicates")
        )
        cohort.ledger.caution(
            f"{variants} cannot tell {unclear} from the background, so only {handled} were looked for."
        )
