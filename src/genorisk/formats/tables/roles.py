"""Tables of variants, whose columns go by many names."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import polars as pl

from genorisk.errors import InputError
from genorisk.formats.tables.reader import Table
from genorisk.formats.tables.values import Column

NOTHING = ["", ".", "NA", "#NA", "NR", "None", "nan", "NaN"]
# In lower case and without punctuation. The first that a file has counts.
VARIANT_NAMES = {
    "id": ("rsid", "id", "snp", "snpid", "variantid", "markername"),
    "chrom": ("chrname", "chrom", "chr", "chromosome"),
    "pos": ("chrposition", "pos", "position", "bp", "basepairlocation", "positionhg19", "positionhg38"),
    "allele": ("effectallele", "allele", "a1", "ea"),
    "other": ("otherallele", "referenceallele", "other", "a2", "a0", "oa", "nea"),
}


@dataclass(frozen=True)
class Roles:
    """A table's columns by their role. One that the table lacks is null throughout."""

    table: Table
    found: dict[str, str]

    @classmethod
    def named(cls, table: Table, names: Mapping[str, Sequence[str]]) -> Self:
        """Each role is the first column that goes by one of its simplified `names`."""
        return cls(table, {role: column for role, some in names.items() if (column := table.find_kind(some))})

    def text(self, role: str) -> pl.Series:
        if role not in self.found:
            return pl.repeat(None, len(self.table.cells), dtype=pl.String, eager=True)
        text = self.table.cells[self.found[role]]
        return text.set(text.is_in(NOTHING), None)

    def numbers(self, role: str) -> pl.Series:
        text = self.text(role)
        numbers = text.cast(pl.Float64, strict=False)
        if numbers.null_count() == text.null_count() and numbers.is_finite().all():
            return numbers
        return Column(text, str(self.table.path), self.table.lines, self.table.delimiter, False).numbers()

    def flag(self, role: str) -> pl.Series:
        return self.text(role).str.to_lowercase().is_in(["true", "t", "1", "1.0", "yes", "y"]).fill_null(False)

    def refuse_ragged(self) -> None:
        self.refuse(self.table.ragged, "the number of cells differs from the header's. The file may be cut off.")

    def refuse(self, rows: pl.Series, fault: str) -> None:
        if rows.any():
            raise InputError(f"{self.table.path}, line {self.table.lines.filter(rows)[0]}: {fault}")
