"""GWAS-VCF: results as the FORMAT fields of a VCF, with a study where a person would be."""

import re
from dataclasses import dataclass, replace
from typing import Self

import polars as pl

from genorisk.errors import InputError, examples
from genorisk.formats.tables.chunks import LongTable
from genorisk.formats.tables.reader import Table

_SITE = ["CHROM", "POS", "ID", "REF", "ALT"]
_FIELDS = {
    "ES": "beta",
    "SE": "se",
    "LP": "lp",
    "EZ": "z",
    "AF": "af_alt",
    "SS": "n",
    "NC": "n_cases",
    "SI": "info",
    "NE": "n_eff",
}
_BUILDS = {"247249719": "NCBI36", "249250621": "GRCh37", "248956422": "GRCh38"}  # By the length of chromosome 1.


def declares_results(header: str) -> bool:
    return re.search(r"(?m)^##FORMAT=<ID=(ES|LP|EZ),", header) is not None


@dataclass(frozen=True)
class GwasVcf:
    """One study of the file, shown as a plain table whose columns have their usual names."""

    study: str
    header: str

    @classmethod
    def of(cls, table: LongTable, study: str | None) -> Self | None:
        if table.names[:5] != _SITE or "FORMAT" not in table.names or not declares_results(table.preamble):
            return None
        studies = table.names[table.names.index("FORMAT") + 1 :]
        if study in studies or (study is None and len(studies) == 1):
            return cls(study or studies[0], table.preamble)
        raise InputError(f"{table.path} holds the studies {examples(studies, 10)}. Name one with --columns study=NAME.")

    @property
    def source_columns(self) -> list[str]:
        return [*_SITE, "FORMAT", self.study]

    @property
    def names(self) -> list[str]:
        return [*_SITE, *(name for key, name in _FIELDS.items() if f"##FORMAT=<ID={key}," in self.header)]

    @property
    def build(self) -> str | None:
        length = re.search(r"(?m)^##contig=<ID=(?:chr)?1,.*length=(\d+)", self.header)
        return _BUILDS.get(length[1]) if length else None

    def total(self, kind: str) -> float | None:
        """The study's `Cases` or `Controls`. A quantitative trait has its whole size as controls, or nothing."""
        count = re.search(rf"(?m)^##SAMPLE=<ID={re.escape(self.study)},.*\bTotal{kind}=(\d+)", self.header)
        return float(count[1]) if count else None

    def expanded(self, table: Table) -> Table:
        """Each record lists its own fields, so a field's place is looked up row by row."""
        formats = {text: text.split(":") for text in table.cells["FORMAT"].drop_nulls().unique()}
        values = table.cells[self.study].str.split(":")
        fields = {}
        for key, name in _FIELDS.items():
            places = {text: keys.index(key) for text, keys in formats.items() if key in keys}
            fields[name] = pl.repeat(None, len(values), dtype=pl.String, eager=True)
            if places:
                place = table.cells["FORMAT"].replace_strict(places, default=None, return_dtype=pl.Int32)
                fields[name] = values.list.get(place, null_on_oob=True)
        return replace(table, cells=table.cells.select(_SITE).with_columns(**fields))
