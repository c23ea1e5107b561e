"""The GWAS Catalog's table of associations, and its table of ancestries."""

import re
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import polars as pl

from genorisk.errors import InputError, examples
from genorisk.formats.text import LARGEST_TEXT, read_bytes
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
    """The first two columns are required. The files are never quoted, though their text holds quotation marks."""
    data = _unzipped(path) if zipfile.is_zipfile(path) else read_bytes(path)
    options = {
        "separator": "\t",
        "quote_char": None,
        "infer_schema": False,
        "encoding": "utf8-lossy",
        "truncate_ragged_lines": True,
    }
    header = data[: data.find(b"\n")].decode("utf-8-sig", "replace").strip().split("\t")
    if absent := [name for name in list(columns)[:2] if name not in header]:
        raise InputError(f"{path} has no column {absent[0]!r}, so it is not {what}. Give the TSV as it was downloaded.")
    if data.find(b"\n") in (-1, len(data) - 1):
        raise InputError(f"{path} has no rows below its header. Give the TSV as it was downloaded.")
    present = {name: columns[name] for name in header if name in columns}
    table = pl.read_csv(data, columns=list(present), **options).rename(present)  # type: ignore[arg-type]
    return table.with_columns(**{name: pl.lit("") for name in columns.values() if name not in table}).fill_null("")


def _unzipped(path: Path) -> bytes:
    try:
        with zipfile.ZipFile(path) as archive:
            largest = max(archive.infolist(), key=lambda member: member.file_size)
            if largest.file_size > LARGEST_TEXT:
                raise InputError(f"{path} unpacks to more than 2 GB. Keep only the rows of your trait.")
            return archive.read(largest)
    except (zipfile.BadZipFile, EOFError) as error:
        raise InputError(f"{path} is cut off or damaged ({error}). Download it again.") from None
