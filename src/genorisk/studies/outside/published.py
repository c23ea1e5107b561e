"""Published scores, made ready to be part of a model that is trained on a cohort."""

import numpy as np
import polars as pl

from genorisk.cohort import Cohort
from genorisk.fitting.outside import OutsideScore
from genorisk.model import BY_COPIES, VARIANT_KEY, Score
from genorisk.transfer.locating import AbsentSites, locate
from genorisk.transfer.scoring import apply_score, frequencies_in, wanted_variants
from genorisk.transfer.sites import mark_pairwise

_AS_MISSING = AbsentSites("missing")


def as_trained(cohort: Cohort, people: np.ndarray, score: Score, min_coverage: float) -> OutsideScore:
    """Only the variants that the cohort has, named as it names them, with the frequencies of the training `people`.

    The score then means the same in any later target, whatever that has in addition or lacks.
    """
    account = apply_score(score, cohort.genotypes, min_coverage, _AS_MISSING).account
    genotypes, match = locate(wanted_variants(score), cohort.genotypes)
    placement = match.part(0, score.n_variants)
    frequency = frequencies_in(genotypes, placement, score.n_variants, cohort.mask(people))
    placement = placement.take(np.unique(placement.source, return_index=True)[1])
    cohort.ledger.note(
        f"{score.name} is part of the genetic score: the genotypes hold {len(placement.source):,} of its "
        f"{score.n_variants:,} variants, which is {account['share'][placement.source].sum():.0%} of it."
    )
    source, swapped = placement.source, placement.swapped
    values = np.where(swapped[:, None], score.by_copies[source, ::-1], score.by_copies[source])
    theirs = genotypes.variants.select(VARIANT_KEY)[placement.rows].with_columns(
        weight=(values[:, 2] - values[:, 0]) / 2, frequency=np.where(swapped, 1 - frequency[source], frequency[source])
    )
    if not score.is_additive:
        theirs = theirs.with_columns(**dict(zip(BY_COPIES, values.T, strict=True)))
    # Rows past the cohort's own were made up for an allele of a split site, and count it as the score names it.
    is_own = placement.rows < cohort.genotypes.n_variants
    made_up = score.variants[source[~is_own]].with_columns(frequency=frequency[source[~is_own]])
    made_up = made_up.select(*theirs.columns, "^allele_is_ref$")
    variants = pl.concat([mark_pairwise(theirs.filter(is_own), cohort.genotypes), made_up], how="diagonal_relaxed")
    # A variant that nobody in training differs at has no weight that the model could have learnt.
    variants = variants.filter(pl.col("frequency").is_between(0, 1, closed="none"))
    kept = Score(score.name, variants.with_columns(pl.col("^pairwise$").fill_null(0)), centred=True)
    return OutsideScore(kept, apply_score(kept, cohort.genotypes, 0, _AS_MISSING).score)
