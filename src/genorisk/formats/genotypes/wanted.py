"""Which records of a file a list of variants needs: its own, and those around them that bear on their counts."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from genorisk.formats.variant_names import physical_name
from genorisk.genotypes.alleles import NO_ID, physical_chromosome
from genorisk.genotypes.normal_form import LONGEST_REPEAT

_SAME_QUERY = 2000  # Reading on through this many bases costs less than another look-up.

Query = tuple[str, int, int, int]  # A chromosome, a first and a last base, and the last base of the query before.


@dataclass(frozen=True)
class Stretches:
    """Parts of one chromosome, in order and apart."""

    firsts: np.ndarray
    lasts: np.ndarray

    @classmethod
    def covering(cls, firsts: np.ndarray, lasts: np.ndarray, gap: int = 0) -> Self:
        """From any, joining those that are at most `gap` apart."""
        order = np.argsort(firsts, kind="stable")
        firsts, lasts = firsts[order], np.maximum.accumulate(lasts[order])
        apart = firsts[1:] - lasts[:-1] > gap
        return cls(np.r_[firsts[:1], firsts[1:][apart]], np.r_[lasts[:-1][apart], lasts[-1:]])

    def meet(self, firsts: np.ndarray, lasts: np.ndarray) -> np.ndarray:
        following = np.searchsorted(self.lasts, firsts)
        return (following < len(self.firsts)) & (self.firsts.take(following, mode="clip") <= lasts)

    def meets(self, first: int, last: int) -> bool:
        firsts, lasts = self._lists
        place = bisect_left(lasts, first)
        return place < len(firsts) and firsts[place] <= last

    @cached_property
    def _lists(self) -> tuple[list[int], list[int]]:
        return self.firsts.tolist(), self.lasts.tolist()


@dataclass(frozen=True)
class Sieve:
    """Lets a record through by its ID, or if it touches the `bases` of a wanted variant.

    An indel may be written anywhere in its repeat, so one that touches the `surroundings` of a wanted indel passes too.
    """

    bases: dict[str, Stretches]
    surroundings: dict[str, Stretches]
    ids: pl.Series

    def passes(self, chromosome: str, first: int, last: int, is_indel: bool, name: str) -> bool:
        stretches = (self.surroundings if is_indel else self.bases).get(physical_name(chromosome))
        return (stretches is not None and stretches.meets(first, last)) or name in self._id_set

    def passing(self, records: pl.DataFrame) -> np.ndarray:
        """`passes`, for a table with `chrom`, `pos`, `end`, `is_indel` and `id`."""
        passed = self.named(records["id"])
        for (chromosome,), part in records.with_row_index().group_by("chrom"):
            rows, firsts, lasts, is_indel = (part[name].to_numpy() for name in ("index", "pos", "end", "is_indel"))
            passed[rows] |= self.touching(chromosome, firsts, lasts, is_indel)
        return passed

    def touching(self, chromosome: str, firsts: np.ndarray, lasts: np.ndarray, is_indel: np.ndarray) -> np.ndarray:
        if (name := physical_name(chromosome)) not in self.bases:
            return np.zeros(len(firsts), bool)
        touching = self.bases[name].meet(firsts, lasts)
        touching[is_indel] = self.surroundings[name].meet(firsts[is_indel], lasts[is_indel])
        return touching

    def by_position(self) -> Self:
        return replace(self, ids=self.ids.clear())

    def queries(self, chromosomes: Sequence[str]) -> list[Query]:
        """What to look up in an index, on chromosomes as a file spells them."""
        queries = []
        for name in chromosomes:
            if wanted := self.surroundings.get(physical_name(name)):
                joined = Stretches.covering(wanted.firsts.clip(1), wanted.lasts, _SAME_QUERY)
                firsts, lasts = joined.firsts.tolist(), joined.lasts.tolist()
                queries += [(name, *ends) for ends in zip(firsts, lasts, [0, *lasts], strict=False)]
        return queries

    def named(self, names: pl.Series) -> np.ndarray:
        named, rows = np.zeros(len(names), bool), (names != NO_ID).arg_true()
        if len(self.ids) and len(rows):
            places = self.ids.search_sorted(names.gather(rows)).clip(0, len(self.ids) - 1)
            named[rows] = self.ids.gather(places) == names.gather(rows)
        return named

    @cached_property
    def _id_set(self) -> frozenset[str]:
        return frozenset(self.ids.to_list())


@dataclass(frozen=True)
class Wanted:
    """Lists of variants, each with `VARIANT_KEY`, that are all a caller needs from a file."""

    lists: Sequence[pl.DataFrame]

    @cached_property
    def places(self) -> pl.DataFrame:
        """Each distinct `chrom` and `pos`, with the `last` base of its longest allele."""
        longest = pl.max_horizontal(pl.col("allele", "other").str.len_bytes())
        is_indel = (longest > 1) | pl.col("allele").is_in(["I", "D"])
        every = pl.concat(
            part.select(physical_chromosome(pl.col("chrom")), "pos", last=pl.col("pos") + longest - 1, indel=is_indel)
            for part in self.lists
        )
        return every.filter(pl.col("pos") > 0).group_by("chrom", "pos").agg(pl.max("last"), pl.any("indel"))

    @cached_property
    def sieve(self) -> Sieve:
        bases, surroundings = {}, {}
        for (name,), part in self.places.group_by("chrom"):
            firsts, lasts, reach = (
                part["pos"].to_numpy(),
                part["last"].to_numpy(),
                part["indel"].to_numpy() * LONGEST_REPEAT,
            )
            bases[name] = Stretches.covering(firsts, lasts)
            surroundings[name] = Stretches.covering(firsts - reach, lasts + reach)
        ids = pl.concat(part["id"] for part in self.lists)
        return Sieve(bases, surroundings, ids.filter(ids != NO_ID).sort())
