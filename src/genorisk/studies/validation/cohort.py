"""An external cohort, made ready once to judge any number of models."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from genorisk.cohort import Cohort
from genorisk.cohort.ancestry import Ancestry, find_ancestry
from genorisk.cohort.cleaning import Cleaned
from genorisk.cohort.splits import split_people
from genorisk.cohort.variant_qc import PASSED, RARE, VariantFilter, count_reasons
from genorisk.errors import InputError
from genorisk.fitting.design import Design
from genorisk.genotypes import Block
from genorisk.options.external import ValidateOptions
from genorisk.outcomes import Outcome
from genorisk.outcomes.evaluation import FEWEST_PER_CLASS
from genorisk.runtime import parallel
from genorisk.studies.confounding import Confounding, find_confounding
from genorisk.studies.provenance import Account
from genorisk.studies.validation.overlap import Overlap, TrainingPeople, remove_overlap
from genorisk.transfer.locating import AbsentSites

if TYPE_CHECKING:
    from genorisk.studies.population.population import Comparison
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
    design: Design
    confounding: Confounding
    failed: np.ndarray
    dropped: dict[str, int]
    overlap: Overlap
    absent: AbsentSites | None = None
    imputer: "Imputer | None" = None
    population: "Comparison | None" = None

    @property
    def cohort(self) -> Cohort:
        return self.cleaned.cohort

    @property
    def account(self) -> Account:
        return Account.of(self.cohort, self.cleaned.kinship, self.dropped)

    @property
    def outcome(self) -> Outcome:
        return self.cohort.outcome.take(self.people)


def prepare_external(
    cleaned: Cleaned, training: Sequence[TrainingPeople] | str, options: ValidateOptions, covariates: tuple[str, ...]
) -> ExternalCohort:
    """Leave out the overlap with `training`, find ancestry, and check the variants as training did."""
    cohort, overlap = remove_overlap(cleaned.cohort, training, options)
    people = np.flatnonzero(cohort.included)
    outcome = cohort.outcome.take(people)
    if outcome.fewest < FEWEST_PER_CLASS:
        raise InputError(f"{outcome.describe()} are too few to judge by; it takes {FEWEST_PER_CLASS} of each kind.")
    ancestry = find_ancestry(cohort, people, options.pcs, options.seed)
    components, folds = ancestry.components[people], min(FOLDS, outcome.fewest // 2)
    fold = split_people(
        cohort, people, components, np.full(folds, 1 / folds), parallel.random_stream(options.seed, "folds")
    )
    if any(outcome.take(fold != k).fewest == 0 for k in range(folds)):
        raise InputError("All the cases or all the controls are of one family or group. Check --groups.")
    design = Design.of(cohort, people, ancestry, covariates, options.adjust)
    cohort = replace(cohort, outcome=cohort.outcome.scaled_on(people, design.matrix[people]))
    balance = find_confounding(cohort, people, ancestry, design, options.pcs)
    rows, failed = np.flatnonzero(cohort.eligible), ~cohort.eligible
    qc = VariantFilter(cohort, people, np.ones((1, len(people)), bool), components, options)

    def judge(block: Block, span: slice) -> np.ndarray:
        return qc.reasons(block, rows[span], *qc.count(block, rows[span]))[:, 0]

    reasons = np.concatenate(list(cohort.genotypes.map_blocks(judge, rows, "Checking variants")))
    if options.maf == 0:  # Training has no use for a variant that does not vary, but here that is a true call.
        reasons[reasons == RARE] = PASSED
    failed[rows] = reasons != PASSED
    cleaned = replace(cleaned, cohort=cohort)
    return ExternalCohort(
        cleaned, options, people, fold, ancestry, design, balance, failed, count_reasons(reasons), overlap
    )
