"""What a variant is, however a file spells it: the bases that change, and where.

Alleles lose what they share at either end, so `AT>GT` at 100 is `A>G` at 100, and `CT>C` at 100 is the loss of `T`
at 101. One allele of an indel is then empty. With the genome's sequence, an indel also moves to the left end of its
repeat.
"""

import re
from enum import IntEnum
from typing import Protocol

import numpy as np
import polars as pl

from genorisk.genotypes.alleles import UNKNOWN_ALLELE, physical_chromosome

ANY_SEQUENCE = "?"  # The longer allele of an indel that a chip codes as I and D.
LONGEST_REPEAT = 200  # How far apart two spellings of one indel are looked for, in bases.
_SEQUENCE = re.compile("[ACGTN]+")


class Kind(IntEnum):
    SNP = 0
    BASE = 1  # One base, with the other allele unknown.
    CODE = 2  # Alleles such as 1/2 or A/B.
    MNP = 3  # Several bases change.
    INDEL = 4
    COMPLEX = 5  # Bases are replaced by another number of bases.
    STAR = 6  # The allele `*`: a deletion that starts earlier takes the site away.
    SYMBOL = 7  # Anything else, which is the same only if it is spelt the same.


class Genome(Protocol):
    """A reference sequence. Positions start at 1."""

    @property
    def name(self) -> str: ...

    def sequence(self, chromosome: str, start: int, length: int) -> str:
        """In capitals, and short or empty where the genome has no such bases."""

    def bases(self, chromosome: str, positions: np.ndarray) -> pl.Series:
        """One base for each position, or null."""


def of_kind(*kinds: Kind, column: str = "kind") -> pl.Expr:
    return pl.col(column).is_in([int(kind) for kind in kinds])


def normal_form(variants: pl.DataFrame, genome: Genome | None = None) -> pl.DataFrame:
    """Each `row` of a table of variants with its `kind`, its trimmed alleles, and the `start` of their bases.

    `allele_is_ref` is null unless the table or the genome says. `pos` stays as written, and `end` is the last base
    that the row speaks of, if the table has it.
    """
    table = variants.select(
        physical_chromosome(pl.col("chrom")),
        "pos",
        "id",
        "allele",
        "other",
        allele_is_ref="allele_is_ref" if "allele_is_ref" in variants else pl.lit(None, pl.Boolean),
        end="end" if "end" in variants else "pos",
    ).with_row_index("row")
    spellings = pl.DataFrame(
        [(*pair, *_trimmed(*pair)) for pair in table.select("allele", "other").unique().iter_rows()],
        {"allele": pl.String, "other": pl.String, "kind": pl.Int8, "offset": pl.Int64, "a": pl.String, "b": pl.String},
        orient="row",
    )
    table = table.join(spellings, on=["allele", "other"], how="left", maintain_order="left")
    table = table.with_columns(
        allele="a", other="b", start=pl.when(pl.col("pos") > 0).then(pl.col("pos") + pl.col("offset")).otherwise(0)
    ).drop("a", "b", "offset")
    return _on_genome(table, genome) if genome else table


def _trimmed(allele: str, other: str) -> tuple[int, int, str, str]:
    """The kind of a pair of alleles, how many bases they share at their start, and what is left of each."""
    known = {allele, other} - {UNKNOWN_ALLELE}
    if not known or allele == other:
        return Kind.SYMBOL.value, 0, UNKNOWN_ALLELE, UNKNOWN_ALLELE
    if known <= {"I", "D"}:
        counts_longer = allele == "I" or other == "D"
        return (Kind.INDEL.value, 1, ANY_SEQUENCE, "") if counts_longer else (Kind.INDEL.value, 1, "", ANY_SEQUENCE)
    if "*" in known:
        return Kind.STAR.value, 0, allele, other
    single = all(len(name) == 1 and name.isalnum() for name in known)
    if not all(_SEQUENCE.fullmatch(name) for name in known):
        return (Kind.CODE if single else Kind.SYMBOL).value, 0, allele, other
    if len(known) == 1:
        return (Kind.BASE if single else Kind.SYMBOL).value, 0, allele, other
    offset = 0
    while allele and other and allele[-1] == other[-1]:  # The end first, which leaves an indel as far left as it can.
        allele, other = allele[:-1], other[:-1]
    while allele and other and allele[0] == other[0]:
        allele, other, offset = allele[1:], other[1:], offset + 1
    if len(allele) == len(other):
        kind = Kind.SNP if len(allele) == 1 else Kind.MNP
    else:
        kind = Kind.COMPLEX if allele and other else Kind.INDEL
    return kind.value, offset, allele, other


def _on_genome(table: pl.DataFrame, genome: Genome) -> pl.DataFrame:
    """Left-align the indels. Where just one allele fits the genome, it is REF."""
    spelt_out = (pl.col("allele") != ANY_SEQUENCE) & (pl.col("other") != ANY_SEQUENCE)
    longer = table.filter(of_kind(Kind.MNP, Kind.INDEL, Kind.COMPLEX), pl.col("start") > 0, spelt_out)
    changed = longer.select("start", "allele", "other", "allele_is_ref")
    rows = []
    for chromosome, (start, allele, other, is_ref) in zip(longer["chrom"], changed.iter_rows(), strict=True):
        there = genome.sequence(chromosome, start, max(len(allele), len(other)))
        if is_ref is None and there and there.startswith(allele) != there.startswith(other):
            is_ref = there.startswith(allele)
        if not (allele and other):
            sequence = allele + other
            while genome.sequence(chromosome, start - 1, 1) == sequence[-1]:
                start, sequence = start - 1, sequence[-1] + sequence[:-1]
            allele, other = (sequence, "") if allele else ("", sequence)
        rows.append((start, allele, other, is_ref))
    aligned = pl.DataFrame(rows, changed.schema, orient="row").with_columns(longer["row"])
    return table.update(aligned, on="row", maintain_order="left")


def with_identity(form: pl.DataFrame) -> pl.DataFrame:
    """Add `variant`, a text that is the same for rows that surely hold one variant.

    An insertion and a deletion of the same bases differ only in which allele is REF. Where that is not known, no two
    rows are surely one indel.
    """
    alleles = pl.col("allele", "other")
    direction = pl.coalesce(
        ((pl.col("allele") < pl.col("other")) == pl.col("allele_is_ref")).cast(pl.String),
        pl.col("row").cast(pl.String),
    )
    parts = ["start", pl.min_horizontal(alleles), pl.max_horizontal(alleles)]
    parts.append(pl.when(of_kind(Kind.INDEL, Kind.COMPLEX)).then(direction))
    return form.with_columns(variant=pl.concat_str(parts, separator="/", ignore_nulls=True))


def snps_inside(form: pl.DataFrame) -> pl.DataFrame:
    """A row for each base that an MNP changes, as a SNP."""
    offset = pl.col("offset")
    bases = form.filter(of_kind(Kind.MNP)).with_columns(offset=pl.int_ranges(pl.col("allele").str.len_bytes()))
    return (
        bases.explode("offset")
        .with_columns(
            pl.col("allele", "other").str.slice(offset, 1),
            start=pl.when(pl.col("start") > 0).then(pl.col("start") + offset).otherwise(0),
            kind=pl.lit(Kind.SNP.value, pl.Int8),
        )
        .filter(pl.col("allele") != pl.col("other"))
        .drop("offset")
    )
