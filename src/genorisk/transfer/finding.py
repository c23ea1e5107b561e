"""Locating list after list of variants in one target, at a cost that follows the list's length and not the target's.

The result is that of `locate`, which still decides all that is in doubt. It is spared two things: the rows that lie
nowhere near the list, and most of the SNPs that the target holds plainly, on a row that nothing overlaps.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from genorisk.genotypes import Genotypes, Unread
from genorisk.genotypes.alleles import NO_ID, UNKNOWN_ALLELE, is_rsid, physical_chromosome
from genorisk.genotypes.normal_form import LONGEST_REPEAT
from genorisk.genotypes.sums import Placement
from genorisk.transfer.agreement import Strand
from genorisk.transfer.locating import OVERLAPPED, POORLY_IMPUTED, AbsentSites, locate
from genorisk.transfer.matching import ABSENT, MATCHED, SWAPPED, Match

_BASES = pl.Enum(["A", "C", "G", "T", UNKNOWN_ALLELE])  # The codes of complementary bases add up to 3.
_UNKNOWN, _OTHER = 4, 5
_POSITION_BITS = 42
_WITNESSES = 3  # Plain SNPs that go to `locate` with each doubtful variant, to show it the build and the strand.
_CONTRARY = 0.05  # With more misfits than this for each plain SNP, build and strand are judged on the whole list.


@dataclass(frozen=True)
class _Places:
    """Variants on one line, with the chromosomes laid end to end: each from `low` to `high`, and its alleles' codes."""

    placed: np.ndarray
    low: np.ndarray
    high: np.ndarray
    allele: np.ndarray
    other: np.ndarray

    @classmethod
    def of(cls, variants: pl.DataFrame, chromosomes: pl.Enum) -> "_Places":
        chromosome = variants["chrom"].cast(chromosomes, strict=False).to_physical().cast(pl.Int64)
        if chromosome.has_nulls():
            names = variants.select(physical_chromosome(pl.col("chrom"))).to_series()
            chromosome = names.cast(chromosomes, strict=False).to_physical().cast(pl.Int64).fill_null(-1)
        allele, other = (
            variants[name].cast(_BASES, strict=False).to_physical().fill_null(_OTHER).to_numpy()
            for name in ("allele", "other")
        )
        position = variants["pos"].to_numpy()
        low = (chromosome.to_numpy() << _POSITION_BITS) + position.clip(0, 2**41)
        high, longer = low.copy(), np.flatnonzero((allele == _OTHER) | (other == _OTHER))
        if len(longer):  # One base too far, where an I/D or an insertion starts.
            lengths = [variants[name].gather(longer).str.len_bytes().to_numpy() for name in ("allele", "other")]
            high[longer] += np.maximum(*lengths)
        if "end" in variants:
            high = np.maximum(high, low + variants["end"].to_numpy() - position)
        return cls(position > 0, low, high, allele, other)

    @property
    def is_snp(self) -> np.ndarray:
        return self.placed & (self.allele < _UNKNOWN) & (self.other < _UNKNOWN) & (self.allele != self.other)


class Finder:
    """A target, made ready once for any number of lists. Threads may share it."""

    def __init__(self, target: Genotypes, absent: AbsentSites | None = None) -> None:
        self.target, self.absent = target, absent or AbsentSites()
        # In these cases all of the target bears on each list.
        self._whole = bool(target.batches or self.absent.genome or target.listing.blank_for_reference)
        self._whole = self._whole or not (target.variants["pos"] > 0).any()
        if self._whole:
            return
        variants = target.identities
        self._chromosomes = pl.Enum(target.chromosomes)
        self._places = places = _Places.of(variants, self._chromosomes)
        self._rows = np.flatnonzero(places.placed)
        self._rows = self._rows[np.argsort(places.low[self._rows], kind="stable")]
        self._low, self._reach = places.low[self._rows], np.maximum.accumulate(places.high[self._rows])
        apart = np.r_[True, self._low[1:] > self._reach[:-1], True]
        self._plain = apart[:-1] & apart[1:] & (places.is_snp & ~target.on("Y"))[self._rows]
        if target.poorly_imputed is not None:
            self._plain &= ~target.poorly_imputed[self._rows]
        self._unplaced_ids = variants["id"].filter(~places.placed & (variants["id"] != NO_ID).to_numpy())
        self._has_rsids = bool(target.unread and target.unread.has_rsids) or _mostly_rsids(variants)

    def locate(self, wanted: pl.DataFrame) -> tuple[Genotypes, Match]:
        """As `locating.locate`."""
        if self._whole or not len(wanted):
            return locate(wanted, self.target, self.absent)
        places = _Places.of(wanted, self._chromosomes)
        return self._with_shortcut(wanted, places) or self._located(wanted, places.low, places.high)

    def _with_shortcut(self, wanted: pl.DataFrame, ours: _Places) -> tuple[Genotypes, Match] | None:
        """None unless the plain SNPs leave no doubt that build and strand agree."""
        nearest = np.searchsorted(self._reach, ours.low).clip(max=len(self._rows) - 1)
        rows = self._rows[nearest]
        first, second = self._places.allele[rows], self._places.other[rows]
        lone = ours.placed & (ours.allele < _UNKNOWN) & (ours.other == _UNKNOWN)
        simple = ours.is_snp | lone
        if len(self._unplaced_ids):
            simple &= ~wanted["id"].is_in(self._unplaced_ids.implode()).to_numpy()
        swapped = (ours.allele == second) & ((ours.other == first) | lone)
        fits = swapped | ((ours.allele == first) & ((ours.other == second) | lone))
        plain = simple & fits & self._plain[nearest] & (self._low[nearest] == ours.low)
        lacking = simple & ((self._low[nearest] > ours.low) | (self._reach[nearest] < ours.low))
        telling = np.flatnonzero(plain & (first + second != 3))
        if not len(telling) or 2 * plain.sum() <= ours.placed.sum():
            return None
        # Where silence may mean the reference allele, what is counted there depends on all the variants that matched.
        if (self.target.listing.sequenced or self.absent.meaning == "reference") and not plain.all():
            return None
        located, outcome = self.target, pl.Series("outcome", [MATCHED, SWAPPED, ABSENT])
        outcome = outcome.gather(np.where(plain, swapped, 2).astype(np.uint32))
        placement = Placement(np.flatnonzero(plain), rows[plain], swapped[plain])
        doubtful = ~plain & ~lacking
        if doubtful.any():
            asked = doubtful.copy()
            asked[telling[: _WITNESSES * doubtful.sum()]] = True
            if 2 * (asked & plain).sum() <= (asked & ours.placed).sum():
                return None
            entries = np.flatnonzero(asked)
            located, match = self._located(wanted[entries], ours.low[entries], ours.high[entries])
            contrary = (~match.outcome.is_in([MATCHED, SWAPPED, ABSENT, POORLY_IMPUTED, OVERLAPPED])).sum()
            if match.other_build or match.strand != Strand.FORWARD or contrary > _CONTRARY * plain.sum():
                return None
            outcome = outcome.scatter(entries, match.outcome)
            placement, rest = placement.take(~asked[placement.source]), match.placement
            placement = Placement(
                np.r_[placement.source, entries[rest.source]],
                np.r_[placement.rows, rest.rows],
                np.r_[placement.swapped, rest.swapped],
            )
            placement = placement.take(np.lexsort([placement.source, placement.rows >= self.target.n_variants]))
        return located, Match(placement, outcome, False, self._has_rsids and _mostly_rsids(wanted), Strand.FORWARD)

    def _located(self, wanted: pl.DataFrame, low: np.ndarray, high: np.ndarray) -> tuple[Genotypes, Match]:
        """`locate`, among the rows that could bear on the list."""
        target, theirs = self.target, self._places
        margin = LONGEST_REPEAT * (high > low)
        near = self._overlapping(low - margin, high + margin) | self._named(wanted["id"])
        near |= self._overlapping(theirs.low[near], theirs.high[near])
        rows = np.flatnonzero(near)
        if not 0 < len(rows) < 0.9 * target.n_variants:
            rows = np.arange(target.n_variants) if len(rows) else self._rows[:1]
        count = target.n_variants - len(rows) + (target.unread.count if target.unread else 0)
        unread = Unread(count, frozenset(target.chromosomes), self._has_rsids)
        located, match = locate(wanted, replace(target.take_variants(rows), unread=unread), self.absent)
        added = np.arange(located.n_variants - len(rows))
        placement = replace(match.placement, rows=np.r_[rows, target.n_variants + added][match.placement.rows])
        if len(added):
            target = target.with_variants([located.take_variants(len(rows) + added)])
        return target, replace(match, placement=placement, by_rsid=self._has_rsids and _mostly_rsids(wanted))

    def _overlapping(self, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """Marks at least the target's rows that share a base with any of these stretches."""
        starts, stops = np.searchsorted(self._reach, low), np.searchsorted(self._low, high, "right")
        size = len(self._rows) + 1
        depth = np.cumsum(np.bincount(starts, minlength=size) - np.bincount(np.maximum(starts, stops), minlength=size))
        marked = np.zeros(self.target.n_variants, bool)
        marked[self._rows] = depth[:-1] > 0
        return marked

    @cached_property
    def _id_hashes(self) -> tuple[np.ndarray, np.ndarray]:
        """The distinct hashes of the target's IDs, ascending, and each row's place among them."""
        hashes, places = np.unique(self.target.variants["id"].hash().to_numpy(), return_inverse=True)
        return hashes, places

    def _named(self, ids: pl.Series) -> np.ndarray:
        hashes, places = self._id_hashes
        sought = np.sort(ids.filter(ids != NO_ID).hash().to_numpy())
        nearest = np.searchsorted(hashes, sought).clip(max=len(hashes) - 1)
        found = np.zeros(len(hashes), bool)
        found[nearest[hashes[nearest] == sought]] = True
        return found[places]


def _mostly_rsids(variants: pl.DataFrame) -> bool:
    return 2 * variants.select(is_rsid(pl.col("id")).sum()).item() > len(variants)
