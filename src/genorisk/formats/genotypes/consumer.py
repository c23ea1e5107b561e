"""One person's download from 23andMe, AncestryDNA, MyHeritage, FamilyTreeDNA or Living DNA."""

import re
from pathlib import Path

import numpy as np
import polars as pl

from genorisk.errors import InputError
from genorisk.formats.genotypes.plink import people_table
from genorisk.formats.text import read_text
from genorisk.formats.variant_names import standardise
from genorisk.genotypes import Genotypes
from genorisk.genotypes.alleles import UNKNOWN_ALLELE
from genorisk.genotypes.stored import Stored
from genorisk.ledger import Ledger

# The vendors differ in delimiters and quotes, and in whether a call is one field or two.
_CALL = (
    r'^[" ]*(?<id>[^\s,;"]+)[\s,;"]+(?<chrom>[^\s,;"]+)[\s,;"]+(?<pos>\d{1,12}|--)[\s,;"]+'
    r'(?<first>[ACGTDI0-])[\s,;"]*(?<second>[ACGTDI0-]?)[\s,;"]*$'
)
_NOT_A_CALL = r'(?i)^[\s,;"]*(#|$|rsid\W)'


def open_download(path: Path, ledger: Ledger) -> Genotypes:
    """The person is named after the file."""
    text = read_text(path)
    lines = pl.DataFrame({"text": text.splitlines()}, {"text": pl.String}).with_row_index("line", 1)
    n_lines = len(lines)
    lines = lines.filter(~pl.col("text").str.contains(_NOT_A_CALL))
    rows = lines.with_columns(pl.col("text").str.extract_groups(f"(?i){_CALL}").alias("call")).unnest("call")
    if 2 * rows["id"].count() <= len(rows):
        raise InputError(
            f"{path} is not a genotype file that genorisk knows. It reads .bed, .pgen, .ped, .vcf, .vcf.gz, .bcf and "
            ".bgen files, and downloads from 23andMe, AncestryDNA, MyHeritage and FamilyTreeDNA. "
            "Further published scores go in --scores."
        )
    rows = rows.with_columns(pl.col("first", "second").str.to_uppercase())
    autosomal = pl.col("chrom").str.contains(r"^(?i:chr)?(1?[1-9]|10|2[0-2])$")
    odd = pl.col("id").is_null() | (autosomal & (pl.col("second") == "") & (pl.col("first") != "-"))
    bad = rows.filter(odd)
    if len(bad) and bad["line"][-1] == n_lines and not text.endswith(("\n", "\r")):
        raise InputError(
            f"{path}, line {n_lines}: {bad['text'][-1][:60]!r} is not an ID, a chromosome, a position and a "
            "genotype. The file may be cut off: download it again."
        )
    if len(bad):
        ledger.note(
            f"{len(bad):,} rows of {path.name} hold no call that can be read, and were left out. The first is line "
            f"{bad['line'][0]}: {bad['text'][0][:60]!r}."
        )
        rows = rows.filter(~odd)
    called = rows.select(~pl.col("first").is_in(["0", "-"]) & ~pl.col("second").is_in(["0", "-"])).to_series()
    if not called.any():
        raise InputError(f"{path} holds no genotypes: every call is missing.")
    if not called.all():
        ledger.note(f"{(~called).sum():,} of the {len(rows):,} variants in {path.name} have no call.")
    mixed = called & (rows["second"] != "") & (rows["second"] != rows["first"])
    variants = rows.select(
        "chrom",
        pl.col("pos").cast(pl.Int64, strict=False).fill_null(0),
        "id",
        allele=pl.when(called).then("first").otherwise(pl.lit(UNKNOWN_ALLELE)),
        other=pl.when(mixed).then("second").otherwise(pl.lit(UNKNOWN_ALLELE)),
    )
    name = re.sub(r"(\.(txt|csv|tsv|gz|zip))+$", "", path.name, flags=re.IGNORECASE)
    sources = Stored.pieces(np.where(called, 2.0 - mixed.to_numpy(), np.nan)[:, None])
    return Genotypes(standardise(variants), people_table(pl.DataFrame({"iid": [name]})), sources)
