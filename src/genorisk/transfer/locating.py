"""From a match of two tables to the calls that a score needs."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from genorisk.errors import InputError
from genorisk.genotypes import Dosages, Genotypes
from genorisk.genotypes.alleles import physical_chromosome
from genorisk.genotypes.stored import Stored
from genorisk.genotypes.sums import Placement
from genorisk.transfer.matching import ABSENT, Match, match_variants
from genorisk.transfer.sites import siblings

POORLY_IMPUTED = "imputation quality below --min-info"
AS_REFERENCE = "matched, unlisted and so reference"
_FEWEST_WITNESSES = 20  # Listed sites that must all count ALT before the unlisted ones are taken to as well.
_ROWS_AT_ONCE = 256


@dataclass(frozen=True)
class AbsentSites:
    """What a site means that the target does not list: `missing`, `reference`, or None if nobody said.

    `alleles` are variants whose `other` allele is the reference.
    """

    meaning: str | None = None
    alleles: pl.DataFrame | None = None


def locate(wanted: pl.DataFrame, target: Genotypes, absent: AbsentSites | None = None) -> tuple[Genotypes, Match]:
    """Match, and give the target a further row wherever none of its own holds the count that is wanted.

    A wanted variant whose `pairwise` is 1 was trained as one row of a split site, and is read as such.
    """
    match = match_variants(wanted, target.variants, target.unread)
    if target.poorly_imputed is not None:
        placement, poor = match.placement, target.poorly_imputed[match.placement.rows]
        lost = np.setdiff1d(placement.source[poor], placement.source[~poor])
        match = replace(match, placement=placement.take(~poor), outcome=match.outcome.scatter(lost, POORLY_IMPUTED))
    target, match = _count_shared_alleles(wanted, target, match)
    if absent and absent.meaning == "reference":
        return _absent_as_reference(wanted, target, match, absent.alleles)
    return target, match


def _extended(target: Genotypes, variants: pl.DataFrame, sources: list[Stored]) -> Genotypes:
    poor = target.poorly_imputed
    return replace(
        target,
        variants=pl.concat([target.variants, variants]),
        sources=[*target.sources, *sources],
        poorly_imputed=None if poor is None else np.r_[poor, np.zeros(len(variants), bool)],
    )


def _count_shared_alleles(wanted: pl.DataFrame, target: Genotypes, match: Match) -> tuple[Genotypes, Match]:
    """Each row of a multiallelic site counts the other rows' alleles with the one they share. Take those away."""
    placement = match.placement
    entries = pl.DataFrame({"row": placement.rows, "shared_first": ~placement.swapped}).with_row_index("entry")
    if "pairwise" in wanted:
        entries = entries.filter(wanted["pairwise"].fill_null(0).gather(placement.source) == 0)
    pairs = entries.join(siblings(target.variants, target.names_reference), on=["row", "shared_first"])
    if not len(pairs):
        return target, match
    sites = pairs.group_by("entry", "row", "shared_first").agg("sibling", "sibling_shared_first").sort("entry")
    sources = []
    for part in sites.iter_slices(_ROWS_AT_ONCE):
        rows = np.unique(np.concatenate([part["row"].to_numpy(), *part["sibling"].to_list()]))
        copies = dict(zip(rows.tolist(), Dosages.of(target.read(rows)).copies(), strict=True))
        named = []
        for _, row, shared_first, others, their_order in part.iter_rows():
            theirs = [2 - copies[o] if first else copies[o] for o, first in zip(others, their_order, strict=True)]
            named.append(np.maximum((copies[row] if shared_first else 2 - copies[row]) - np.nansum(theirs, axis=0), 0))
        sources.append(Stored.of(np.array(named)))
    changed, rows, swapped = sites["entry"].to_numpy(), placement.rows.copy(), placement.swapped.copy()
    rows[changed], swapped[changed] = target.n_variants + np.arange(len(sites)), False
    target = _extended(target, target.variants[sites["row"]], sources)
    return target, replace(match, placement=Placement(placement.source, rows, swapped))


def _absent_as_reference(
    wanted: pl.DataFrame, target: Genotypes, match: Match, alleles: pl.DataFrame | None
) -> tuple[Genotypes, Match]:
    placement = match.placement
    if match.other_build or not len(placement.source):
        return target, match  # Everything would be absent, and everyone would get the same score.
    covered = wanted.select(physical_chromosome(pl.col("chrom")).is_in(target.chromosomes) & (pl.col("pos") > 0))
    absent = (covered.to_series() & (match.outcome == ABSENT)).to_numpy()
    if alleles is None:
        counts_alt = not (match.outcome.str.contains("swapped").any() or placement.swapped.any())
        if absent.any() and not (counts_alt and len(placement.source) >= _FEWEST_WITNESSES):
            raise InputError(
                "--absent reference must know each site's reference allele, and the listed sites do not show that "
                "this score always counts the other one. Give a .pvar or a VCF of the sites as --ref-alleles."
            )
        source, counts_reference = np.flatnonzero(absent), np.zeros(absent.sum(), bool)
    else:
        known = match_variants(wanted, alleles).placement
        source, first = np.unique(known.source, return_index=True)
        source, counts_reference = source[absent[source]], known.swapped[first][absent[source]]
    placement = Placement(
        np.r_[placement.source, source],
        np.r_[placement.rows, np.full(len(source), target.n_variants)],
        np.r_[placement.swapped, counts_reference],
    )
    target = _extended(target, target.variants[:1], [Stored.of(np.zeros((1, target.n_people)))])
    return target, replace(match, placement=placement, outcome=match.outcome.scatter(source, AS_REFERENCE))
