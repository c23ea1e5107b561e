"""A genome-wide association scan of unrelated people."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from genorisk.cohort.ancestry import Ancestry
from genorisk.cohort.cleaning import Cleaned
from genorisk.cohort.sharing import ancestry_of
from genorisk.errors import InputError
from genorisk.fitting.design import Design
from genorisk.options.cohort import QcOptions
from genorisk.outcomes import Outcome
from genorisk.outcomes.predictions import Z95
from genorisk.selection.association import Association, associate
from genorisk.studies.confounding import Confounding, find_confounding
from genorisk.studies.provenance import Account

GENOME_WIDE = 5e-8


@dataclass(frozen=True)
class ScanStudy:
    cleaned: Cleaned
    options: QcOptions
    people: np.ndarray
    ancestry: Ancestry
    association: Association
    confounding: Confounding
    account: Account

    @property
    def outcome(self) -> Outcome:
        return self.cleaned.cohort.outcome.take(self.people)

    @property
    def genome_wide_significant(self) -> int:
        return int((self.association.table["log_p"] > -np.log10(GENOME_WIDE)).sum())

    def as_json(self) -> dict[str, Any]:
        """What `metrics.json` holds."""
        return {
            "trait": self.cleaned.cohort.trait,
            "outcome": self.outcome.kind,
            "n": len(self.people),
            **self.outcome.counts,
            "inflation": self.association.inflation,
            "genome_wide_significant": self.genome_wide_significant,
            **{name: int(self.association.table[name].sum()) for name in ("firth", "saddlepoint")},
            "ancestry": self.confounding.as_json(),
            **self.account.as_json(),
        }


def scan_cohort(cleaned: Cleaned, options: QcOptions) -> ScanStudy:
    cohort = cleaned.cohort
    reason = "a close relative of someone who was kept, since the tests assume independence"
    cohort = cohort.without(_surplus_relatives(cleaned), reason)
    people = np.flatnonzero(cohort.included)
    outcome = cohort.outcome.take(people)
    if outcome.fewest < 2:
        raise InputError(
            f"QC leaves {outcome.describe()}, and too few of them differ in {cohort.trait} to compare. "
            "Check --trait, and who is left out."
        )
    ancestry = ancestry_of(cohort, people, options.pcs, options.seed)
    design = Design.of(cohort, people, ancestry, options.covariates, options.adjust)
    association = associate(cohort, people, design.matrix[people], ancestry.components[people], options)
    if association.separated:
        groups = "cases or only in controls" if outcome.kind == "binary" else "people with, or without, the event"
        cohort.ledger.note(f"Some covariate values occur only in {groups}. A weak ridge keeps their weights finite.")
    confounding = find_confounding(cohort, people, ancestry, design, options.pcs)
    account = Account.of(cohort, cleaned.kinship, association.dropped)
    return ScanStudy(cleaned, options, people, ancestry, association, confounding, account)


def _surplus_relatives(cleaned: Cleaned) -> np.ndarray:
    """Whom to leave out so that no two are related. The least connected are kept first, and then cases."""
    cohort, relatives = cleaned.cohort, defaultdict(list)
    for a, b in cleaned.kinship.pairs.tolist() if cleaned.kinship else []:
        if cohort.included[a] and cohort.included[b]:
            relatives[a].append(b)
            relatives[b].append(a)
    surplus = np.zeros_like(cohort.included)
    for person in sorted(relatives, key=lambda p: (len(relatives[p]), not cohort.outcome.cases[p], cohort.id_rank[p])):
        if not surplus[person]:
            surplus[relatives[person]] = True
    return surplus


def leading_loci(table: pl.DataFrame, ratio: str | None, most: int = 15, reach: int = 500_000) -> pl.DataFrame:
    """The strongest variants that have no stronger one nearby, with a 95% interval for `ratio`, or else `beta`."""
    remaining = table.top_k(20_000, by="log_p").sort("log_p", descending=True)
    leaders: list[pl.DataFrame] = []
    while len(remaining) and len(leaders) < most:
        leaders.append(leader := remaining[0])
        near = (
            (pl.col("chrom") == leader["chrom"][0])
            & ((pl.col("pos") - leader["pos"][0]).abs() < reach)
            & (pl.col("pos") > 0)
        )
        remaining = remaining[1:].filter(~near)
    beta, width = pl.col("beta"), Z95 * pl.col("error")
    if ratio is None:
        return pl.concat(leaders).with_columns(low=beta - width, high=beta + width)
    return pl.concat(leaders).with_columns(beta.exp().alias(ratio), low=(beta - width).exp(), high=(beta + width).exp())


def quantile_plot(log_p: np.ndarray) -> pl.DataFrame:
    """Observed and expected −log10 p at ranks that thin out towards the bulk, with the 95% band."""
    from scipy.special import betaincinv

    n = len(log_p)
    ranks = np.unique(np.geomspace(1, n, 500).round()).astype(int)
    expected, low, high = (-np.log10(betaincinv(ranks, n + 1 - ranks, q)) for q in (0.5, 0.975, 0.025))
    return pl.DataFrame(
        {"rank": ranks, "expected": expected, "observed": np.sort(log_p)[n - ranks], "low": low, "high": high}
    )
