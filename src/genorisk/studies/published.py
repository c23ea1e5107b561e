"""Published scores as predictors beside the covariates."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from genorisk.cohort import Cohort
from genorisk.errors import InputError
from genorisk.genotypes import allele_frequency
from genorisk.model import VARIANT_KEY, Score
from genorisk.transfer.locating import AbsentSites, locate
from genorisk.transfer.scoring import apply_model, wanted_variants

_AS_MISSING = AbsentSites("missing")


def with_published(
    cohort: Cohort, people: np.ndarray, scores: Sequence[Score], min_coverage: float
) -> tuple[Cohort, tuple[Score, ...]]:
    """The cohort with a column for each score, and the scores as a model trained on `people` must keep them."""
    kept = tuple(_as_trained(cohort, people, score, min_coverage) for score in scores)
    columns = [pl.Series(s.name, apply_model(s, cohort.genotypes, 0, _AS_MISSING).score) for s in kept]
    return replace(cohort, table=pl.DataFrame([*cohort.table, *columns])), kept


def _as_trained(cohort: Cohort, people: np.ndarray, score: Score, min_coverage: float) -> Score:
    """Only the variants that the cohort has, named as it names them, with the training people's frequencies.

    The score then means the same in any later target, whatever that has in addition or lacks.
    """
    if score.name.lower() in (name.lower() for name in cohort.table.columns):
        raise InputError(f"{score.name} names both a score and a column of a table. Rename one.")
    account = apply_model(score, cohort.genotypes, min_coverage, _AS_MISSING).account
    genotypes, match = locate(wanted_variants(score), cohort.genotypes)
    source, first = np.unique(match.placement.source, return_index=True)
    rows, swapped = match.placement.rows[first], match.placement.swapped[first]
    distinct, place = np.unique(rows, return_inverse=True)
    frequency = allele_frequency(genotypes.counts(distinct, cohort.mask(people)))[place]
    cohort.ledger.note(
        f"{score.name} is a predictor beside the covariates, and part of the baseline: the genotypes hold "
        f"{len(source):,} of its {score.n_variants:,} variants, which is {account['share'][source].sum():.0%} of it."
    )
    theirs = genotypes.variants.select(VARIANT_KEY)[rows].with_columns(
        allele=pl.when(pl.Series(swapped)).then("other").otherwise("allele"),
        other=pl.when(pl.Series(swapped)).then("allele").otherwise("other"),
    )
    variants = score.variants[source].with_columns(*theirs, frequency=np.where(swapped, 1 - frequency, frequency))
    # A variant that nobody in training differs at has no weight that the model could have learnt.
    return Score(score.name, variants.filter(pl.col("frequency").is_between(0, 1, closed="none")))
