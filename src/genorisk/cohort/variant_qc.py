"""Variant QC for several sets of people at once, from one count of each block."""

from statistics import NormalDist

import numpy as np

from genorisk.cohort import exact_tests
from genorisk.cohort.ancestry_equilibrium import AncestryEquilibrium
from genorisk.cohort.cohort import Cohort
from genorisk.cohort.exact_tests import (
    HARDY_WEINBERG,
    HETEROZYGOUS_MALES,
    MISSING_BY_STATUS,
    MISSING_CALLS,
    PASSED,
    RARE,
)
from genorisk.cohort.male_coding import may_be_pseudoautosomal
from genorisk.cohort.x_chromosome import heterozygous_in_males, sex_of
from genorisk.genotypes import Block, Groups
from genorisk.genotypes.levels import hard_calls
from genorisk.options.cohort import Quality

_MISSING_BY_VALUE = HETEROZYGOUS_MALES + 1
REASONS = {
    MISSING_CALLS: "too many missing calls",
    RARE: "too rare",
    MISSING_BY_STATUS: "missingness differs between cases and controls",
    HARDY_WEINBERG: "out of Hardy-Weinberg equilibrium",
    HETEROZYGOUS_MALES: "on X and heterozygous in males",
    _MISSING_BY_VALUE: "missingness differs between the trait's upper and lower half",
}
_CALLS_AT_ONCE = 2_000_000


def count_reasons(reasons: np.ndarray) -> dict[str, int]:
    tally = np.bincount(reasons, minlength=len(REASONS) + 1)
    return {text: int(tally[code]) for code, text in REASONS.items() if tally[code] or code < HETEROZYGOUS_MALES}


class VariantFilter:
    """The filters of `options`, within each of the `sets`: boolean (sets, listed people)."""

    def __init__(
        self, cohort: Cohort, people: np.ndarray, sets: np.ndarray, components: np.ndarray, options: Quality
    ) -> None:
        members = np.zeros((len(sets), cohort.genotypes.n_people), bool)
        members[:, people] = sets
        sex = sex_of(cohort.genotypes)
        case, female = cohort.outcome.cases, sex == 2
        upper = np.array([cohort.outcome.upper_group(some) for some in members])
        self._by_value = not np.array_equal(upper, members & case)
        self._by_status = Groups(np.stack([members & ~upper, upper], axis=1).reshape(2 * len(sets), -1))
        self._controls_of_sets = Groups(members & ~case)
        self._female_controls = Groups(members & ~case & female)
        self._on_x = cohort.genotypes.on("X")
        self._by_sex = Groups(np.vstack([members & (sex == 1), members & female])) if self._on_x.any() else None
        self._near_ends = may_be_pseudoautosomal(cohort.genotypes.variants["pos"].to_numpy())
        self._limits = np.array([options.geno, options.maf, options.hwe, options.test_missing])
        self._log_factorial = exact_tests.log_factorials(cohort.genotypes.n_people)
        self._hwe = options.hwe
        controls = ~case[people]
        self._controls, self._female = people[controls], female[people][controls]
        self._ancestry = AncestryEquilibrium(sets[:, controls], components[controls]) if components.shape[1] else None

    def count(self, block: Block, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Counts (variants, sets, status, 4), and those (variants, sets, 4) that Hardy-Weinberg is tested on."""
        counts = block.counts(self._by_status).reshape(len(block), -1, 2, 4)
        certain = block.certain_calls()
        controls = counts[:, :, 0] + counts[:, :, 1] if self._by_value else counts[:, :, 0]
        diploid = controls if certain is block else certain.counts(self._controls_of_sets)
        if self._on_x[rows].any():
            diploid = np.where(self._on_x[rows, None, None], certain.counts(self._female_controls), diploid)
        return counts, np.ascontiguousarray(diploid)

    def reasons(self, block: Block, rows: np.ndarray, counts: np.ndarray, diploid: np.ndarray) -> np.ndarray:
        """uint8 (variants, sets): `PASSED`, or a key of `REASONS`."""
        reasons = np.empty(counts.shape[:2], np.uint8)
        exact_tests.apply_filters(counts, diploid, self._limits, self._log_factorial, reasons)
        if self._by_value:
            reasons[reasons == MISSING_BY_STATUS] = _MISSING_BY_VALUE
        doubtful = np.flatnonzero((reasons == HARDY_WEINBERG).any(axis=1))
        if self._ancestry:
            step = max(1, _CALLS_AT_ONCE // max(len(self._controls), 1))
            for start in range(0, len(doubtful), step):
                some = doubtful[start : start + step]
                explained = self._explained_by(self._ancestry, block.take_variants(some), rows[some])
                reasons[some] = np.where(explained & (reasons[some] == HARDY_WEINBERG), PASSED, reasons[some])
        on_x = np.flatnonzero(self._on_x[rows])
        if self._by_sex and len(on_x):
            males, females = np.split(block.take_variants(on_x).certain_calls().counts(self._by_sex), 2, axis=1)
            failing = heterozygous_in_males(males, females, self._near_ends[rows[on_x], None])
            reasons[on_x] = np.where(failing & (reasons[on_x] == PASSED), HETEROZYGOUS_MALES, reasons[on_x])
        return reasons

    def _explained_by(self, ancestry: AncestryEquilibrium, block: Block, rows: np.ndarray) -> np.ndarray:
        """Boolean (variants, sets): in Hardy-Weinberg equilibrium once ancestry is allowed for."""
        calls, critical = hard_calls(block.levels(self._controls)), NormalDist().inv_cdf(self._hwe / 2) ** 2
        calls[np.ix_(self._on_x[rows], ~self._female)] = 3
        return ancestry.chi_squares(calls) < critical

    def p_values(self, counts: np.ndarray, diploid: np.ndarray) -> np.ndarray:
        """(variants, 2), in the last set: pooled Hardy-Weinberg, and missingness by status."""
        out = np.empty((len(counts), 2))
        last = np.ascontiguousarray(counts[:, -1]), np.ascontiguousarray(diploid[:, -1])
        exact_tests.p_values(*last, self._log_factorial, out)
        return out
