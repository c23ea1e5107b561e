"""The one variant matcher: finds a list of variants in a target, across builds, strands and spellings.

Both tables are put in their normal form. `match_forms` then follows the table of cases in docs/matching.md.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from genorisk.genotypes import Unread
from genorisk.genotypes.alleles import NO_ID, UNKNOWN_ALLELE, complement, is_rsid, physical_chromosome
from genorisk.genotypes.normal_form import ANY_SEQUENCE, Kind, normal_form, of_kind, snps_inside, with_identity
from genorisk.genotypes.sums import Placement
from genorisk.transfer.agreement import Strand, both_have_rsids, find_strand, is_other_build
from genorisk.transfer.spans import covered_by_blocks

MATCHED, SWAPPED, FLIPPED = "matched", "matched, alleles swapped", "matched on the other strand"
AMBIGUOUS, OTHER_ALLELES, ABSENT = "A/T or C/G, strand unknown", "alleles differ", "absent"
SEVERAL, BY_CHANCE = "several different variants fit", "absent, but for a chance match on another build"
_OUTCOMES = [ABSENT, BY_CHANCE, OTHER_ALLELES, AMBIGUOUS, SEVERAL, MATCHED, SWAPPED, FLIPPED]
_COMMON_STRAND = 0.2  # The least share of the SNPs that shows a strand to be in use.
_ONE_LETTER = (Kind.SNP, Kind.BASE, Kind.CODE)


@dataclass(frozen=True)
class Match:
    """`outcome` says what became of each wanted variant.

    other_build: whether the positions that the two share are coincidences.
    by_rsid: whether both have rsIDs, so that a variant which was not found is absent on any build.
    """

    placement: Placement
    outcome: pl.Series
    other_build: bool
    by_rsid: bool = False
    strand: Strand = Strand.UNKNOWN

    def part(self, start: int, stop: int) -> Placement:
        """The placement of a run of the wanted variants."""
        inside = (self.placement.source >= start) & (self.placement.source < stop)
        return Placement(
            self.placement.source[inside] - start, self.placement.rows[inside], self.placement.swapped[inside]
        )


def needs_ids(wanted: pl.DataFrame, found: pl.DataFrame) -> bool:
    """Whether `match_variants` could use more of a target than the rows `found` at the wanted positions."""
    named = wanted.filter(pl.col("id") != NO_ID)
    if not len(named) or (named["pos"] == 0).any():
        return len(named) > 0
    wanted, found = (table.with_columns(physical_chromosome(pl.col("chrom"))) for table in (wanted, found))
    in_place = len(wanted.join(found, on=["chrom", "pos"], how="semi"))
    return not _mostly_in_place(wanted, in_place + covered_by_blocks(wanted, found))


def match_variants(wanted: pl.DataFrame, target: pl.DataFrame, unread: Unread | None = None) -> Match:
    """Match on position and alleles, or else on ID and alleles.

    Both tables have `model.VARIANT_KEY`, and `allele_is_ref` if they know it: give `Genotypes.identities` as the
    target. `unread` is the rest of the target's files, if only part was read.
    """
    wanted, target = with_lone_sequences_completed(wanted, target)
    return match_forms(normal_form(wanted), normal_form(target), unread)[0]


def match_forms(
    wanted: pl.DataFrame, target: pl.DataFrame, unread: Unread | None, same_build: bool = False
) -> tuple[Match, pl.DataFrame]:
    """Match two normal forms. Also, for each entry of the placement, the target's `start` and `kind`."""
    unread = unread or Unread(0, frozenset())
    wanted = _against_shared_allele(wanted, target).rename({"row": "source"}).drop("end")
    offered = _offered(target)

    # Same build: the position decides. No positions, or another build: the ID does.
    by_position = _pairs(wanted.filter(pl.col("pos") > 0), offered, ["chrom", "start"])
    identical = by_position.filter("fits", "same_id")
    unsettled = wanted.filter(~_marked(identical["source"], len(wanted)), pl.col("id") != NO_ID)
    by_id = _pairs(unsettled, offered, ["id"]).filter(
        (pl.col("chrom") == pl.col("chrom_target")) | (pl.col("chrom") == "0") | (pl.col("chrom_target") == "0")
    )
    in_place = _marked(by_position["source"], len(wanted)).sum() + covered_by_blocks(wanted, target)
    if same_build or _mostly_in_place(wanted, int(in_place)):
        # A file then gives the same scores with an index and without. Chips are loose about where an indel is.
        by_id = by_id.filter((pl.col("pos") == 0) | (pl.col("pos_target") == 0) | pl.col("coded"))
    other_build = not same_build and is_other_build(wanted, target, by_position, by_id, unread)
    pairs = identical if other_build else by_position
    if len(by_id):
        pairs = pl.concat([pairs, by_id]).unique(["source", "row", "start_target"], keep="first", maintain_order=True)

    fitting = pairs.filter("fits")
    strand = find_strand(fitting)
    readable = _on_strand(fitting, strand)
    chosen = _without_doubt(readable, len(wanted)).sort("source", "row")

    # A later line overrules an earlier one.
    outcome = np.zeros(len(wanted), np.uint8)
    for name, these in (
        (BY_CHANCE, by_position),
        (OTHER_ALLELES, pairs),
        (AMBIGUOUS, fitting.filter("direct", "opposite")),
        (SEVERAL, readable),
        (MATCHED, chosen),
        (SWAPPED, chosen.filter("swapped")),
        (FLIPPED, chosen.filter("flipped")),
    ):
        outcome[these["source"].to_numpy()] = _OUTCOMES.index(name)
    source, rows = (chosen[name].to_numpy().astype(int) for name in ("source", "row"))
    match = Match(
        Placement(source, rows, chosen["swapped"].to_numpy()),
        pl.Series("outcome", _OUTCOMES).gather(outcome),
        other_build,
        both_have_rsids(wanted, target, unread),
        strand,
    )
    return match, chosen.select(start="start_target", kind="kind_target")


def with_lone_sequences_completed(wanted: pl.DataFrame, target: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """A sequence that is known alone, as in `CT/0`, cannot be trimmed until the other table names its partner."""
    return _completed(wanted, target), _completed(target, wanted)


def _completed(table: pl.DataFrame, partner: pl.DataFrame) -> pl.DataFrame:
    unknown = (pl.col("allele") == UNKNOWN_ALLELE) | (pl.col("other") == UNKNOWN_ALLELE)
    known = pl.max_horizontal("allele", "other")  # Letters sort after 0.
    lone = table.with_row_index("row").filter(unknown)
    if "allele_is_ref" in lone:  # A REF without an ALT is no allele of an indel.
        lone = lone.filter(pl.col("allele_is_ref").is_null() | (pl.col("allele") != UNKNOWN_ALLELE))
    lone = lone.select("row", "chrom", "pos", "id", known=known).filter(pl.col("known").str.len_bytes() > 1)
    if not len(lone):
        return table
    named = pl.concat(
        partner.filter(~unknown).select("chrom", "pos", "id", known=first, missing=second)
        for first, second in (("allele", "other"), ("other", "allele"))
    )
    found = pl.concat(
        lone.filter(usable).join(named, on=[*key, "known"]).select("row", "known", "missing")
        for usable, key in ((pl.col("pos") > 0, ["chrom", "pos"]), (pl.col("id") != NO_ID, ["id"]))
    )
    # In a padded pair, the sequence could as well be the short allele as the long one.
    lengths = pl.col("missing").str.len_bytes()
    found = (
        found.unique().unique("row", keep="none").filter((lengths == 1) | (lengths == pl.col("known").str.len_bytes()))
    )
    missing = table["other"].clear(len(table)).scatter(found["row"], found["missing"])
    return table.with_columns(
        pl.when(pl.col(name) == UNKNOWN_ALLELE, missing.is_not_null()).then(missing).otherwise(name).alias(name)
        for name in ("allele", "other")
    )


def _marked(sources: pl.Series, size: int) -> np.ndarray:
    marked = np.zeros(size, bool)
    marked[sources.to_numpy()] = True
    return marked


def _mostly_in_place(wanted: pl.DataFrame, in_place: int) -> bool:
    return 2 * in_place > (wanted["pos"] > 0).sum()


def _is_coded(suffix: str = "") -> pl.Expr:
    return (pl.col(f"allele{suffix}") == ANY_SEQUENCE) | (pl.col(f"other{suffix}") == ANY_SEQUENCE)


def _offered(target: pl.DataFrame) -> pl.DataFrame:
    """A target offers its rows, and the SNPs inside its MNPs. An I/D may be placed at its anchor or just after."""
    after_anchor = target.filter(of_kind(Kind.INDEL), _is_coded(), pl.col("pos") > 0).with_columns(start="pos")
    whole = pl.concat([target, after_anchor]).with_columns(whole=True)
    offered = pl.concat([whole, snps_inside(target).with_columns(whole=False)])
    return offered.rename(lambda name: name if name in ("row", "whole") else f"{name}_target")


def _against_shared_allele(wanted: pl.DataFrame, target: pl.DataFrame) -> pl.DataFrame:
    """A SNP between two ALT alleles of a site is counted on its own allele's row, which is against the REF."""
    key = ["chrom", "start", "allele", "other"]
    starts = target["start"].sort()
    repeated = starts.filter((starts == starts.shift()) & (starts > 0))
    rows = target.filter(pl.col("start").is_in(repeated.implode()), of_kind(Kind.SNP))
    if not len(rows):
        return wanted
    listed = pl.concat([rows.select(key), rows.select("chrom", "start", allele="other", other="allele")])
    own = listed.rename({"other": "shared"})
    between = own.join(own.rename({"allele": "other"}), on=["chrom", "start", "shared"])
    between = between.join(listed, on=key, how="anti").filter(pl.col("allele") != pl.col("other"))
    joined = wanted.join(between.sort("shared").unique(key, keep="first"), on=key, how="left", maintain_order="left")
    return joined.with_columns(other=pl.coalesce("shared", "other")).drop("shared")


def _pairs(wanted: pl.DataFrame, offered: pl.DataFrame, key: list[str]) -> pl.DataFrame:
    """Rows that share the key and could be one variant, and each way in which their alleles agree."""
    first, second = pl.col("allele_target"), pl.col("other_target")
    allele, other = pl.col("allele"), pl.col("other")
    coded = _is_coded() | _is_coded("_target")

    def agree(a: pl.Expr, b: pl.Expr, x: pl.Expr, y: pl.Expr) -> pl.Expr:
        """Whether a/b can be x/y. A file of few people names only what they carry, and some scores one allele."""
        unknown = UNKNOWN_ALLELE
        spelt = ((a == x) | (a == unknown) | (x == unknown)) & ((b == y) | (b == unknown) | (y == unknown))
        crossed = ((a == y) & (a != unknown)) | ((b == x) & (b != unknown))
        return pl.when("coded").then((a == "") == (x == "")).otherwise(spelt & ~crossed)

    # An indel beside a SNP is another variant, and a base alone is never an indel's short allele.
    one_letter = of_kind(*_ONE_LETTER) & of_kind(*_ONE_LETTER, column="kind_target")
    comparable = one_letter | (pl.col("kind") == pl.col("kind_target"))
    has_strand = of_kind(Kind.SNP, Kind.BASE) & of_kind(Kind.SNP, Kind.BASE, column="kind_target")
    # An insertion is not a deletion with its alleles swapped.
    same_reference = pl.col("allele_is_ref") == pl.col("allele_is_ref_target")
    opposed = of_kind(Kind.INDEL, Kind.COMPLEX) & (same_reference != pl.col("same")).fill_null(False)
    # I and D spell no sequence, so two rsIDs are all that could show them to be another indel.
    renamed = pl.col("coded") & is_rsid(pl.col("id")) & is_rsid(pl.col("id_target")) & ~pl.col("same_id")
    named = (allele != other) & (first != second)
    joined = wanted.lazy().join(
        offered.lazy(), left_on=key, right_on=[f"{name}_target" for name in key], coalesce=False
    )
    return (
        joined.filter(comparable)
        .with_columns(coded=coded, same_id=(pl.col("id") == pl.col("id_target")) & (pl.col("id") != NO_ID))
        .with_columns(
            same=agree(allele, other, first, second),
            reversed=agree(allele, other, second, first),
            flipped_same=has_strand & agree(complement(allele), complement(other), first, second),
            flipped_reversed=has_strand & agree(complement(allele), complement(other), second, first),
            complete=pl.all_horizontal(name != UNKNOWN_ALLELE for name in (allele, other, first, second)),
        )
        .with_columns(
            direct=pl.col("same") | pl.col("reversed"), opposite=pl.col("flipped_same") | pl.col("flipped_reversed")
        )
        .with_columns(fits=(pl.col("direct") | pl.col("opposite")) & named & ~opposed & ~renamed)
        .filter(pl.col("fits") | one_letter)
        .collect()
    )


def _on_strand(pairs: pl.DataFrame, strand: Strand) -> pl.DataFrame:
    """Add `flipped` and `swapped`, and drop the pairs that cannot be read without knowing the strand."""
    either = pl.col("direct") & pl.col("opposite")  # A/T and C/G SNPs, and two bases that are each known alone.
    reverse = pl.lit(strand == Strand.REVERSE) & of_kind(Kind.SNP, Kind.BASE)
    pairs = pairs.with_columns(flipped=pl.when(either).then(reverse).otherwise(~pl.col("direct")))
    pairs = pairs.with_columns(with_the_rest=pl.col("flipped") == reverse)
    readable = ~either if strand == Strand.UNKNOWN else pl.lit(True)
    # A lone base that fits only against the file's strand is a third allele, not a flip.
    telling = pairs.filter(~either, of_kind(Kind.SNP, Kind.BASE))["flipped"]
    common = [way for way in (False, True) if (telling == way).sum() >= _COMMON_STRAND * len(telling)]
    readable &= pl.col("complete") | pl.col("flipped").is_in(common) | ~of_kind(Kind.SNP, Kind.BASE)
    if strand == Strand.UNKNOWN:  # Nor can it be read where one row fits it as it is, and another flipped.
        readable &= pl.col("complete") | ~(pl.col("direct").any() & pl.col("opposite").any()).over("source")
    return pairs.filter(readable).with_columns(
        swapped=pl.when("flipped").then("flipped_reversed").otherwise("reversed")
    )


def _without_doubt(pairs: pl.DataFrame, n_wanted: int) -> pl.DataFrame:
    """Each wanted variant's best rows, unless they hold different variants. Copies of one variant are all kept."""
    coded = pairs.filter(_is_coded("_target"))
    if len(coded):  # One I/D row cannot be two of the wanted indels.
        meant = with_identity(coded)
        claims = meant.group_by("row").agg(pl.col("variant").n_unique())
        shared = claims.filter(pl.col("variant") > 1)["row"].implode()
        pairs = pairs.filter(~pl.col("row").is_in(shared))
    contested = np.bincount(pairs["source"].to_numpy(), minlength=n_wanted)[pairs["source"].to_numpy()] > 1
    if not contested.any():
        return pairs
    # In order of weight: the file's strand, the same place, both alleles known, a row of its own, the same ID.
    in_place = pl.col("start") == pl.col("start_target")
    merits = [pl.col("with_the_rest"), in_place, pl.col("complete"), pl.col("whole"), pl.col("same_id")]
    rank = pl.sum_horizontal(merit.cast(pl.Int8) * 2**power for power, merit in enumerate(reversed(merits)))
    best = pairs.filter(contested).with_columns(rank=rank).filter(pl.col("rank") == pl.max("rank").over("source"))
    described = ("start", "allele", "other", "allele_is_ref", "kind")
    theirs = best.select("row", *(pl.col(f"{name}_target").alias(name) for name in described))
    # Each MNP is a variant of its own, whatever SNP they have in common.
    variant = pl.when("whole").then(with_identity(theirs)["variant"]).otherwise(pl.col("row").cast(pl.String))
    best = best.with_columns(variant=variant)
    differ = pl.col("variant").n_unique().over("source") > 1
    # Any one row of a multiallelic site will do, since the others are taken into its count.
    one_site = of_kind(Kind.SNP, column="kind_target").all() & (pl.col("start_target").n_unique() == 1)
    kept = best.filter(~differ | (one_site & (pl.col("variant") == pl.min("variant"))).over("source"))
    return pl.concat([pairs.filter(~contested), kept.drop("rank", "variant")])
