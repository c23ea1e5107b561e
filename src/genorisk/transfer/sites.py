"""Which allele each of a person's copies is, where several rows of a file speak of the same bases.

A row counts one allele, and takes all other copies for its second. So the copies of REF are those less the copies
that the other rows claim: a third allele, a deletion that spans the site, a `*`. A SNP's ALT also has the copies of
any MNP that holds it.
"""

import numpy as np
import polars as pl

from genorisk.genotypes import Genotypes
from genorisk.genotypes.combined import Role
from genorisk.genotypes.normal_form import (
    ANY_SEQUENCE,
    LONGEST_REPEAT,
    Kind,
    normal_form,
    of_kind,
    snps_inside,
    with_identity,
)
from genorisk.transfer.spans import crowded, overlaps

CANNOT_TELL = -1  # In place of a `Role`: the neighbour leaves everyone's count in doubt.
_DESCRIPTION = ["pos", "start", "kind", "allele", "other", "allele_is_ref", "variant"]


def _is_long_deletion() -> pl.Expr:
    return of_kind(Kind.SYMBOL) & pl.col("allele").str.contains("^<(DEL|CN0>)")


def with_spans(form: pl.DataFrame) -> pl.DataFrame:
    """Add the `low` and `high` of the bases at stake. An indel's start at its anchor, where others compete with it."""
    lengths = [pl.col(name).str.len_bytes().cast(pl.Int64) for name in ("allele", "other")]
    is_ref = pl.col("allele_is_ref")
    reference = pl.when(is_ref).then(lengths[0]).when(~is_ref).then(lengths[1]).otherwise(pl.max_horizontal(lengths))
    start = pl.col("start")
    return form.with_columns(
        low=start - of_kind(Kind.INDEL, Kind.COMPLEX).cast(pl.Int64),
        high=pl.when(of_kind(Kind.MNP, Kind.INDEL, Kind.COMPLEX, Kind.STAR))
        .then(start + reference - 1)
        .otherwise(start),
    )


def changes(target: pl.DataFrame) -> pl.DataFrame:
    """The placed rows of a normal form that can bear on another row's count, with their spans."""
    bearing = of_kind(Kind.SNP, Kind.BASE, Kind.MNP, Kind.INDEL, Kind.COMPLEX, Kind.STAR)
    rows = target.filter(pl.col("pos") > 0)
    long_deletions = rows.filter(of_kind(Kind.SYMBOL)).filter(_is_long_deletion())
    # Of a symbolic deletion only the span is known, as of a `*`.
    as_stars = long_deletions.with_columns(
        allele=pl.lit("*"),
        other=pl.lit(""),
        kind=pl.lit(Kind.STAR.value, pl.Int8),
        start=pl.col("pos") + 1,
        low=pl.col("pos") + 1,
        high=pl.max_horizontal("end", pl.col("pos") + 1),
    )
    return pl.concat([with_spans(rows.filter(bearing)), as_stars])


def listed_sites(entries: pl.DataFrame, rows: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The sites of those `entries` whose row overlaps another of `rows` (see `changes`), and all such rows.

    An `entry` is a `row` that is read as `kind` at `start`, for its other allele if `swapped`.
    """
    rows = with_identity(rows.filter(crowded(rows)))
    own = pl.concat([rows, with_spans(snps_inside(rows))])
    sites = entries.join(own, on=["row", "start", "kind"]).filter(~of_kind(Kind.STAR))
    swapped = pl.col("swapped")
    sites = sites.with_columns(
        allele=pl.when(swapped).then("other").otherwise("allele"),
        other=pl.when(swapped).then("allele").otherwise("other"),
        allele_is_ref=pl.col("allele_is_ref") != swapped,
    )
    return sites, rows


def neighbours(sites: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    """For each `entry`, the other rows that change its count: `row`, `swapped` and `role`.

    A site counts its `allele`. Its `variant` is null if no row of the file holds it.
    """
    pairs = _overlapping(sites, rows)
    allele, near_allele, near_other = pl.col("allele"), pl.col("allele_near"), pl.col("other_near")
    is_ref, near_is_ref, near_known = (
        pl.col("allele_is_ref"),
        pl.col("allele_is_ref_near"),
        pl.col("allele_is_ref_near").is_not_null(),
    )
    unlisted, counts_ref, counts_alt = pl.col("variant").is_null(), is_ref.fill_null(False), ~is_ref.fill_null(True)

    def near(*kinds: Kind) -> pl.Expr:
        return of_kind(*kinds, column="kind_near")

    def then(role: int, swapped: pl.Expr) -> pl.Expr:
        return pl.struct(role=pl.lit(int(role), pl.Int8), swapped=swapped.fill_null(False))

    nothing, cannot_tell = pl.lit(None), then(CANNOT_TELL, pl.lit(False))
    doubt = pl.when(near_known).then(then(Role.DOUBT, near_is_ref)).otherwise(cannot_tell)
    # A `*` speaks of its own record and its first base. Further on, it may be the very deletion that is counted.
    starred_here = (pl.col("pos") == pl.col("pos_near")) | (pl.col("low") == pl.col("start_near")) | (near_other == "")
    star = pl.when(starred_here).then(then(Role.STAR, near_allele != "*"))

    # A base, and a SNP at the same place, perhaps from an MNP.
    shares_allele = (near_allele == allele) | (near_other == allele)
    same_change = unlisted | (near_allele == pl.col("other")) | (near_other == pl.col("other"))
    base_is_ref = pl.coalesce(is_ref, near_is_ref == (near_allele == allele))
    beside_snp = (
        pl.when(~shares_allele)
        .then(nothing)
        .when(~same_change | base_is_ref.fill_null(False))
        .then(then(Role.RIVAL, near_allele == allele))
        .when(base_is_ref.is_not_null())
        .then(then(Role.ADD, near_allele != allele))
        .otherwise(cannot_tell)
    )
    # A base, and something longer around it. Only REF can be deleted.
    longer = pl.when(near_allele.is_in(["", "*"])).then(near_other).otherwise(near_allele)
    offset = pl.col("start") - pl.col("start_near")
    spelt_there = longer.str.slice(offset.clip(0), 1) == allele
    at_a_base = (
        pl.when(near(Kind.SNP))
        .then(beside_snp)
        .when((offset < 0) | near(Kind.MNP))
        .then(nothing)
        .when(near(Kind.COMPLEX))
        .then(doubt)
        .when(~(spelt_there | (counts_ref & near_known)))
        .then(nothing)
        .when(near(Kind.STAR))
        .then(star)
        .when(near_known)
        .then(then(Role.DELETED, near_allele != ""))
        .otherwise(then(Role.DOUBT, near_allele != ""))
    )
    # An indel's site is still REF on a copy that only has a SNP there.
    at_an_indel = (
        pl.when(near(Kind.COMPLEX))
        .then(doubt)
        .when(near(Kind.SNP, Kind.MNP) | counts_alt)
        .then(nothing)
        .when(~counts_ref)
        .then(cannot_tell)
        .when(near(Kind.STAR))
        .then(star)
        .when(near_known)
        .then(then(Role.DELETED, near_is_ref))
        .otherwise(cannot_tell)
    )
    # Rows that make up part of an MNP do not say whether they lie on one copy.
    at_several_bases = pl.when(counts_alt & ~unlisted).then(nothing).otherwise(doubt)
    term = (
        pl.when(of_kind(Kind.SNP, Kind.BASE))
        .then(at_a_base)
        .when(of_kind(Kind.INDEL))
        .then(at_an_indel)
        .otherwise(at_several_bases)
    )
    return pairs.select("entry", "row", term.alias("term")).unnest("term").drop_nulls("role")


def _overlapping(sites: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    """Each site beside each other variant that shares a base with it. Of a variant's copies, the first speaks."""
    rows = rows.filter(~of_kind(Kind.BASE)).sort("row").unique(["chrom", "variant"], keep="first", maintain_order=True)
    rows = pl.concat([rows, with_spans(snps_inside(rows))])
    site, row = overlaps(sites, rows)
    theirs = rows[row].select("row", pl.col(_DESCRIPTION).name.suffix("_near"))
    ours = sites[site].select("entry", "low", *_DESCRIPTION)
    return ours.hstack(theirs).filter(pl.col("variant").ne_missing(pl.col("variant_near")))


def lookalikes(sites: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    """Rows that may lie in an unlisted indel's repeat, written further along. Only the genome's sequence could tell.

    They may be the indel itself, or, where REF is counted, another length of the repeat.
    """
    sites, rows = (table.filter(of_kind(Kind.INDEL)) for table in (sites, rows))
    site, row = overlaps(sites.with_columns(pl.col("low") - LONGEST_REPEAT, pl.col("high") + LONGEST_REPEAT), rows)
    ours, theirs = _as_repeats(sites[site]), _as_repeats(rows[row])
    same_change = (ours["length"] == theirs["length"]) & (ours["inserts"] == theirs["inserts"]).fill_null(True)
    same_repeat = (ours["unit"] == theirs["unit"]) & (same_change | ours["allele_is_ref"])
    role = pl.when(pl.col("allele_is_ref").is_null()).then(CANNOT_TELL).otherwise(Role.DOUBT.value)
    return (
        theirs.with_columns(ours["entry"])
        .filter(same_repeat | (ours["unit"] == ANY_SEQUENCE))
        .select("entry", "row", role=role.cast(pl.Int8), swapped=pl.col("allele_is_ref").fill_null(False))
    )


def _as_repeats(indels: pl.DataFrame) -> pl.DataFrame:
    """Add each one's `length`, whether it `inserts`, and its `unit`, which is the same for ACAC and for CA."""

    def unit(sequence: str) -> str:
        period = (sequence * 2).find(sequence, 1)
        return min((sequence * 2)[first : first + period] for first in range(period))

    sequences = indels["allele"] + indels["other"]
    return indels.with_columns(
        length=sequences.str.len_bytes(),
        inserts=(pl.col("allele") == "") == pl.col("allele_is_ref"),
        unit=sequences.replace({sequence: unit(sequence) for sequence in sequences.unique()}),
    )


def mark_pairwise(variants: pl.DataFrame, training: Genotypes) -> pl.DataFrame:
    """Give a model's variants what only their training file knows. Each column is added only if it is needed.

    allele_is_ref: which way an indel runs, so that it is never taken for its opposite.
    pairwise: 1 if other rows of that file bear on the variant. Its weight was learnt from its own row alone, and
        so it is read in any target.
    """
    key = ["chrom", "pos", "allele", "other"]
    longest = pl.max_horizontal(pl.col("allele", "other").str.len_bytes())
    bases = variants.select(pl.int_ranges("pos", pl.col("pos") + longest).explode()).to_series()
    nearby = training.identities.filter(pl.col("pos").is_in(bases.implode()) | (longest > 1))
    theirs = nearby.with_row_index("row")
    ours = variants.select(key).with_row_index("entry")
    turned = ours.with_columns(allele="other", other="allele")
    entries = pl.concat(
        part.join(theirs, on=key).select("entry", "row", swapped=swapped)
        for part, swapped in ((ours, False), (turned, True))
    )
    entries = entries.sort("swapped", "row").unique("entry", keep="first")
    form = normal_form(nearby)
    entries = entries.hstack(form[entries["row"]].select("start", "kind", "allele_is_ref"))
    if len(entries.filter(~of_kind(Kind.SNP), pl.col("allele_is_ref").is_not_null())):
        is_ref = pl.Series("allele_is_ref", [None] * len(variants), pl.Boolean)
        is_ref = is_ref.scatter(entries["entry"], entries["allele_is_ref"] != entries["swapped"])
        variants = variants.with_columns(is_ref.fill_null(variants.get_column("allele_is_ref", default=is_ref)))
    shared = neighbours(*listed_sites(entries.drop("allele_is_ref"), changes(form)))["entry"].to_numpy()
    if not len(shared):
        return variants
    return variants.with_columns(pairwise=np.isin(np.arange(len(variants)), shared).astype(float))
