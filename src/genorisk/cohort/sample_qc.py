"""Per-person quality: call rate, heterozygosity and the sex that the X chromosome shows."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from genorisk.cohort.cohort import Cohort
from genorisk.cohort.typing_quality import CALL_RATE, COUNTED_LOAD, HETEROZYGOSITY, MINOR_LOAD, STRETCHES, load_weights
from genorisk.errors import InputError
from genorisk.genotypes import Block, Groups, allele_frequency, missing_rate
from genorisk.options.cohort import Quality

FEW_VARIANTS = 1000
HETEROZYGOSITY_SDS = 4
_FEWEST_X_VARIANTS = 50
_GRID = 2.0**20  # Multiples of its inverse add up exactly, in any order.
MALE_F, FEMALE_F = 0.8, 0.5
_MISSING, _HETEROZYGOUS, _EXPECTED, _MINOR, _COUNTED = 0, 1, 2, slice(3, 6), slice(6, 8)
_COLUMNS = 8


@dataclass(frozen=True)
class SampleQuality:
    """For everyone. `inbreeding` is F = 1 − observed/expected heterozygosity; NaN if not measurable."""

    n_variants: int
    mind: float
    missing_rate: np.ndarray
    inbreeding: np.ndarray
    x_inbreeding: np.ndarray
    typing: dict[str, np.ndarray]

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
    genotypes, on_x = cohort.genotypes, cohort.genotypes.on("X")
    tally = partial(_tally, Groups(reference[None]), options.geno)

    def totals(rows: np.ndarray) -> np.ndarray:
        return genotypes.sum_blocks(tally, rows, np.zeros((genotypes.n_people + 1, _COLUMNS)), label="Checking people")

    stretches = np.array([totals(rows) for rows in np.array_split(np.flatnonzero(cohort.eligible & ~on_x), STRETCHES)])
    diploid, x = stretches.sum(axis=0), totals(np.flatnonzero(cohort.eligible & on_x))
    n_diploid, n_x = int(diploid[0, 0]), int(x[0, 0])
    n_variants = n_diploid + n_x
    if not n_variants:
        raise InputError(f"Every variant has more than {options.geno:.0%} of its calls missing. Raise --geno.")
    by_stretch = stretches[:, 1:].astype(np.float32)
    typing = {CALL_RATE: by_stretch[:, :, [_MISSING]]}
    if n_diploid >= FEW_VARIANTS:
        typing[HETEROZYGOSITY] = by_stretch[:, :, [_HETEROZYGOUS]] - by_stretch[:, :, [_EXPECTED]]
        typing[MINOR_LOAD], typing[COUNTED_LOAD] = by_stretch[:, :, _MINOR], by_stretch[:, :, _COUNTED]
    return SampleQuality(
        n_variants=n_variants,
        mind=options.mind if options.mind is not None else 0.2 if n_variants < FEW_VARIANTS else 0.05,
        missing_rate=(diploid[1:, _MISSING] + x[1:, _MISSING]) / n_variants,
        inbreeding=_inbreeding(diploid),
        x_inbreeding=_inbreeding(x) if n_x >= _FEWEST_X_VARIANTS else np.full(genotypes.n_people, np.nan),
        typing=typing,
    )


def _inbreeding(totals: np.ndarray) -> np.ndarray:
    expected = totals[1:, _EXPECTED]
    return 1 - totals[1:, _HETEROZYGOUS] / np.where(expected > 0, expected, np.nan)


def _tally(group: Groups, geno: float, block: Block) -> np.ndarray:
    """A row that counts the good variants, then each person's sums."""
    counts = block.counts(group)[:, 0]
    good, frequency = missing_rate(counts) <= geno, allele_frequency(counts)
    values = np.zeros((len(block), 4, _COLUMNS), np.float32)
    values[:, 3, _MISSING] = values[:, 1, _HETEROZYGOUS] = good
    values[:, :3, _EXPECTED] = (good * 2 * frequency * (1 - frequency))[:, None]
    minor, counted = load_weights(frequency)
    deviation = ((np.arange(3) - 2 * frequency[:, None]) * good[:, None])[:, :, None]
    values[:, :3, _MINOR], values[:, :3, _COUNTED] = deviation * minor[:, None], deviation * counted[:, None]
    sums = np.vstack([np.full(_COLUMNS, float(good.sum())), block.sum_over_variants(values)])
    return np.rint(sums * _GRID, out=sums) / _GRID


def drop_poorly_called(cohort: Cohort, quality: SampleQuality, options: Quality) -> np.ndarray:
    """The people who pass `--mind`. Refuses to lose a large part of the cohort unasked."""
    failing = cohort.included & (quality.missing_rate > quality.mind)
    if failing.sum() > options.max_loss * cohort.included.sum():
        raise InputError(
            f"--mind {quality.mind:g} would remove {failing.sum():,} of {cohort.included.sum():,} people "
            f"({cohort.outcome.take(failing).describe()}). If they were typed on another chip, "
            "--extract the shared variants. Otherwise raise --mind, or accept the loss with --max-loss."
        )
    return cohort.ledger.drop(
        cohort.included, failing, cohort.outcome, f"more than {100 * quality.mind:g}% of calls missing"
    )
