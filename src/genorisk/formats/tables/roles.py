"""Tables of variants, whose columns go by many names."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import polars as pl

from genorisk.errors import InputError
from genorisk.formats.tables.reader import Table
from genorisk.formats.tables.values import Column

NOTHING = ["", ".", "NA", "#NA", "NR", "None", "nan", "NaN", "-nan", "NAN"]
# In lower case and without punctuation. The first that a file has counts.
VARIANT_NAMES = {
    "id": ("rsid", "id", "snp", "snpid", "variantid", "markername"),
    "chrom": ("chrname", "chrom", "chr", "chromosome"),
    "pos": ("chrposition", "pos", "position", "bp", "basepairlocation", "positionhg19", "positionhg38"),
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

    def __len__(self) -> int:
        return len(self.table.cells)

    def only(self, rows: pl.Series) -> Self:
        if rows.all():
            return self
        cells, lines, ragged = self.table.cells, self.table.lines, self.table.ragged
        table = replace(self.table, cells=cells.filter(rows), lines=lines.filter(rows), ragged=ragged.filter(rows))
        return replace(self, table=table)

    def raw(self, role: str) -> pl.Series:
        if role not in self.found:
            return pl.Series(dtype=pl.String).clear(len(self))
        name = self.found[role]
        return self.table.cells[name].alias(name.lstrip("^"))  # Polars would take ^name$ for a pattern.

    def text(self, role: str) -> pl.Series:
        text = self.raw(role)
        if role not in self.found:
            return text
        absent = text.is_in(NOTHING).fill_null(False)
        return text.set(absent, None) if absent.any() else text

    def numbers(self, role: str, infinite: bool = False) -> pl.Series:
        """With `infinite`, such values are let through, as programs write them for a fit that failed."""
        if role not in self.found:
            return pl.Series(dtype=pl.Float64).clear(len(self))
        numbers = self.raw(role).cast(pl.Float64, strict=False)
        if not numbers.null_count() and numbers.is_finite().all():
            return numbers
        text = self.text(role)
        if numbers.fill_nan(None).null_count() == text.null_count() and (infinite or not numbers.is_infinite().any()):
            return numbers.fill_nan(None)
        return Column(text, str(self.table.path), self.table.lines, self.table.delimiter, False).numbers()

    def flag(self, role: str) -> pl.Series:
        if role not in self.found:
            return pl.repeat(False, len(self), eager=True)
        return self.raw(role).str.to_lowercase().is_in(["true", "t", "1", "1.0", "yes", "y"]).fill_null(False)

    def refuse_ragged(self) -> None:
        self.refuse(self.table.ragged, "the number of cells differs from the header's. The file may be cut off.")

    def refuse(self, rows: pl.Series, fault: str) -> None:
        if rows.any():
            raise InputError(f"{self.table.path}, line {self.table.lines.filter(rows)[0]}: {fault}")
