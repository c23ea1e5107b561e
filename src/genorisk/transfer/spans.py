"""Stretches of a chromosome, from `low` to `high`, and which of them overlap."""

import numpy as np
import polars as pl

from genorisk.genotypes.alleles import UNKNOWN_ALLELE

_POSITION_BITS = 42


def is_block() -> pl.Expr:
    """A row that names only REF: a gVCF's block, or a site without an ALT."""
    return (pl.col("allele") == UNKNOWN_ALLELE) & ~pl.col("allele_is_ref").fill_null(True)


def covered_by_blocks(wanted: pl.DataFrame, target: pl.DataFrame) -> int:
    """How many of the wanted positions lie in a block, past its first base."""
    if "end" not in target or not len(blocks := target.filter(pl.col("end") > pl.col("pos"), is_block())):
        return 0
    inside = blocks.select("chrom", low=pl.col("pos") + 1, high="end")
    return len(np.unique(overlaps(wanted.select("chrom", low="pos", high="pos"), inside)[0]))


def overlaps(first: pl.DataFrame, second: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The row numbers of each pair that shares a base."""
    (first_low, first_high), (second_low, second_high) = _on_one_line(first, second)
    # Either the second starts within the first, or the first starts later within the second.
    first_outer, second_inner = _starts_within(first_low, first_high, second_low)
    second_outer, first_inner = _starts_within(second_low + 1, second_high, first_low)
    return np.r_[first_outer, first_inner], np.r_[second_inner, second_outer]


def crowded(table: pl.DataFrame) -> np.ndarray:
    """Which rows overlap another."""
    [(low, high)] = _on_one_line(table)
    order = np.argsort(low, kind="stable")
    low, high = low[order], high[order]
    touching = np.zeros(len(table), bool)
    touching[order[1:]] = low[1:] <= np.maximum.accumulate(high)[:-1]
    touching[order[:-1]] |= low[1:] <= high[:-1]
    return touching


def _on_one_line(*tables: pl.DataFrame) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each table's ends, with the chromosomes laid one after another."""
    names = pl.Enum(
        pl.concat(table["chrom"].unique(maintain_order=True) for table in tables).unique(maintain_order=True)
    )
    offsets = [table["chrom"].cast(names).to_physical().to_numpy().astype(int) << _POSITION_BITS for table in tables]
    return [
        (offset + table["low"].to_numpy(), offset + table["high"].to_numpy())
        for table, offset in zip(tables, offsets, strict=True)
    ]


def _starts_within(low: np.ndarray, high: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    order = np.argsort(starts, kind="stable")
    first = np.searchsorted(starts[order], low)
    counts = np.maximum(np.searchsorted(starts[order], high, "right") - first, 0)
    places = np.repeat(first - (np.cumsum(counts) - counts), counts) + np.arange(counts.sum())
    return np.repeat(np.arange(len(low)), counts), order[places]
