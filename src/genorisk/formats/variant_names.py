"""One spelling for chromosomes and alleles, whatever file they came from."""

from collections.abc import Callable
from functools import cache

import polars as pl

from genorisk.genotypes.alleles import UNKNOWN_ALLELE

VARIANT_SCHEMA: dict[str, pl.DataType] = {
    "chrom": pl.String(),
    "pos": pl.Int64(),
    "id": pl.String(),
    "allele": pl.String(),
    "other": pl.String(),
}
_CHROMOSOMES = {
    "23": "X",
    "24": "Y",
    "25": "XY",
    "PAR1": "XY",
    "PAR2": "XY",
    "26": "MT",
    "M": "MT",
    "": "0",
    ".": "0",
    "--": "0",
    "NA": "0",
}
_UNKNOWN_ALLELES = {"0", ".", "-9", "N", "NA", ""}


def standard_name(name: str) -> str:
    name = name.upper().removeprefix("CHR").lstrip("0").removesuffix(".0")
    return _CHROMOSOMES.get(name, name)


@cache
def physical_name(name: str) -> str:
    """The standard name of a chromosome, with the pseudoautosomal regions as part of X."""
    return standard_name(name).replace("XY", "X")


def _allele(name: str) -> str:
    return UNKNOWN_ALLELE if name.upper() in _UNKNOWN_ALLELES else name.upper()


def _respelled(column: pl.Series, spell: Callable[[str], str]) -> pl.Series:
    """Few values are distinct, and usually none needs changing."""
    changes = {name: spell(name) for name in column.unique() if spell(name) != name}
    return column.replace(changes) if changes else column


def standardise(variants: pl.DataFrame) -> pl.DataFrame:
    return variants.with_columns(
        _respelled(variants["chrom"], standard_name),
        _respelled(variants["allele"], _allele),
        _respelled(variants["other"], _allele),
    )
