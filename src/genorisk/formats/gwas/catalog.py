"""The GWAS Catalog's table of associations, and its table of ancestries."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import polars as pl

from genorisk.errors import InputError, examples
from genorisk.formats.tables.archives import tables_in
from genorisk.formats.text import read_bytes
from genorisk.formats.variant_names import standardise
from genorisk.genotypes.alleles import UNKNOWN_ALLELE

_ASSOCIATION_COLUMNS = {
    "DISEASE/TRAIT": "trait",
    "SNPS": "snps",
    "MAPPED_TRAIT": "mapped_trait",
    "INITIAL SAMPLE SIZE": "sample",
    "INITIAL SAMPLE DESCRIPTION": "sample",
    "STUDY ACCESSION": "study",
    "SNP_ID_CURRENT": "current",
    "CHR_ID": "chrom",
    "CHR_POS": "pos",
    "MAPPED_GENE": "gene",
    "CONTEXT": "region",
}
_ANCESTRY_COLUMNS = {"STUDY ACCESSION": "study", "BROAD ANCESTRAL CATEGORY": "category", "STAGE": "stage"}
# Sample descriptions name peoples, and only the ancestry table has broad categories.
_EAST_ASIAN = "Chinese|Japanese|Korean|Taiwanese|Mongolian"
_SOUTH_ASIAN = "(?:Asian )?Indian(?: Asian)?|Pakistani|Bangladeshi|Sri Lankan|Punjabi|Sikh"
_PEOPLES = {
    "east asian": _EAST_ASIAN,
    "south asian": _SOUTH_ASIAN,
    "asian": f"{_EAST_ASIAN}|{_SOUTH_ASIAN}|Filipino|Malay|Malaysian|Thai|Vietnamese|Indonesian",
    "european": "British|Finnish|Finland|Icelandic|Sardinian|Ashkenazi|Amish|Orcadian|Caucasian",
    "african": "Afro-Caribbean|Nigerian|Ghanaian|Gambian|Yoruba|Ugandan",
    "hispanic": "Latino|Latin American|Mexican",
}
_OTHER_MEANINGS = r"(?i)\(.*?\)|American Indian|North African"


@dataclass(frozen=True)
class Catalog:
    """One row for each reported association, all as text."""

    path: Path
    rows: pl.DataFrame

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls(path, _read_columns(path, _ASSOCIATION_COLUMNS, "the GWAS Catalog's associations"))

    def for_trait(self, text: str) -> Self:
        """Rows whose reported or mapped trait is `text` or, if there are none, contains it."""
        wanted = text.lower().replace("’", "'").strip()
        traits = [pl.col(name).str.to_lowercase().str.replace_all("’", "'") for name in ("trait", "mapped_trait")]
        rows = self.rows.filter(pl.any_horizontal(trait == wanted for trait in traits))
        if not len(rows):
            rows = self.rows.filter(pl.any_horizontal(trait.str.contains(wanted, literal=True) for trait in traits))
        if not len(rows):
            common = self.rows["trait"].value_counts(sort=True)["trait"]
            raise InputError(f"No trait in {self.path} contains {text!r}. Its commonest are {examples(common, 5)}.")
        return type(self)(self.path, rows)

    def for_ancestry(self, text: str, ancestries: Path | None) -> Self:
        """Rows of studies whose discovery sample includes that ancestry."""
        names = "|".join(filter(None, [re.escape(text).replace("\\ ", " "), _PEOPLES.get(text.lower())]))

        def names_it(column: str) -> pl.Expr:
            whole = pl.col(column).str.to_lowercase().str.contains(text.lower(), literal=True) & (
                "(" in text or "north" in text.lower()
            )
            return whole | pl.col(column).str.replace_all(_OTHER_MEANINGS, "").str.contains(rf"(?i)\b(?:{names})\b")

        included = names_it("sample")
        if ancestries is not None:
            if (self.rows["study"] == "").all():
                raise InputError(f"{self.path} has no study accessions to join on. Leave out --catalog-ancestries.")
            table = _read_columns(ancestries, _ANCESTRY_COLUMNS, "the GWAS Catalog's ancestries")
            studies = table.filter(names_it("category"), pl.col("stage") != "replication")["study"]
            included = pl.col("study").is_in(studies.implode())
        rows = self.rows.filter(included)
        if not len(rows):
            raise InputError(
                f"No study of this trait has {text!r} ancestry. They have "
                f"{examples(self.rows['sample'].unique().sort())}."
            )
        return type(self)(self.path, rows)

    def variants(self) -> pl.DataFrame:
        """Each SNP under its reported and its current name, with `snp` the former. Alleles are not known."""
        parts = {
            name: pl.col(name).str.replace_all(r"\s*(?:[;,]| x )\s*", ";").str.split(";")
            for name in ("snps", "chrom", "pos")
        }
        rows = (
            self.rows.with_columns(**parts)
            .with_columns(n=pl.col("snps").list.len())
            .with_columns(place=pl.int_ranges("n"))
        )
        rows = rows.explode("snps", "place").with_columns(
            snp=pl.col("snps").str.strip_chars().str.replace(r"-[ACGT?]+$", "")
        )
        written = pl.col("snp").str.extract_groups(r"(?i)^(?:chr)?(\d+|X|Y)[:_](\d+)")

        def located(name: str, group: int) -> pl.Expr:
            listed = pl.when(pl.col(name).list.len() == pl.col("n")).then(
                pl.col(name).list.get("place", null_on_oob=True)
            )
            return pl.coalesce(listed.replace("", None), written.struct[group]).alias(name)

        current = pl.when(pl.col("n") == 1).then("rs" + pl.col("current").str.extract(r"^(\d+)"))
        rows = rows.select(
            "snp", located("chrom", 0), located("pos", 1), "gene", "region", id=pl.concat_list("snp", current)
        )
        rows = rows.explode("id").filter(pl.col("id").is_not_null(), ~pl.col("snp").is_in(["", "NR"]))
        unknown = pl.lit(UNKNOWN_ALLELE)
        rows = rows.with_columns(
            pl.col("chrom").fill_null("0"),
            pl.col("pos").str.strip_suffix(".0").cast(pl.Int64, strict=False).fill_null(0),
            allele=unknown,
            other=unknown,
        )
        return standardise(rows.unique(["snp", "id"], keep="first", maintain_order=True))


def _read_columns(path: Path, columns: dict[str, str], what: str) -> pl.DataFrame:
    """Of every table of that kind: the Catalog also comes as a ZIP that is split by year."""
    parts, refusals = [], []
    for table in tables_in(path):
        data = read_bytes(table)
        header = data[: data.find(b"\n")].decode("utf-8-sig", "replace").strip().split("\t")
        if absent := [name for name in list(columns)[:2] if name not in header]:
            refusals.append(f"{table} has no column {absent[0]!r}, so it is not {what}.")
        elif data.find(b"\n") in (-1, len(data) - 1):
            refusals.append(f"{table} has no rows below its header.")
        else:
            parts.append(_parsed(data, {name: columns[name] for name in header if name in columns}))
    if not parts:
        raise InputError(f"{refusals[0]} Give the TSV as it was downloaded.")
    rows = pl.concat(parts, how="diagonal")
    return rows.with_columns(**{name: pl.lit("") for name in columns.values() if name not in rows}).fill_null("")


def _parsed(data: bytes, present: dict[str, str]) -> pl.DataFrame:
    """The files are never quoted, though their text holds quotation marks."""
    table = pl.read_csv(
        data,
        columns=list(present),
        separator="\t",
        quote_char=None,
        infer_schema=False,
        encoding="utf8-lossy",
        truncate_ragged_lines=True,
    )
    return table.rename(present)
