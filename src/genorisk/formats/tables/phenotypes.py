"""The requested columns of a table, lined up with the genotyped people."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from genorisk.errors import InputError, examples
from genorisk.formats.tables.identities import locate_rows
from genorisk.formats.tables.reader import Table, read_table
from genorisk.formats.tables.values import Column
from genorisk.ledger import Ledger


@dataclass(frozen=True)
class PeopleTable:
    """`person[row]` is who each row of the table describes, or -1."""

    table: Table
    person: np.ndarray
    id_columns: list[str]
    n_people: int
    requested: tuple[str, ...]
    ledger: Ledger

    @property
    def value_columns(self) -> list[str]:
        return [name for name in self.table.cells.columns if name not in self.id_columns]

    @property
    def present(self) -> np.ndarray:
        return np.isin(np.arange(self.n_people), self.person)

    def find(self, name: str) -> str | None:
        """Without a header, columns go by number, or as PLINK names them."""
        if self.table.has_header:
            return self.table.find(name)
        values = self.value_columns
        by_name = {f"{stem}{i + 1}": column for stem in ("PHENO", "COVAR") for i, column in enumerate(values)}
        found = name if name in values else by_name.get(name.upper())
        if found is None and len(values) == 1 and self.requested == (name,):
            self.ledger.note(f"{self.table.path.name} has no header; its one column of values is taken as {name}.")
            return values[0]
        return found

    def column(self, name: str) -> Column:
        table, found = self.table, self.find(name)
        if found is None:
            raise InputError(
                f"{table.path} has no column {name!r}. It has {examples(table.cells.columns, 15)}."
                if table.has_header
                else f"{table.path} has no header that names {name!r}. Add one, or use numbers, as in --trait 3."
            )
        rows = np.full(self.n_people, -1)
        rows[self.person[self.person >= 0]] = np.flatnonzero(self.person >= 0)
        index = pl.Series(rows).replace(-1, None)
        text = table.cells[found]
        labels = Column(text, table.path.name).labels()
        conflicts = np.flatnonzero((self.person >= 0) & labels.ne_missing(labels.gather(rows[self.person])).to_numpy())
        if len(conflicts):
            row = int(conflicts[0])
            other = int(rows[self.person[row]])
            raise InputError(
                f"{table.path} lists {' '.join(table.cells.select(self.id_columns).row(row))!r} twice with different "
                f"values of {name} (lines {table.lines[row]} and {table.lines[other]}). Keep one row."
            )
        return Column(text.gather(index).alias(name), table.path.name, table.lines.gather(index), table.delimiter)

    def unmatched_values(self, name: str) -> set[str]:
        return set(Column(self.table.cells[self.find(name) or name].filter(self.person < 0), "").labels().drop_nulls())


def read_people_table(
    path: Path, requested: Sequence[str], people: pl.DataFrame, id_column: str | None, ledger: Ledger
) -> PeopleTable:
    table = read_table(path, [*requested, *filter(None, [id_column])])
    if not table.has_header and requested and (first := _unrecognised_header(table, people)):
        raise InputError(f"{path} has no column {requested[0]!r}. Its first line has {examples(first, 15)}.")
    values = tuple(filter(None, map(table.find, requested)))
    person, id_columns = locate_rows(table, people, ledger, id_column, values)
    ragged = np.flatnonzero(table.ragged.to_numpy() & (person >= 0))
    if len(ragged):
        raise InputError(
            f"{path}, line {table.lines[int(ragged[0])]}: the number of cells differs from the header's. "
            "Write NA for a missing value, and quote a value that holds the delimiter."
        )
    if (person < 0).any():
        ledger.note(f"{(person < 0).sum():,} rows of {path.name} match nobody in the genotypes.")
    return PeopleTable(table, person, id_columns, len(people), tuple(requested), ledger)


def _unrecognised_header(table: Table, people: pl.DataFrame) -> tuple[str, ...]:
    """The first row, if it names nobody and its words recur nowhere below: a header without the requested column."""
    first = table.cells.row(0)
    ids = pl.concat([people["fid"], people["iid"]]).str.strip_chars('"')
    recurs = table.cells[:, -1][1:].is_in([first[-1]]).any() or first[-1].lstrip("-").replace(".", "").isdigit()
    return () if recurs or ids.is_in(first[:2]).any() else first
