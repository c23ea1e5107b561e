"""The one variant matcher: finds a list of variants in a target, across builds, strands and allele order."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from genorisk.genotypes import Unread
from genorisk.genotypes.alleles import (
    NO_ID,
    UNKNOWN_ALLELE,
    complement,
    is_palindromic,
    is_snp,
    physical_chromosome,
)
from genorisk.genotypes.sums import Placement
from genorisk.transfer.sites import siblings

MATCHED, SWAPPED, FLIPPED = "matched", "matched, alleles swapped", "matched on the other strand"
AMBIGUOUS, OTHER_ALLELES, ABSENT = "A/T or C/G, strand unknown", "alleles differ", "absent"
SEVERAL, BY_CHANCE = "several different variants fit", "absent, but for a chance match on another build"
_STRAY_STRAND = 0.01  # Up to this share of flipped SNPs, a file still counts as having one strand.
_KEY = ["chrom", "pos", "id", "allele", "other"]
_BASES = ["A", "C", "G", "T"]


@dataclass(frozen=True)
class Match:
    """`outcome` says what became of each wanted variant."""

    placement: Placement
    outcome: pl.Series
    other_build: bool

    def part(self, start: int, stop: int) -> Placement:
        """The placement of a run of the wanted variants."""
        inside = (self.placement.source >= start) & (self.placement.source < stop)
        return Placement(
            self.placement.source[inside] - start, self.placement.rows[inside], self.placement.swapped[inside]
        )


def needs_ids(wanted: pl.DataFrame, found: pl.DataFrame) -> bool:
    """Whether `match_variants` could use more of a target than the rows `found` at the wanted positions."""
    wanted, found = _keyed(wanted), _keyed(found)
    named = wanted.filter(pl.col("id") != NO_ID)
    in_place = len(wanted.join(found, on=["chrom", "pos"], how="semi"))
    return bool((named["pos"] == 0).any()) or (len(named) > 0 and not _mostly_in_place(wanted, in_place))


def match_variants(wanted: pl.DataFrame, target: pl.DataFrame, unread: Unread | None = None) -> Match:
    """Match on position and alleles, or else on ID and alleles. Both tables have `model.VARIANT_KEY`.

    `unread` is the rest of the target's files, if only part was read.
    """
    wanted, target = _keyed(wanted), _keyed(target)
    wanted = _against_shared_allele(wanted.with_row_index("source"), target)
    one_base = pl.col("allele").is_in(_BASES) & (pl.col("other") == UNKNOWN_ALLELE)
    wanted = wanted.with_columns(palindromic=is_palindromic(), snp=is_snp() | one_base)
    target = target.with_row_index("row").rename(lambda name: f"{name}_target")
    by_position = _pairs(wanted.filter(pl.col("pos") > 0), target, ["chrom", "pos"])
    identical = by_position.filter(pl.col("id") == pl.col("id_target"), pl.col("id") != NO_ID, "compatible")
    unsettled = wanted.filter(~pl.col("source").is_in(identical["source"].implode()), pl.col("id") != NO_ID)
    by_id = _pairs(unsettled, target, ["id"]).filter(
        (pl.col("chrom") == pl.col("chrom_target")) | (pl.col("chrom") == "0") | (pl.col("chrom_target") == "0")
    )
    if _mostly_in_place(wanted, by_position["source"].n_unique()):
        # On one build the position decides. A file then gives the same scores with an index and without.
        by_id = by_id.filter((pl.col("pos") == 0) | (pl.col("pos_target") == 0))
    other_build = _is_other_build(wanted, target, by_position, by_id, unread or Unread(0, frozenset()))
    pairs = pl.concat([identical if other_build else by_position, by_id]).unique(["source", "row_target"], keep="first")
    # Best is the same ID at the same place with both alleles known; rows that tie are all used.
    quality = (
        4 * (pl.col("pos") == pl.col("pos_target")).cast(pl.Int8)
        + 2 * pl.col("complete").cast(pl.Int8)
        + (pl.col("id") == pl.col("id_target")).cast(pl.Int8)
    )
    usable = _resolve_strand(pairs.filter("compatible"))
    rank = quality + 8 * (pl.col("flipped") == pl.col("file_flipped")).cast(pl.Int8)
    several = usable["source"].clear()
    if not usable["source"].is_unique().all():
        rank += 16 * (pl.col("snp") == pl.col("snp_target")).cast(pl.Int8)
        usable, several = _settle_ties(usable.filter(rank == rank.max().over("source")))
    source, rows, swapped, flipped = (
        usable[name].to_numpy() for name in ("source", "row_target", "swapped", "flipped")
    )
    outcome = np.zeros(len(wanted), np.uint8)
    outcome[by_position["source"].to_numpy()] = 7
    outcome[pairs["source"].to_numpy()] = 1
    outcome[pairs.filter("compatible", "palindromic")["source"].to_numpy()] = 2
    outcome[several.to_numpy()] = 6
    outcome[source] = np.where(flipped, 3, 4 + swapped)
    names = pl.Series("outcome", [ABSENT, OTHER_ALLELES, AMBIGUOUS, FLIPPED, MATCHED, SWAPPED, SEVERAL, BY_CHANCE])
    return Match(Placement(source.astype(int), rows.astype(int), swapped), names.gather(outcome), other_build)


def _keyed(variants: pl.DataFrame) -> pl.DataFrame:
    return variants.select(_KEY).with_columns(physical_chromosome(pl.col("chrom")))


def _mostly_in_place(wanted: pl.DataFrame, in_place: int) -> bool:
    return 2 * in_place > (wanted["pos"] > 0).sum()


def _against_shared_allele(wanted: pl.DataFrame, target: pl.DataFrame) -> pl.DataFrame:
    """A variant between two ALT alleles of a site is counted on its own allele's row, which is against the REF."""
    rows = siblings(target).select("chrom", "pos", "shared", allele="own", other="sibling_own")
    if not len(rows):
        return wanted
    key = ["chrom", "pos", "allele", "other"]
    listed = pl.concat([target.select(key), target.select("chrom", "pos", allele="other", other="allele")])
    rows = rows.join(listed, on=key, how="anti").unique(key)
    joined = wanted.join(rows, on=key, how="left", maintain_order="left")
    return joined.with_columns(other=pl.coalesce("shared", "other")).drop("shared")


def _settle_ties(pairs: pl.DataFrame) -> tuple[pl.DataFrame, pl.Series]:
    """Keep copies of one variant, and one row of a site whose rows share the wanted allele. Also, who was dropped."""
    alleles = pl.col("allele_target", "other_target")
    kind = pl.concat_str(pl.min_horizontal(alleles), pl.max_horizontal(alleles), separator="/")
    differ = kind.n_unique().over("source") > 1
    one_site = pl.col("snp_target").all().over("source") & (pl.col("pos_target").n_unique().over("source") == 1)
    unclear = differ & ~one_site
    kept = pairs.filter(~unclear, ~differ | (kind == kind.min().over("source")))
    return kept, pairs.filter(unclear)["source"]


def _pairs(wanted: pl.DataFrame, target: pl.DataFrame, key: list[str]) -> pl.DataFrame:
    """Rows that share the key, and each way in which their alleles can agree."""
    first, second = pl.col("allele_target"), pl.col("other_target")
    allele, other = pl.col("allele"), pl.col("other")

    def agree(a: pl.Expr, b: pl.Expr) -> pl.Expr:
        # A file of few people names only the alleles that they carry, and some scores only the one they count.
        return ((first == a) | (first == UNKNOWN_ALLELE) | (a == UNKNOWN_ALLELE)) & (
            (second == b) | (second == UNKNOWN_ALLELE) | (b == UNKNOWN_ALLELE)
        )

    def unless_named(way: pl.Expr, counted: pl.Expr, slot: pl.Expr) -> pl.Expr:
        """With an allele unknown on both sides, the counted one fills the target's gap only if it is not named."""
        return way & ((other != UNKNOWN_ALLELE) | (slot == counted) | ((first != counted) & (second != counted)))

    # One base alone may be the SNP that lies beside a wanted indel.
    beside = ~pl.col("snp") & ~pl.col("complete") & (pl.col("id") != pl.col("id_target"))
    beside &= pl.col("id").str.starts_with("rs") & pl.col("id_target").str.starts_with("rs")
    # Without the other allele, only the target can show that the strand matters.
    blind = (other == UNKNOWN_ALLELE) & pl.col("snp") & ((complement(first) == second) | ~pl.col("complete"))
    joined = wanted.lazy().join(target.lazy(), left_on=key, right_on=[f"{name}_target" for name in key], coalesce=False)
    return (
        joined.with_columns(
            same=unless_named(agree(allele, other), allele, first),
            reversed=unless_named(agree(other, allele), allele, second),
            flipped_same=pl.col("snp") & agree(complement(allele), complement(other)),
            flipped_reversed=pl.col("snp")
            & unless_named(agree(complement(other), complement(allele)), complement(allele), second),
            snp_target=first.is_in(_BASES) & second.is_in(_BASES),
            complete=(first != UNKNOWN_ALLELE) & (second != UNKNOWN_ALLELE),
        )
        .with_columns(
            direct=pl.col("same") | pl.col("reversed"), opposite=pl.col("flipped_same") | pl.col("flipped_reversed")
        )
        .with_columns(
            compatible=(pl.col("direct") | pl.col("opposite")) & (first != second) & ~beside,
            palindromic=pl.col("palindromic") | blind,
            complete=pl.col("complete") & (other != UNKNOWN_ALLELE),
        )
        .collect()
    )


def _is_other_build(
    wanted: pl.DataFrame, target: pl.DataFrame, by_position: pl.DataFrame, by_id: pl.DataFrame, unread: Unread
) -> bool:
    """Whether shared positions are coincidences."""
    in_place = by_position.filter("compatible")["source"].n_unique()
    moved = by_id.filter(
        "compatible", pl.col("pos") > 0, pl.col("pos_target") > 0, pl.col("pos") != pl.col("pos_target")
    )
    if moved["source"].n_unique() > in_place:
        return True
    confirmed = by_position.filter("compatible", pl.col("id") == pl.col("id_target"), pl.col("id") != NO_ID)
    covered = [*target["chrom_target"].unique(), *unread.chromosomes]
    expected = wanted.filter(pl.col("pos") > 0, pl.col("chrom").is_in(covered))
    if 2 * len(confirmed) > in_place or not len(expected) or not (unread.count or (target["pos_target"] > 0).any()):
        return False
    # On one build nearly every shared position has the same alleles; by chance, about half do.
    return (
        in_place < 0.02 * min(len(expected), len(target) + unread.count)
        or in_place < 0.75 * by_position["source"].n_unique()
    )


def _resolve_strand(pairs: pl.DataFrame) -> pl.DataFrame:
    """Add `flipped` and `swapped`, and drop the pairs that cannot be read without knowing a mixed strand."""
    evidence = (
        pairs.filter("snp", ~pl.col("palindromic"))
        .group_by("source")
        .agg(pl.col("direct").all(), opposite=pl.col("opposite").all())
    )
    direct, opposite = int(evidence["direct"].sum()), int(evidence["opposite"].sum())
    file_flipped = opposite > direct
    one_strand = direct + opposite > 0 and min(direct, opposite) <= _STRAY_STRAND * (direct + opposite)
    flipped = pl.when("palindromic").then(file_flipped).otherwise(~pl.col("direct"))
    pairs = pairs.with_columns(flipped=flipped, file_flipped=pl.lit(file_flipped) & pl.col("snp"))
    # A lone allele that fits only against the file's strand is a third allele, not a flip.
    readable = (
        pl.col("complete") | (pl.col("flipped") == pl.col("file_flipped")) if one_strand else ~pl.col("palindromic")
    )
    return pairs.filter(readable).with_columns(
        swapped=pl.when("flipped").then("flipped_reversed").otherwise("reversed")
    )
