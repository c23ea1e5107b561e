"""The one variant matcher: finds a list of variants in a target, across builds, strands and allele order."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from genorisk.genotypes.alleles import UNKNOWN_ALLELE, complement, is_palindromic, is_snp
from genorisk.genotypes.sums import Placement

MATCHED, SWAPPED, FLIPPED = "matched", "matched, alleles swapped", "matched on the other strand"
AMBIGUOUS, OTHER_ALLELES, ABSENT = "A/T or C/G, strand unknown", "alleles differ", "absent"
_STRAY_STRAND = 0.01  # Up to this share of flipped SNPs, a file still counts as having one strand.
_NO_ID = "."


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


def match_variants(wanted: pl.DataFrame, target: pl.DataFrame) -> Match:
    """Match on position and alleles, or else on ID and alleles. Both tables have `model.VARIANT_KEY`."""
    wanted = wanted.with_row_index("source").with_columns(palindromic=is_palindromic(), snp=is_snp())
    target = target.with_row_index("row").rename(lambda name: f"{name}_target")
    by_position = _pairs(wanted.filter(pl.col("pos") > 0), target, ["chrom", "pos"])
    identical = by_position.filter(pl.col("id") == pl.col("id_target"), pl.col("id") != _NO_ID, "compatible")
    unsettled = wanted.filter(~pl.col("source").is_in(identical["source"].implode()), pl.col("id") != _NO_ID)
    by_id = _pairs(unsettled, target, ["id"]).filter(
        (pl.col("chrom") == pl.col("chrom_target")) | (pl.col("chrom") == "0") | (pl.col("chrom_target") == "0")
    )
    other_build = _is_other_build(wanted, target, by_position, by_id)
    pairs = pl.concat([identical if other_build else by_position, by_id]).unique(["source", "row_target"], keep="first")
    # Best is the same ID at the same place with both alleles known; rows that tie are all used.
    quality = (
        4 * (pl.col("pos") == pl.col("pos_target")).cast(pl.Int8)
        + 2 * pl.col("complete").cast(pl.Int8)
        + (pl.col("id") == pl.col("id_target")).cast(pl.Int8)
    )
    usable = _resolve_strand(pairs.filter("compatible"))
    rank = quality + 8 * (pl.col("flipped") == pl.col("file_flipped")).cast(pl.Int8)
    if not usable["source"].is_unique().all():
        usable = usable.filter(rank == rank.max().over("source"))
    source, rows, swapped, flipped = (
        usable[name].to_numpy() for name in ("source", "row_target", "swapped", "flipped")
    )
    outcome = np.zeros(len(wanted), np.uint8)
    outcome[pairs["source"].to_numpy()] = 1
    outcome[pairs.filter("compatible", "palindromic")["source"].to_numpy()] = 2
    outcome[source] = np.where(flipped, 3, 4 + swapped)
    names = pl.Series("outcome", [ABSENT, OTHER_ALLELES, AMBIGUOUS, FLIPPED, MATCHED, SWAPPED])
    return Match(Placement(source.astype(int), rows.astype(int), swapped), names.gather(outcome), other_build)


def _pairs(wanted: pl.DataFrame, target: pl.DataFrame, key: list[str]) -> pl.DataFrame:
    """Rows that share the key, and each way in which their alleles can agree."""
    first, second = pl.col("allele_target"), pl.col("other_target")
    allele, other = pl.col("allele"), pl.col("other")

    def agree(a: pl.Expr, b: pl.Expr) -> pl.Expr:
        # A file of few people names only the alleles that they carry.
        return ((first == a) | (first == UNKNOWN_ALLELE)) & ((second == b) | (second == UNKNOWN_ALLELE))

    joined = wanted.lazy().join(target.lazy(), left_on=key, right_on=[f"{name}_target" for name in key], coalesce=False)
    return (
        joined.with_columns(
            same=agree(allele, other),
            reversed=agree(other, allele),
            flipped_same=pl.col("snp") & agree(complement(allele), complement(other)),
            flipped_reversed=pl.col("snp") & agree(complement(other), complement(allele)),
            complete=(first != UNKNOWN_ALLELE) & (second != UNKNOWN_ALLELE),
        )
        .with_columns(
            direct=pl.col("same") | pl.col("reversed"), opposite=pl.col("flipped_same") | pl.col("flipped_reversed")
        )
        .with_columns(compatible=(pl.col("direct") | pl.col("opposite")) & (first != second))
        .collect()
    )


def _is_other_build(wanted: pl.DataFrame, target: pl.DataFrame, by_position: pl.DataFrame, by_id: pl.DataFrame) -> bool:
    """Whether shared positions are coincidences."""
    in_place = by_position.filter("compatible")["source"].n_unique()
    moved = by_id.filter(
        "compatible", pl.col("pos") > 0, pl.col("pos_target") > 0, pl.col("pos") != pl.col("pos_target")
    )
    if moved["source"].n_unique() > in_place:
        return True
    confirmed = by_position.filter("compatible", pl.col("id") == pl.col("id_target"), pl.col("id") != _NO_ID)
    expected = wanted.filter(pl.col("pos") > 0, pl.col("chrom").is_in(target["chrom_target"].unique().implode()))
    if 2 * len(confirmed) > in_place or not len(expected) or not (target["pos_target"] > 0).any():
        return False
    # On one build nearly every shared position has the same alleles; by chance, about half do.
    return in_place < 0.02 * min(len(expected), len(target)) or in_place < 0.75 * by_position["source"].n_unique()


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
