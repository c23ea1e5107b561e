"""Chain files, which carry positions from one genome build to another."""

from pathlib import Path
from typing import Any

import polars as pl

from genorisk.errors import InputError
from genorisk.formats.text import read_bytes
from genorisk.formats.variant_names import physical_name, standardise
from genorisk.genotypes.alleles import NO_ID, complement


class Chain:
    """A UCSC or Ensembl chain file, gzipped or not."""

    def __init__(self, path: Path) -> None:
        from liftover import ChainFile

        self.path = path
        # The library reads a cut-off file in part. Each chain ends with a line of one number.
        data = read_bytes(path)
        try:
            if b"chain" not in data[:10_000] or not data[-200:].rstrip().rpartition(b"\n")[2].isdigit():
                raise ValueError("it does not start and end as one")
            self._chain: Any = ChainFile(str(path), one_based=True)
        except (ValueError, RuntimeError, IndexError) as error:
            raise InputError(f"{path} is cut off, or is not a chain file ({error}). Download it again.") from None

    def lift(self, variants: pl.DataFrame) -> pl.DataFrame:
        """A variant that has no one place on the other build loses its position and ID, and so matches nothing."""
        names = {name: physical_name(name) for name in variants["chrom"].unique()}
        hits = [self._place(names[chrom], pos) for chrom, pos in variants.select("chrom", "pos").iter_rows()]
        new = pl.DataFrame(hits, {"chrom": pl.String, "pos": pl.Int64, "strand": pl.String}, orient="row")
        reversed_strand = pl.lit(new["strand"]) == "-"
        # On the other strand an indel has another anchor base, which only the genome's sequence could supply.
        longer = pl.max_horizontal(pl.col("allele", "other").str.len_bytes()) > 1
        placed = pl.col("pos") > 0
        lost = placed & ((pl.lit(new["pos"]) == 0) | (reversed_strand & longer))
        if "allele_is_ref" in variants:  # Builds differ in which base of a SNP is the reference.
            variants = variants.with_columns(pl.when(longer).then("allele_is_ref"))
        return standardise(
            variants.with_columns(
                *(
                    pl.when(reversed_strand).then(complement(pl.col(name))).otherwise(name).alias(name)
                    for name in ("allele", "other")
                ),
                chrom=pl.when(placed & ~lost).then(new["chrom"]).otherwise("chrom"),
                pos=pl.when(lost).then(0).otherwise(new["pos"]),
                id=pl.when(lost).then(pl.lit(NO_ID)).otherwise("id"),
            )
        )

    def _place(self, chromosome: str, position: int) -> tuple[str, int, str]:
        try:
            hits = self._chain[chromosome][position] if position else []
        except KeyError:
            hits = []
        hits = [hit for hit in hits if "_" not in hit[0]]  # Not patches and alternative haplotypes.
        return hits[0] if len(hits) == 1 else ("0", 0, "+")
