"""Gene models in GFF3 or GTF: which gene a variant is in or next to, and where in it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import polars as pl

from genorisk.errors import InputError
from genorisk.formats.text import read_bytes
from genorisk.formats.variant_names import standardise

# The most specific first.
_REGIONS = {"cds": "coding", "five_prime_utr": "5′ UTR", "three_prime_utr": "3′ UTR", "utr": "UTR", "exon": "exon"}
_FARTHEST = 1_000_000


@dataclass(frozen=True)
class GeneModels:
    """`features` has `chrom`, `kind`, `start` and `end` (1-based, inclusive), `strand`, and a gene's `name`."""

    features: pl.DataFrame

    @classmethod
    def read(cls, path: Path) -> Self:
        names = ["chrom", "source", "kind", "start", "end", "score", "strand", "phase", "attributes"]
        try:
            table = pl.read_csv(
                read_bytes(path).split(b"\n##FASTA")[0], has_header=False, separator="\t", comment_prefix="#",
                quote_char=None, schema=dict.fromkeys(names, pl.String), encoding="utf8-lossy",
            ).with_columns(pl.col("start", "end").cast(pl.Int64), pl.col("kind").str.to_lowercase())  # fmt: skip
        except pl.exceptions.PolarsError:
            raise InputError(f"{path} is not a GFF3 or GTF file, which has nine tab-separated columns.") from None
        # Some GTF files have transcripts but no genes.
        is_gene = (
            pl.col("kind").str.ends_with("gene")
            if table["kind"].str.ends_with("gene").any()
            else pl.col("kind") == "transcript"
        )
        keys = ("gene_name", "Name", "gene", "gene_id", "ID")
        name = pl.coalesce(pl.col("attributes").str.extract(rf'(?:^|;)\s*{key}[= ]"?([^";]+)') for key in keys)
        genes = table.filter(is_gene).with_columns(kind=pl.lit("gene"), name=name)
        if not len(genes):
            raise InputError(f"{path} holds no genes or transcripts.")
        features = pl.concat([genes, table.filter(pl.col("kind").is_in(list(_REGIONS)))], how="diagonal")
        # RefSeq names chromosome 1 NC_000001.11.
        chromosome = pl.col("chrom").str.replace(r"^NC_0000(\d\d)\..*", "$1")
        features = features.select(
            chromosome, "kind", "start", "end", "strand", "name", allele=pl.lit(""), other=pl.lit("")
        )
        return cls(standardise(features).drop("allele", "other"))

    def describe(self, variants: pl.DataFrame) -> pl.DataFrame:
        """`gene` and `region` for each of the variants."""
        by_chromosome = self.features.partition_by("chrom", as_dict=True)
        places = [_place(by_chromosome.get((chrom,)), pos) for chrom, pos in variants.select("chrom", "pos").rows()]
        return pl.DataFrame(places, schema={"gene": pl.String, "region": pl.String}, orient="row")


def _place(features: pl.DataFrame | None, position: int) -> tuple[str | None, str | None]:
    if features is None or not position:
        return None, None
    distance = pl.max_horizontal(pl.col("start") - position, position - pl.col("end"), 0)
    near = features.with_columns(distance=distance).filter(pl.col("distance") <= _FARTHEST)
    genes = near.filter(kind="gene").filter(pl.col("distance") == pl.col("distance").min())
    if not len(genes):
        return None, "intergenic"
    gene, names = genes.row(0, named=True), ", ".join(genes["name"].drop_nulls().unique().sort())
    if gene["distance"]:
        return names, "upstream" if (position < gene["start"]) == (gene["strand"] != "-") else "downstream"
    kinds = set(near.filter(distance=0)["kind"])
    return names, next(
        (region for kind, region in _REGIONS.items() if kind in kinds), "intron" if "exon" in near["kind"] else "gene"
    )
