"""Sample QC from start to end: the one route by which `qc`, `scan` and `train` choose their people."""

from dataclasses import dataclass, replace

import numpy as np

from genorisk.cohort.cohort import Cohort
from genorisk.cohort.kinship import DUPLICATE, Kinship, connected, find_relatives
from genorisk.cohort.sample_qc import SampleQuality, drop_poorly_called, measure_people
from genorisk.options.cohort import Quality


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
    quality = measure_people(cohort, measured & ~held_out, options)
    cohort = replace(cohort, included=drop_poorly_called(cohort, quality, options))
    kinship = None
    if options.relatives == "ignore":
        cohort.ledger.caution(
            "Duplicates and relatives were not looked for (--relatives ignore). Any that exist inflate the results."
        )
    else:
        kinship = find_relatives(cohort, cohort.included & ~held_out, options)
        _describe(cohort, kinship)
        known = np.c_[np.arange(len(cohort.families)), cohort.families]
        cohort = replace(
            cohort,
            included=_drop_duplicates(cohort, kinship, quality, held_out),
            families=connected(len(cohort.families), np.vstack([known, kinship.pairs])),
        )
    mismatched = (quality.sex_mismatch(cohort.genotypes.people["sex"].to_numpy()) & cohort.included).sum()
    if mismatched:
        cohort.ledger.caution(
            f"The X chromosome contradicts the stated sex of {mismatched:,} people, which suggests sample mix-ups. "
            "The keep list that qc writes leaves them out."
        )
    return Cleaned(cohort, measured, quality, kinship)


def _drop_duplicates(cohort: Cohort, kinship: Kinship, quality: SampleQuality, held_out: np.ndarray) -> np.ndarray:
    """Keep one copy of each person, preferring a held-out and then a well-called one."""
    person = connected(len(held_out), kinship.pairs[kinship.degrees == DUPLICATE])
    status, ledger = cohort.status, cohort.ledger
    disagreeing = np.isin(person, np.intersect1d(person[status == 0], person[status == 1]))
    included = ledger.drop(cohort.included, disagreeing, status, "duplicate samples whose status disagrees")
    preferred = np.lexsort((cohort.id_rank, quality.missing_rate, status < 0, ~held_out))
    kept = cohort.mask(preferred[np.unique(person[preferred], return_index=True)[1]])
    return ledger.drop(included, ~kept, status, "a second sample of the same person")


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
