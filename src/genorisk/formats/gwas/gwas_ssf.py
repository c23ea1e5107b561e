"""Writing summary statistics in the GWAS Catalog's standard, GWAS-SSF."""

from pathlib import Path

import polars as pl

_CHROMOSOME_NUMBERS = {"X": "23", "XY": "23", "Y": "24", "MT": "25"}


def standard_columns() -> list[pl.Expr]:
    """The eight that the standard requires, in its order."""
    return [
        pl.col("chrom").replace(_CHROMOSOME_NUMBERS).alias("chromosome"),
        pl.col("pos").alias("base_pair_location"),
        pl.col("allele").alias("effect_allele"),
        pl.col("other").alias("other_allele"),
        pl.col("beta"),
        pl.col("error").alias("standard_error"),
        pl.col("frequency").alias("effect_allele_frequency"),
        (10 ** -pl.col("log_p")).alias("p_value"),
    ]


def to_gwas_ssf(association: pl.DataFrame, ratio: str | None) -> pl.DataFrame:
    """`ratio` names a column of exp(beta), if there is to be one."""
    chromosome = pl.col("chrom").replace(_CHROMOSOME_NUMBERS)
    return association.select(
        *standard_columns(),
        variant_id=pl.concat_str(chromosome, "pos", "other", "allele", separator="_"),
        rsid=pl.when(pl.col("id").str.contains(r"^rs\d+$")).then("id"),
        n="n",
        **({ratio: pl.col("beta").exp()} if ratio else {}),
        neg_log_10_p_value="log_p",
        id="id",
        test="test",
        p_value_method=pl.when("saddlepoint").then(pl.lit("saddlepoint")).otherwise(pl.lit("wald")),
    )


def write_gwas_ssf(table: pl.DataFrame, path: Path) -> None:
    # The estimates are float32 sums, so further digits would be noise. A p-value needs float64's range.
    short = table.with_columns(pl.col(pl.Float64).exclude("p_value").cast(pl.Float32))
    with path.open("wb") as file:
        short.write_csv(file, separator="\t", null_value="#NA", quote_style="never")
