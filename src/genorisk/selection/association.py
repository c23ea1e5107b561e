"""The association scan that is reported: a regression of the outcome on each variant and the covariates."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from genorisk.cohort import Cohort
from genorisk.cohort.exact_tests import PASSED
from genorisk.cohort.variant_qc import VariantFilter, count_reasons
from genorisk.genotypes import Block, allele_frequency
from genorisk.options.cohort import Quality
from genorisk.selection.scans import Scan, scan_of
from genorisk.selection.scans.tails import doubtful, tail_log_p

_MEDIAN_CHI_SQUARE = 0.454936423119572


@dataclass(frozen=True)
class Association:
    """table: the variants that pass QC, with the columns of `regress_each` and `test`. ratio: the scan's."""

    table: pl.DataFrame
    dropped: dict[str, int]
    ratio: str | None
    separated: bool

    @property
    def inflation(self) -> float | None:
        """The genomic inflation factor."""
        median = self.table.select(((pl.col("beta") / pl.col("error")) ** 2).median()).item()
        return None if median is None else median / _MEDIAN_CHI_SQUARE


def associate(
    cohort: Cohort, people: np.ndarray, design: np.ndarray, components: np.ndarray, options: Quality
) -> Association:
    rows, scan = np.flatnonzero(cohort.eligible), scan_of(cohort.outcome.scaled_on(people, design).take(people), design)
    qc = VariantFilter(cohort, people, np.ones((1, len(people)), bool), components, options)
    size = cohort.genotypes.calls.block_size(1024)
    parts = list(cohort.genotypes.spread_blocks(partial(_test_block, qc, scan, people), rows, "Testing variants", size))
    reasons = np.concatenate([reasons for reasons, _ in parts])
    columns = {name: np.concatenate([results[name] for _, results in parts]) for name in parts[0][1]}
    table = cohort.genotypes.variants[rows[reasons == PASSED]].with_columns(**columns)
    table = table.with_columns(test=pl.when("firth").then(pl.lit("firth")).otherwise(pl.lit(scan.name)))
    return Association(table.fill_nan(None), count_reasons(reasons), scan.ratio, scan.separated)


def regress_each(scan: Scan, levels: np.ndarray, counts: np.ndarray) -> dict[str, np.ndarray]:
    """Columns of results for the variants with these `levels` and genotype `counts` (variants, 4).

    `log_p` is −log10 p: Wald's, unless `saddlepoint` is set.
    """
    frequency, n_called = allele_frequency(counts), counts[:, :3].sum(axis=1, dtype=int)
    estimates = scan.estimate(levels, frequency)
    z = estimates.beta / estimates.error
    tail, in_doubt = np.full(len(z), np.nan), doubtful(z, counts, scan.shape)
    tail[in_doubt] = tail_log_p(scan, levels[in_doubt], frequency[in_doubt])
    return {
        "frequency": frequency,
        "n": n_called,
        "beta": estimates.beta,
        "error": estimates.error,
        "log_p": np.where(np.isnan(tail), scan.wald_log_p(z, n_called), tail),
        "firth": estimates.firth,
        "saddlepoint": ~np.isnan(tail),
    }


def _test_block(
    qc: VariantFilter, scan: Scan, people: np.ndarray, block: Block, rows: np.ndarray
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Each variant's QC, and the results of those that pass."""
    counts, diploid = qc.count(block, rows)
    reasons = qc.reasons(block, rows, counts, diploid)[:, 0]
    passed = np.flatnonzero(reasons == PASSED)
    return reasons, regress_each(scan, block.take_variants(passed).levels(people), counts[passed, 0].sum(axis=1))
