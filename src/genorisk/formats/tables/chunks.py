"""Long tables that a program wrote, read a piece at a time in bounded memory."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from genorisk.errors import InputError
from genorisk.formats.tables.reader import WORKBOOKS, Table, read_table, simplified
from genorisk.formats.text import opened, read_start
from genorisk.options.in_memory import InMemory

_CHUNK_BYTES = 16 << 20
_HEAD_LINES = 100_000  # A VCF may list thousands of contigs.
_TITLE_LINES = 200
_LONGEST_LINE = 1 << 20
_ROWS_SEEN = 5
_NUMBER = re.compile(r"[-+]?\.?\d[\d.]*(?:[eE][-+]?\d+)?")


@dataclass(frozen=True)
class LongTable:
    """A table whose header has been read, and whose rows have not.

    names: the header's, or "1", "2", ... if it has none. preamble: the text above it.
    whole: the table itself, if only the general reader can read it: a workbook, UTF-16, or data in memory.
    """

    path: Path
    names: list[str]
    has_header: bool
    preamble: str
    delimiter: str
    lines_above: int = 0
    whole: Table | None = field(default=None, repr=False)

    @classmethod
    def open(cls, path: Path, known: Collection[str]) -> Self:
        """The header is the first line that holds two of the `known` simplified names and is as wide as a row."""
        plain = not isinstance(path, InMemory) and path.suffix.lower() not in WORKBOOKS
        head = _head(path, known) if plain else []
        filled = [number for number, line in enumerate(head) if line.strip() and not line.startswith("##")]
        for place, number in enumerate(filled):
            below = [head[later] for later in filled[place + 1 : place + 1 + _ROWS_SEEN]]
            for delimiter in "\t,; ":
                names = _header(head[number], delimiter)
                if _known_in(names, known) >= 2 and _fits(names, below, delimiter):
                    return cls(path, names, True, "\n".join(head[:number]), delimiter, number + 1)
        rows = [number for number in filled if not head[number].startswith("#")][:_ROWS_SEEN]
        for delimiter in "\t ":
            cells = [_split(head[number], delimiter) for number in rows]
            if cells and all(len(row) == len(cells[0]) >= 3 and _NUMBER.fullmatch(row[-1]) for row in cells):
                names = [str(place + 1) for place in range(len(cells[0]))]
                if not _known_in(cells[0], known):
                    return cls(path, names, False, "\n".join(head[: rows[0]]), delimiter, rows[0])
        table = read_table(path, list(known))
        preamble = read_start(path) if plain else ""
        return cls(path, table.cells.columns, table.has_header, preamble, table.delimiter, whole=table)

    def chunks(self, columns: Collection[str]) -> Iterator[Table]:
        """Those columns of each run of rows. Empty cells may be null."""
        wanted = [name for name in dict.fromkeys(self.names) if name in columns]
        if self.whole:
            yield replace(self.whole, cells=self.whole.cells[wanted])
            return
        if repeated := [name for name in wanted if self.names.count(name) > 1]:
            raise InputError(f"{self.path} has two columns named {repeated[0]!r}. Rename or remove one.")
        with opened(self.path) as stream:
            for _ in range(self.lines_above):
                stream.readline()
            line = self.lines_above + 1
            while text := stream.read(_CHUNK_BYTES):
                text += stream.readline(_LONGEST_LINE)
                table, n_lines = self._parsed(text, wanted, line)
                line += n_lines
                if len(table.cells):
                    yield table

    def _parsed(self, text: bytes, wanted: list[str], first_line: int) -> tuple[Table, int]:
        """The rows of `text`, and how many lines it has."""
        text = text.removeprefix(b"\xef\xbb\xbf").rstrip(b"\x1a")
        if b"\r" in text:
            text = text.replace(b"\r", b"")
        unfinished = not text.endswith(b"\n")
        if unfinished:
            text += b"\n"
        if self.delimiter == " ":
            text = _single_spaced(text)
        quoted = b'"' in text
        # A first line of full width keeps Polars from judging the width by a short or blank one.
        header = self.delimiter.join(f"c{place}" for place in range(len(self.names))).encode() + b"\n"
        try:
            cells = pl.read_csv(
                header + text,
                separator=self.delimiter,
                columns=[self.names.index(name) for name in wanted],
                quote_char='"' if quoted and self.delimiter in ",;" else None,
                infer_schema=False,
                truncate_ragged_lines=True,
                encoding="utf8" if text.isascii() else "utf8-lossy",
            )
        except pl.exceptions.PolarsError:
            raise InputError(f"{self.path} is not a table. Look for a quotation mark that is never closed.") from None
        cells.columns = wanted
        if quoted or (self.delimiter != " " and b" " in text):
            cells = cells.select(pl.all().str.strip_chars(' "').replace("", None))
        n_lines = len(cells)
        lines = pl.int_range(first_line, first_line + n_lines, dtype=pl.Int64, eager=True)
        ragged = self._ragged(text, n_lines, unfinished)
        no_row = pl.all_horizontal(pl.all().is_null())
        if self.has_header:  # Results that were joined from one file for each chromosome repeat it.
            no_row |= pl.first() == wanted[0]
        if b"#" in text:
            no_row |= _comments(text, n_lines)
        kept = ~cells.select(no_row.fill_null(False)).to_series()
        if not kept.all():
            cells, lines, ragged = cells.filter(kept), lines.filter(kept), ragged.filter(kept)
        return Table(self.path, cells, lines, ragged, self.has_header, self.delimiter), n_lines

    def _ragged(self, text: bytes, n_lines: int, unfinished: bool) -> pl.Series:
        """Between delimiters an absent last cell is plainly empty. Between spaces it could be any cell."""
        width, mark = len(self.names), self.delimiter
        if np.count_nonzero(np.frombuffer(text, np.uint8) == ord(mark)) == n_lines * (width - 1):
            return pl.repeat(False, n_lines, eager=True)
        lines = _lines(text, n_lines)
        if mark in ",;":
            lines = lines.str.replace_all('"[^"]*"', "x")
        present = lines.str.count_matches(mark, literal=True) + 1
        filled = lines.str.strip_chars_end(mark + " ").str.count_matches(mark, literal=True) + 1
        may_be_cut = pl.int_range(n_lines, eager=True) == (n_lines - 1 if unfinished else -1)
        return (filled > width) | ((present < width) & (may_be_cut | (mark == " ")))


def _head(path: Path, known: Collection[str]) -> list[str]:
    """The lines down to the first rows; none unless they are plain UTF-8."""
    lines: list[str] = []
    left = _TITLE_LINES
    with opened(path) as stream:
        while left and len(lines) < _HEAD_LINES and (line := stream.readline(_LONGEST_LINE)):
            text = line.decode("utf-8-sig", "replace").rstrip("\r\n")
            if "\0" in text or "\r" in text or ("\ufffd" in text and not text.startswith("#")):
                return []
            lines.append(text)
            if not text.startswith("#") and text.strip():
                left -= 1
                if left > _ROWS_SEEN and _known_in(re.split(r"[\t,; ]+", text), known) >= 3:
                    left = _ROWS_SEEN
    return lines


def _split(line: str, delimiter: str) -> list[str]:
    cells = line.split() if delimiter == " " else re.sub(r'"[^"]*"', _unquoted, line).split(delimiter)
    return [cell.strip(' "') for cell in cells]


def _unquoted(cell: re.Match[str]) -> str:
    return re.sub("[,;]", " ", cell[0])


def _header(line: str, delimiter: str) -> list[str]:
    return [name.lstrip("#") or f"column {place + 1}" for place, name in enumerate(_split(line.lstrip("#"), delimiter))]


def _known_in(names: Sequence[str], known: Collection[str]) -> int:
    return sum(simplified(name) in known for name in names)


def _fits(names: list[str], rows: list[str], delimiter: str) -> bool:
    """Rows may lack their last, empty cells. A comment is no header, and R's row names are the general reader's."""
    if not rows or rows[0].startswith("#"):
        return False
    if delimiter == " ":
        return len(rows[0].split()) == len(names)
    return all(2 <= len(_split(row.rstrip(delimiter), delimiter)) <= len(names) for row in rows[:1])


def _single_spaced(text: bytes) -> bytes:
    """Without PLINK's padding: one space between cells, and none around a line."""
    codes = np.frombuffer(text.replace(b"\t", b" "), np.uint8)
    space = codes == ord(" ")
    newline = codes == ord("\n")
    spare = space.copy()
    spare[1:] &= space[:-1] | newline[:-1]
    if not spare.any() and not (space[:-1] & newline[1:]).any():
        return codes.tobytes()
    return codes[~spare].tobytes().replace(b" \n", b"\n")


def _lines(text: bytes, n_lines: int) -> pl.Series:
    return pl.Series(text.decode(errors="replace").split("\n")[:n_lines], dtype=pl.String)


def _comments(text: bytes, n_lines: int) -> pl.Expr:
    if not text.startswith(b"#") and b"\n#" not in text:
        return pl.lit(False)
    return pl.lit(_lines(text, n_lines).str.starts_with("#"))
