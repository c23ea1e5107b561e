"""The options of `export`."""

from dataclasses import dataclass

from genorisk.options.base import Running, option
from genorisk.options.values import one_of


@dataclass(frozen=True, kw_only=True)
class ExportOptions(Running):
    """Export"""

    format: str = option(
        "pgs", one_of("pgs", "plink", "tsv"), "pgs|plink|tsv", "PGS Catalog 2.0, PLINK --score, or TSV."
    )
    build: str | None = option(
        None, one_of("NCBI36", "GRCh37", "GRCh38"), "NAME", "The training genotypes' genome build, for --format pgs."
    )
    name: str = option("genorisk", str, "TEXT", "The score's name, for --format pgs.")
