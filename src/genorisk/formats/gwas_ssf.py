"""Summary statistics in the GWAS Catalog's standard, GWAS-SSF."""

from pathlib import Path

import polars as pl

from genorisk.errors import InputError
from genorisk.formats.text import read_bytes
from genorisk.formats.variant_names import standardise

_CHROMOSOME_NUMBERS = {"X": "23", "XY": "23", "Y": "24", "MT": "25"}


def to_gwas_ssf(association: pl.DataFrame) -> pl.DataFrame:
    """The standard's eight columns in its order, then others."""
    chromosome = pl.col("chrom").replace(_CHROMOSOME_NUMBERS)
    return association.select(
        chromosome=chromosome,
        base_pair_location="pos",
        effect_allele="allele",
        other_allele="other",
        beta="beta",
        standard_error="error",
        effect_allele_frequency="frequency",
        p_value=10 ** -pl.col("log_p"),
        variant_id=pl.concat_str(chromosome, "pos", "other", "allele", separator="_"),
        rsid=pl.when(pl.col("id").str.contains(r"^rs\d+$")).then("id"),
        n="n",
        odds_ratio=pl.col("beta").exp(),
        neg_log_10_p_value="log_p",
        id="id",
        test=pl.when("firth").then(pl.lit("firth")).otherwise(pl.lit("logistic")),
    )


def write_gwas_ssf(table: pl.DataFrame, path: Path) -> None:
    # The estimates are float32 sums, so further digits would be noise. A p-value needs float64's range.
    short = table.with_columns(pl.col(pl.Float64).exclude("p_value").cast(pl.Float32))
    with path.open("wb") as file:
        short.write_csv(file, separator="\t", null_value="#NA", quote_style="never")


def read_leading(path: Path, most: int) -> pl.DataFrame | None:
    """The variants with the smallest p-values, strongest first; None if the file is not summary statistics."""
    data = read_bytes(path)
    header = data[: data.find(b"\n")].decode("utf-8-sig", "replace").strip().split("\t")
    if not {"p_value", "neg_log_10_p_value"} & set(header):
        return None

    def first_of(*names: str, default: str) -> pl.Expr:
        return pl.coalesce([*(pl.col(name) for name in names if name in header), pl.lit(default)])

    # A p-value such as 1E-1000 is no float, so its parts are read apart.
    parts = first_of("p_value", default="").str.to_lowercase().str.split_exact("e", 1).struct
    from_p = -parts[0].cast(pl.Float64, strict=False).log10() - parts[1].cast(pl.Float64, strict=False).fill_null(0)
    table = pl.scan_csv(
        data, separator="\t", infer_schema=False, quote_char=None, null_values=["NA", "#NA"], encoding="utf8-lossy"
    ).select(
        chrom=first_of("hm_chrom", "chromosome", default="0").replace({"25": "MT"}),
        pos=first_of("hm_pos", "base_pair_location", default="0")
        .cast(pl.Float64, strict=False)
        .fill_null(0)
        .cast(pl.Int64),
        id=first_of("hm_rsid", "rsid", "rs_id", "id", "variant_id", default="."),
        allele=first_of("hm_effect_allele", "effect_allele", default="0"),
        other=first_of("hm_other_allele", "other_allele", default="0"),
        log_p=pl.coalesce(first_of("neg_log_10_p_value", default="").cast(pl.Float64, strict=False), from_p).fill_nan(
            None
        ),
    )
    try:
        return standardise(
            table.drop_nulls("log_p").sort("log_p", descending=True, maintain_order=True).head(most).collect()
        )
    except pl.exceptions.PolarsError:
        raise InputError(f"{path} has rows that do not fit its header. Download it again.") from None
