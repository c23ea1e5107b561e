"""Summary statistics in the GWAS Catalog's standard, GWAS-SSF."""

from dataclasses import replace
from pathlib import Path

import polars as pl

from genorisk.errors import InputError
from genorisk.formats.tables.reader import read_long_table
from genorisk.formats.tables.roles import VARIANT_NAMES, Roles
from genorisk.formats.variant_names import standardise
from genorisk.genotypes.alleles import NO_ID, UNKNOWN_ALLELE

_CHROMOSOME_NUMBERS = {"X": "23", "XY": "23", "Y": "24", "MT": "25"}
_NAMES = {
    **VARIANT_NAMES,
    "spare_id": ("id", "variantid"),
    "p": ("pvalue", "p", "pval"),
    "log_p": ("neglog10pvalue", "log10p"),
    "hm_id": ("hmrsid",),
    "hm_chrom": ("hmchrom",),
    "hm_pos": ("hmpos",),
    "hm_allele": ("hmeffectallele",),
    "hm_other": ("hmotherallele",),
}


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
    table = read_long_table(path, [name for names in _NAMES.values() for name in names], only_requested=True)
    cells = Roles.named(table, _NAMES)
    if not {"p", "log_p"} & set(cells.found):
        return None
    cells.refuse_ragged()
    log_p = cells.numbers("log_p").fill_null(_minus_log(cells))
    ranked = log_p.to_frame("log_p").with_row_index().drop_nulls().sort("log_p", descending=True, maintain_order=True)
    rows = ranked["index"][:most]
    if not len(rows):
        raise InputError(f"{path} has no p-values. Give summary statistics, or a list of variant IDs alone.")
    cells = replace(cells, table=replace(table, cells=table.cells[rows], lines=table.lines[rows]))

    def harmonised(role: str, default: str | pl.Series) -> pl.Series:
        return cells.text(f"hm_{role}").fill_null(cells.text(role)).fill_null(default)

    chrom = harmonised("chrom", "0")
    in_standard = table.find_kind(["basepairlocation"])
    leading = {
        "chrom": chrom.replace({"25": "MT"}) if in_standard else chrom,
        "pos": cells.numbers("hm_pos").fill_null(cells.numbers("pos")).fill_null(0).cast(pl.Int64, strict=False),
        "id": harmonised("id", cells.text("spare_id")).fill_null(NO_ID),
        "allele": harmonised("allele", UNKNOWN_ALLELE),
        "other": harmonised("other", UNKNOWN_ALLELE),
    }
    return standardise(pl.DataFrame(leading))


def _minus_log(cells: Roles) -> pl.Series:
    """A p-value such as 1E-1000 is no float, so its parts are read apart."""
    text = cells.text("p")
    parts = text.str.to_lowercase().str.replace(",", ".").str.strip_prefix("<").str.split_exact("e", 1).struct.unnest()
    digits, power = (part.cast(pl.Float64, strict=False) for part in parts.fill_null("0"))
    log_p = (-digits.log10() - power).fill_nan(None)
    cells.refuse(text.is_not_null() & ~(log_p >= 0).fill_null(False), "the p-value is not a number from 0 to 1.")
    return log_p.set(text.is_null(), None)
