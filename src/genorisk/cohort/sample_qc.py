"""Per-person quality: call rate, heterozygosity and the sex that the X chromosome shows."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from genorisk.cohort.cohort import Cohort
from genorisk.errors import InputError
from genorisk.genotypes import Block, Groups, allele_frequency, missing_rate
from genorisk.options.cohort import Quality

FEW_VARIANTS = 1000
HETEROZYGOSITY_SDS = 4
_FEWEST_X_VARIANTS = 50
_GRID = 2.0**24  # Multiples of its inverse add up exactly, in any order.
MALE_F, FEMALE_F = 0.8, 0.5


@dataclass(frozen=True)
class SampleQuality:
    """For everyone. `inbreeding` is F = 1 − observed/expected heterozygosity; NaN if not measurable."""

    n_variants: int
    mind: float
    missing_rate: np.ndarray
    inbreeding: np.ndarray
    x_inbreeding: np.ndarray

    def sex_mismatch(self, stated_sex: np.ndarray) -> np.ndarray:
        return ((stated_sex == 1) & (self.x_inbreeding < FEMALE_F)) | ((stated_sex == 2) & (self.x_inbreeding > MALE_F))

    def heterozygosity_outliers(self, people: np.ndarray, components: np.ndarray) -> np.ndarray:
        """Which of the listed people have an unusual F for their ancestry."""
        inbreeding = self.inbreeding[people]
        if self.n_variants < FEW_VARIANTS or np.isnan(inbreeding).all():
            return np.zeros(len(people), bool)
        inbreeding = np.where(np.isnan(inbreeding), np.nanmedian(inbreeding), inbreeding)
        design = np.c_[np.ones(len(people)), components, components**2]
        residual = inbreeding - design @ np.linalg.lstsq(design, inbreeding)[0]
        deviation = np.abs(residual - np.median(residual))
        return deviation > HETEROZYGOSITY_SDS * 1.4826 * np.median(deviation)


def measure_people(cohort: Cohort, reference: np.ndarray, options: Quality) -> SampleQuality:
    """One pass. Bad variants go before people are judged, and only `reference` people decide which."""
    genotypes, group = cohort.genotypes, Groups(reference[None])

    def totals(variants: np.ndarray) -> tuple[int, np.ndarray, np.ndarray]:
        tally, start = partial(_tally, group, options.geno), np.zeros((genotypes.n_people + 1, 3))
        sums = genotypes.sum_blocks(tally, np.flatnonzero(variants), start, label="Checking people")
        missing, observed, expected = sums[1:].T
        return int(sums[0, 0]), missing, 1 - observed / np.where(expected > 0, expected, np.nan)

    on_x = genotypes.on("X")
    n_diploid, missing, inbreeding = totals(cohort.eligible & ~on_x)
    n_x, x_missing, x_inbreeding = totals(cohort.eligible & on_x)
    n_variants = n_diploid + n_x
    if not n_variants:
        raise InputError(f"Every variant has more than {options.geno:.0%} of its calls missing. Raise --geno.")
    if n_x < _FEWEST_X_VARIANTS:
        x_inbreeding[:] = np.nan
    mind = options.mind if options.mind is not None else 0.2 if n_variants < FEW_VARIANTS else 0.05
    return SampleQuality(n_variants, mind, (missing + x_missing) / n_variants, inbreeding, x_inbreeding)


def _tally(group: Groups, geno: float, block: Block) -> np.ndarray:
    """A row that counts the good variants; then each person's missing calls, heterozygous calls, and those expected."""
    counts = block.counts(group)[:, 0]
    good, frequency = missing_rate(counts) <= geno, allele_frequency(counts)
    values = np.zeros((len(block), 4, 3))
    values[:, 3, 0] = values[:, 1, 1] = good
    values[:, :3, 2] = (good * 2 * frequency * (1 - frequency))[:, None]
    sums = np.vstack([np.full(3, good.sum()), block.sum_over_variants(values)])
    return np.rint(sums * _GRID, out=sums) / _GRID


def drop_poorly_called(cohort: Cohort, quality: SampleQuality, options: Quality) -> np.ndarray:
    """The people who pass `--mind`. Refuses to lose a large part of the cohort unasked."""
    failing = cohort.included & (quality.missing_rate > quality.mind)
    if failing.sum() > options.max_loss * cohort.included.sum():
        lost = cohort.status[failing]
        raise InputError(
            f"--mind {quality.mind:g} would remove {len(lost):,} of {cohort.included.sum():,} people "
            f"({(lost == 1).sum():,} cases, {(lost == 0).sum():,} controls). If they were typed on another chip, "
            "--extract the shared variants. Otherwise raise --mind, or accept the loss with --max-loss."
        )
    return cohort.ledger.drop(
        cohort.included, failing, cohort.status, f"more than {100 * quality.mind:g}% of calls missing"
    )
