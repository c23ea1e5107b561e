"""The association scan that is reported: logistic regression of status on each variant and the covariates."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from genorisk.cohort import Cohort
from genorisk.cohort.exact_tests import PASSED
from genorisk.cohort.variant_qc import VariantFilter, count_reasons
from genorisk.genotypes import Block, allele_frequency
from genorisk.genotypes.levels import MISSING, PER_ALLELE
from genorisk.options.cohort import Quality
from genorisk.regression import fit_logistic
from genorisk.selection import wald_kernel
from genorisk.selection.null_model import NullModel

_MEDIAN_CHI_SQUARE = 0.454936423119572


@dataclass(frozen=True)
class Association:
    """table: the variants that pass QC, with `frequency`, `n`, `beta`, `error`, `log_p` (−log10) and `firth`."""

    table: pl.DataFrame
    dropped: dict[str, int]
    separated: bool

    @property
    def inflation(self) -> float | None:
        """The genomic inflation factor."""
        median = self.table.select(((pl.col("beta") / pl.col("error")) ** 2).median()).item()
        return None if median is None else median / _MEDIAN_CHI_SQUARE


def associate(
    cohort: Cohort, people: np.ndarray, design: np.ndarray, components: np.ndarray, options: Quality
) -> Association:
    """People with a missing call are left out of that variant's regression, as in PLINK."""
    from scipy.special import log_ndtr

    rows, everyone = np.flatnonzero(cohort.eligible), np.ones(len(people), bool)
    status = cohort.status[people].astype(np.float32)
    null = NullModel.of(design, status, everyone)
    qc = VariantFilter(cohort, people, everyone[None], components, options)
    test = partial(_test, qc, null, people, design, status)
    parts = list(
        cohort.genotypes.spread_blocks(test, rows, "Testing variants", cohort.genotypes.calls.block_size(1024))
    )
    reasons, results = (np.concatenate(part) for part in zip(*parts, strict=True))
    frequency, n, beta, error, firth = results.T
    log_p = -(log_ndtr(-np.abs(beta / error)) + np.log(2)) / np.log(10)
    table = cohort.genotypes.variants[rows[reasons == PASSED]].with_columns(
        frequency=frequency, n=n.astype(int), beta=beta, error=error, log_p=np.abs(log_p), firth=firth > 0
    )
    return Association(table.fill_nan(None), count_reasons(reasons), null.fit.separated)


def _test(
    qc: VariantFilter,
    null: NullModel,
    people: np.ndarray,
    design: np.ndarray,
    status: np.ndarray,
    block: Block,
    rows: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    counts, diploid = qc.count(block, rows)
    reasons = qc.reasons(block, rows, counts, diploid)[:, 0]
    passed = np.flatnonzero(reasons == PASSED)
    counts = counts[passed, 0].sum(axis=1)
    frequency, levels = allele_frequency(counts), block.take_variants(passed).levels(people)
    estimates = np.empty((len(passed), 2))
    centres, log_odds = (2 * PER_ALLELE * frequency).astype(np.float32), null.log_odds.astype(np.float32)
    wald_kernel.fit_each(levels, centres, status, log_odds, null.basis, null.ridge, null.pull, estimates)
    firth = np.isnan(estimates[:, 0])
    for variant in np.flatnonzero(firth):
        estimates[variant] = _firth(levels[variant], design, status)
    return reasons, np.c_[frequency, len(people) - counts[:, 3], estimates, firth]


def _firth(levels: np.ndarray, design: np.ndarray, status: np.ndarray) -> tuple[float, float]:
    """NaN for a variant that the covariates determine."""
    called = levels != MISSING
    fit = fit_logistic(np.c_[design[called], levels[called] / PER_ALLELE], status[called], firth=True)
    return (fit.weights[-1], fit.errors[-1]) if fit.used[-1] else (np.nan, np.nan)
