"""The one reader of users' tables: any common delimiter or workbook, with every cell kept as text."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice, starmap
from pathlib import Path
from typing import Any

import polars as pl

from genorisk.errors import InputError
from genorisk.formats.genotypes.arrays import as_text
from genorisk.formats.text import TextLines, read_bytes
from genorisk.options.in_memory import InMemory

FAMILY_NAMES = ("fid", "famid", "familyid")
PERSON_NAMES = ("iid", "individualid", "sampleid", "samplename", "sample", "subjectid", "eid", "id")
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_HEADER_WITHIN = 200
_HEAD_CHARACTERS = 1 << 18
_FEWEST_HEAD_ROWS = 12
_BATCH_ROWS = 10_000  # Held as Python's strings, which are four times the size of Polars'.
_SAMPLE_TYPES = re.compile(r"0+[DPBC]*")  # The second header line of a BGEN .sample file.
_SPARE_COLUMNS = 30  # Kept besides the requested ones, in case they hold the IDs.
_WORD = re.compile(r'"([^"]*)"(?!\S)|(\S+)')

Row = tuple[int, list[str]]


@dataclass(frozen=True)
class Table:
    """cells: text, under the header's names, or under "1", "2", ... if no header was found.

    lines: each row's line number. ragged: whether it had the wrong number of cells.
    omitted: how many columns of a very wide table were not kept.
    """

    path: Path
    cells: pl.DataFrame
    lines: pl.Series
    ragged: pl.Series
    has_header: bool
    delimiter: str
    omitted: int = 0

    def find(self, name: str) -> str | None:
        """The column of that name, whatever its case."""
        if name in self.cells.columns:
            return name
        similar = [column for column in self.cells.columns if column.lower() == name.lower()]
        return similar[0] if len(similar) == 1 else None

    def find_kind(self, names: Sequence[str]) -> str | None:
        """The first column that goes by one of these simplified names."""
        found = {simplified(column): column for column in reversed(self.cells.columns)}
        return next((found[name] for name in names if name in found), None)


def read_table(path: Path, requested: Sequence[str] = ()) -> Table:
    """The header is the line that, split some way, holds the most requested columns and ID names."""
    wanted = {name.lower() for name in requested}
    if isinstance(path, InMemory):
        return _held_table(path, wanted)
    readings = [(delimiter, rows, _head(_until_fault(rows()))) for delimiter, rows in _readings(path)]
    if not any(head for _, _, head in readings):
        raise InputError(f"{path} is empty.")
    if readings[-1][0] == " " and _is_even(readings[0][2]) and not _is_even(readings[-1][2]):
        readings.pop()  # Between tabs, the words of a heading such as "Sample name" are not columns.
    choices = [
        (_fitness(head, at, wanted), -at, -i) for i, (_, _, head) in enumerate(readings) for at in range(len(head))
    ]
    (named, _), at, i = max(choices)
    if not named:  # Without a header, the split that most rows agree on.
        at, i = 0, -max(range(len(readings)), key=lambda i: _regularity(readings[i][2]))
    delimiter, rows, head = readings[-i]
    try:
        body = islice(rows(), -at + bool(named), None)
        return _assemble(path, delimiter, head[-at][1] if named else None, body, wanted)
    except csv.Error as error:
        raise InputError(f"{path} is not a table ({error}). Look for a quotation mark that is never closed.") from None


def _never(length: int) -> pl.Series:
    return pl.repeat(False, length, eager=True)


def simplified(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name.lower())


def _names(cells: list[str]) -> list[str]:
    names = [" ".join(cell.lstrip("#").split()) for cell in cells]
    return ["FID", "IID", *names[2:]] if names[:2] == ["ID_1", "ID_2"] else names  # As a BGEN .sample has it.


def _kept_places(names: Sequence[str], wanted: set[str]) -> list[int]:
    """The columns that may be needed. The rest of a wide table is never held in memory."""
    known = {*wanted, *FAMILY_NAMES, *PERSON_NAMES}
    return [
        place
        for place, name in enumerate(names)
        if place < _SPARE_COLUMNS or name.lower() in wanted or simplified(name) in known
    ]


def _held_table(path: InMemory, wanted: set[str]) -> Table:
    given = path.content
    places = _kept_places(_names([str(name) for name in given.columns]), wanted)
    cells = as_text(given[:, places] if isinstance(given, pl.DataFrame) else given.iloc[:, places])
    cells.columns = _names(cells.columns)
    lines = pl.int_range(1, len(cells) + 1, eager=True)
    return Table(path, cells, lines, _never(len(cells)), True, "", omitted=len(given.columns) - len(places))


def _readings(path: Path) -> list[tuple[str, Callable[[], Iterator[Row]]]]:
    """Each way to split the file into numbered rows that are not blank."""
    if path.suffix.lower() in WORKBOOKS:
        return [("", partial(_sheet_rows, sheet)) for sheet in _sheets(path)]
    lines = TextLines(path)

    def delimited(delimiter: str) -> Iterator[Row]:
        return _numbered(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))

    def spaced() -> Iterator[Row]:
        return _numbered([a or b for a, b in _WORD.findall(line)] if '"' in line else line.split() for line in lines)

    return [*((delimiter, partial(delimited, delimiter)) for delimiter in "\t,;|"), (" ", spaced)]


def _numbered(rows: Iterable[list[str]]) -> Iterator[Row]:
    return ((number, cells) for number, cells in enumerate(rows, 1) if any(map(str.strip, cells)))


def _head(rows: Iterator[Row]) -> list[Row]:
    """The first rows, stripped, by which the layout is judged: fewer of them if they are very long."""
    head: list[Row] = []
    size = 0
    for number, cells in islice(rows, _HEADER_WITHIN):
        head.append((number, [cell.strip() for cell in cells]))
        size += sum(map(len, cells)) + len(cells)
        if size > _HEAD_CHARACTERS and len(head) >= _FEWEST_HEAD_ROWS:
            break
    return head


def _until_fault(rows: Iterator[Row]) -> Iterator[Row]:
    """The wrong delimiter makes a wide table's row one huge cell. A fault with the right one shows on reading on."""
    with suppress(csv.Error):
        yield from rows


def _sheets(path: Path) -> list[Any]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(read_bytes(path)))
        sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names]
    except CalamineError as error:
        raise InputError(f"{path} is not a readable workbook ({error}). Save it again, or as CSV.") from None
    return [sheet for sheet in sheets if sheet.height]


def _sheet_rows(sheet: Any) -> Iterator[Row]:
    def text(cell: object) -> str:
        return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)

    return _numbered([text(cell) for cell in row] for row in sheet.iter_rows())


def _fitness(head: list[Row], at: int, wanted: set[str]) -> tuple[int, int]:
    """How many known names a row holds, and how many of the next rows are as wide."""
    cells = head[at][1]
    names = {name.lower() for name in _names(cells)}
    known = sum(name in wanted or simplified(name) in wanted for name in names)
    known += len({simplified(name) for name in names} & {*FAMILY_NAMES, *PERSON_NAMES})
    as_wide = sum(len(row) - len(cells) in (0, 1) for _, row in head[at + 1 : at + 6])
    return known * (as_wide > 0 or at == len(head) - 1 or known > 1), as_wide


def _is_even(head: list[Row]) -> bool:
    return _regularity(head) == (True, len(head))


def _regularity(head: list[Row]) -> tuple[bool, int]:
    widths = [len(cells) for _, cells in head] or [0]
    usual = max(widths, key=widths.count)
    return usual > 1, widths.count(usual)


def _assemble(path: Path, delimiter: str, header: list[str] | None, body: Iterator[Row], wanted: set[str]) -> Table:
    first = _head(body)
    names = _column_names(header, first, delimiter)
    if (
        first
        and path.suffix == ".sample"
        and names[0] in ("FID", "ID")
        and _SAMPLE_TYPES.fullmatch("".join(first[0][1]))
    ):
        first = first[1:]
    places = _kept_places(names, wanted)
    rows = _kept_cells(chain(first, body), places, len(names), delimiter)
    columns: dict[str, pl.Series] = {}
    for place in places:
        name, values = names[place], rows[str(place)]
        if not columns.setdefault(name or f"column {place + 1}", values).equals(values) and name.lower() in wanted:
            raise InputError(f"{path} has two different columns named {name!r}. Rename or remove one.")
    omitted = len(set(names)) - len(columns) if len(names) > _SPARE_COLUMNS else 0
    return Table(path, pl.DataFrame(columns), rows["line"], rows["ragged"], header is not None, delimiter, omitted)


def _column_names(header: list[str] | None, first: list[Row], delimiter: str) -> list[str]:
    widths = [len(cells) for _, cells in first] or [0]
    usual = max(widths, key=widths.count)
    names = [str(number + 1) for number in range(usual)] if header is None else _names(header)
    if delimiter == " " and header and not names[0]:  # "# FID IID"
        names = names[1:]
    if usual == len(names) + 1 and all(cells[-1] for _, cells in first):  # R writes row names so.
        names = ["", *names]
    return names


def _kept_cells(rows: Iterator[Row], places: list[int], width: int, delimiter: str) -> pl.DataFrame:
    """Each row's `line`, whether it is `ragged`, and its cells at these places, each named by its place."""

    def kept(number: int, cells: list[str]) -> list[Any]:
        # Between delimiters an absent last cell is plainly empty. Between spaces it could be any cell.
        ragged = any(map(str.strip, cells[width:])) or (delimiter == " " and len(cells) < width)
        cells += [""] * (width - len(cells))
        return [number, ragged, *(cells[place].strip() for place in places)]

    schema = {"line": pl.Int64, "ragged": pl.Boolean} | {str(place): pl.String for place in places}
    batches = [pl.DataFrame(schema=schema)]
    while batch := list(starmap(kept, islice(rows, _BATCH_ROWS))):
        batches.append(pl.DataFrame(batch, schema, orient="row"))
    return pl.concat(batches, rechunk=True)
