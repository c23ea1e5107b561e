"""What the pairs of two tables of variants show about the tables as wholes: their strand, and their genome build."""

from enum import Enum

import numpy as np
import polars as pl

from genorisk.genotypes import Unread
from genorisk.genotypes.alleles import is_rsid
from genorisk.genotypes.normal_form import Kind, of_kind
from genorisk.transfer.spans import covered_by_blocks

_STRAY_STRAND = 0.01  # Up to this share of flipped SNPs, a file still counts as having one strand.
_BY_CHANCE = 0.02  # Two builds have up to this share of their variants at the same positions.
_SAME_ALLELES = 0.75  # On one build nearly every shared position has the same alleles; by chance, about half do.
_SAME_BASES = 0.9  # On one build and strand a lone base is one of the SNP's two; by chance, half are.
_FEWEST_PAIRS = 0.05  # Fewer whole pairs than this, for each lone base, could be chance.
_FEWEST_WHOLE = 10
_CARRIES_NONE = 5  # Of fewer variants than this, a person may well carry none.


class Strand(Enum):
    """That of the target, against the wanted variants. It is unknown if mixed, or if no SNP shows it."""

    FORWARD, REVERSE, UNKNOWN = range(3)


def find_strand(fitting: pl.DataFrame) -> Strand:
    """From the SNPs that fit one way only."""
    forward, reverse = _strand_votes(fitting)
    if not forward + reverse:
        return Strand.UNKNOWN
    if min(forward, reverse) > _STRAY_STRAND * (forward + reverse):
        # A few lone bases that fit only the other strand are third alleles, if the whole pairs all agree.
        whole = _strand_votes(fitting.filter("complete"))
        agreed = sum(whole) >= _FEWEST_WHOLE and not whole[forward > reverse]
        if not agreed or max(forward, reverse) < _SAME_BASES * (forward + reverse):
            return Strand.UNKNOWN
    return Strand.FORWARD if forward > reverse else Strand.REVERSE


def _strand_votes(pairs: pl.DataFrame) -> tuple[int, int]:
    """How many wanted SNPs fit only as they are, and how many only on the other strand."""
    telling = pairs.select("source", "kind", "kind_target", "direct", "opposite").filter(
        of_kind(Kind.SNP, Kind.BASE), of_kind(Kind.SNP, Kind.BASE, column="kind_target")
    )
    source, direct, opposite = (telling[name].to_numpy() for name in ("source", "direct", "opposite"))

    def any_pair(fits: np.ndarray) -> np.ndarray:
        return np.bincount(source[fits], minlength=source.max(initial=0) + 1) > 0

    # A base that one row of a site has is not flipped, though another row may have its complement.
    forward = any_pair(direct & ~opposite) & ~any_pair(opposite & ~direct)
    return int(forward.sum()), int((any_pair(opposite) & ~any_pair(direct)).sum())


def both_have_rsids(wanted: pl.DataFrame, target: pl.DataFrame, unread: Unread) -> bool:
    def mostly_named(table: pl.DataFrame) -> bool:
        return 2 * table.select(is_rsid(pl.col("id")).sum()).item() > len(table)

    return mostly_named(wanted) and (unread.has_rsids or mostly_named(target))


def is_other_build(
    wanted: pl.DataFrame, target: pl.DataFrame, by_position: pl.DataFrame, by_id: pl.DataFrame, unread: Unread
) -> bool:
    """Whether shared positions are coincidences."""
    by_position = by_position.select(
        "source", "kind", "kind_target", "fits", "same_id", "complete", "direct", "opposite", "pos_target", "end_target"
    )
    # A gVCF has a block starting every few bases, so a start at a wanted position shows nothing.
    fitting = by_position.filter("fits", pl.col("complete") | (pl.col("end_target") == pl.col("pos_target")))
    in_place = _count(fitting)
    moved = by_id.filter(
        "fits", pl.col("pos") > 0, pl.col("pos_target") > 0, pl.col("start") != pl.col("start_target"), ~pl.col("coded")
    )
    if _count(moved) > in_place:
        return True
    if 2 * _count(fitting.filter("same_id")) > in_place:
        return False
    covered = [*target["chrom"].unique(), *unread.chromosomes]
    expected = wanted.select(((pl.col("pos") > 0) & pl.col("chrom").is_in(covered)).sum()).item()
    if not expected or not (unread.count or (target["pos"] > 0).any()):
        return False
    if in_place < _BY_CHANCE * min(expected, len(target) + unread.count):
        return expected >= _CARRIES_NONE or not covered_by_blocks(wanted, target)
    pairs = by_position.filter("complete")
    agreeing = _count(pairs.filter("fits"))
    if _count(by_position.filter("fits")) < _SAME_ALLELES * _count(by_position):
        return True
    # Any base fits a SNP on one strand or the other, so lone bases agree only if they do so on one strand.
    lone = by_position.filter(~pl.col("complete"), pl.col("kind") != pl.col("kind_target"))
    lone = lone.join(pairs.filter("fits"), on="source", how="anti")
    votes = _strand_votes(lone)
    if max(votes) >= _SAME_BASES * sum(votes):
        return False
    return agreeing < max(_SAME_BASES * _count(pairs), _FEWEST_PAIRS * sum(votes))


def _count(pairs: pl.DataFrame) -> int:
    return pairs["source"].n_unique()
