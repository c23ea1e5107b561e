"""Rows of a table of variants that together make up one multiallelic site."""

import polars as pl

from genorisk.genotypes import Genotypes
from genorisk.genotypes.alleles import UNKNOWN_ALLELE, is_snp


def siblings(variants: pl.DataFrame, names_reference: bool = False) -> pl.DataFrame:
    """Each `row` and `sibling` at one position that have one allele `shared`, and each another of its `own`.

    `shared_first` says whether the shared one is the row's counted allele. A SNP and an indel are never siblings.
    Two deletions can share their ALT, so indels count only if the file `names_reference` as its other allele.
    """
    rows = variants.select("chrom", "pos", "allele", "other").with_row_index("row").cast({"row": pl.Int64})
    rows = rows.filter(pl.col("pos") > 0, pl.col("pos").is_duplicated()).with_columns(snp=is_snp())
    rows = rows.filter(pl.col("allele") != UNKNOWN_ALLELE, pl.col("other") != UNKNOWN_ALLELE)
    ways = pl.concat(
        part.select("row", "chrom", "pos", "snp", shared=shared, own=own, shared_first=pl.lit(shared == "allele"))
        for part, shared, own in (
            (rows.filter("snp"), "allele", "other"),
            (rows if names_reference else rows.filter("snp"), "other", "allele"),
        )
    )
    key = ["chrom", "pos", "snp", "shared"]
    others = ways.unique([*key, "own"], keep="first", maintain_order=True)
    others = others.rename({"row": "sibling", "own": "sibling_own", "shared_first": "sibling_shared_first"})
    return ways.join(others, on=key, maintain_order="left_right").filter(pl.col("own") != pl.col("sibling_own"))


def mark_pairwise(variants: pl.DataFrame, training: Genotypes) -> pl.DataFrame:
    """Add a model's `pairwise` column, if it counts the shared allele of a split site as its training file did."""
    nearby = training.variants.filter(pl.col("pos").is_in(variants["pos"].implode()))
    shared = siblings(nearby).filter("shared_first").select("chrom", "pos", allele="shared", other="own").unique()
    marked = variants.join(shared.with_columns(pairwise=1.0), on=shared.columns, how="left", maintain_order="left")
    return marked.with_columns(pl.col("pairwise").fill_null(0)) if marked["pairwise"].count() else variants
