"""An external cohort, made ready once to judge any number of models."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from genorisk.cohort import Cohort
from genorisk.cohort.ancestry import Ancestry, find_ancestry
from genorisk.cohort.cleaning import Cleaned
from genorisk.cohort.splits import split_people
from genorisk.cohort.variant_qc import PASSED, RARE, VariantFilter, count_reasons
from genorisk.errors import InputError
from genorisk.fitting.design import Design
from genorisk.genotypes import Block
from genorisk.metrics.evaluation import FEWEST_PER_CLASS
from genorisk.options.external import ValidateOptions
from genorisk.runtime import parallel
from genorisk.studies.description import confounding
from genorisk.studies.validation.overlap import Trainees, remove_overlap
from genorisk.transfer.locating import AbsentSites

if TYPE_CHECKING:
    from genorisk.transfer.imputation.scores import Imputer

FOLDS = 10


@dataclass(frozen=True)
class ExternalCohort:
    """`people` are those to be judged, and `fold` splits them for the little that must be fitted here.

    failed: the variants that are treated as untyped; `dropped` counts those that failed QC.
    """

    cleaned: Cleaned
    options: ValidateOptions
    people: np.ndarray
    fold: np.ndarray
    ancestry: Ancestry
    confounding: dict[str, Any]
    failed: np.ndarray
    dropped: dict[str, int]
    overlap: dict[str, Any]
    absent: AbsentSites | None = None
    imputer: "Imputer | None" = None

    @property
    def cohort(self) -> Cohort:
        return self.cleaned.cohort

    @property
    def status(self) -> np.ndarray:
        return self.cohort.status[self.people]


def prepare_external(cleaned: Cleaned, training: Sequence[Trainees] | str, options: ValidateOptions) -> ExternalCohort:
    """Leave out the overlap with `training`, find ancestry, and check the variants as training did."""
    cohort, overlap = remove_overlap(cleaned.cohort, training, options)
    people = np.flatnonzero(cohort.included)
    controls, cases = np.bincount(cohort.status[people], minlength=2)
    if min(cases, controls) < FEWEST_PER_CLASS:
        raise InputError(
            f"{cases:,} cases and {controls:,} controls are too few to judge by; it takes {FEWEST_PER_CLASS} of each."
        )
    ancestry = find_ancestry(cohort, people, options.pcs, options.seed)
    components, folds = ancestry.components[people], min(FOLDS, cases // 2, controls // 2)
    fold = split_people(
        cohort, people, components, np.full(folds, 1 / folds), parallel.random_stream(options.seed, "folds")
    )
    if any(np.bincount(cohort.status[people[fold != k]], minlength=2).min() == 0 for k in range(folds)):
        raise InputError("All the cases or all the controls are of one family or group. Check --groups.")
    design = Design.of(cohort, people, ancestry, (), options.adjust)
    balance = confounding(cohort, people, ancestry, design, options.pcs)
    rows, failed = np.flatnonzero(cohort.eligible), ~cohort.eligible
    qc = VariantFilter(cohort, people, np.ones((1, len(people)), bool), components, options)

    def judge(block: Block, span: slice) -> np.ndarray:
        return qc.reasons(block, rows[span], *qc.count(block, rows[span]))[:, 0]

    reasons = np.concatenate(list(cohort.genotypes.map_blocks(judge, rows, "Checking variants")))
    if options.maf == 0:  # Training has no use for a variant that does not vary, but here that is a true call.
        reasons[reasons == RARE] = PASSED
    failed[rows] = reasons != PASSED
    cleaned = replace(cleaned, cohort=cohort)
    return ExternalCohort(cleaned, options, people, fold, ancestry, balance, failed, count_reasons(reasons), overlap)
