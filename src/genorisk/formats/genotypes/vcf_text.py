"""A VCF as lines of text, so that htslib parses only the wanted ones, under a header that names their chromosomes.

Parsing calls is slow. And cyvcf2 hands on a malformed record, and then crashes, if its chromosome was not declared.
"""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from genorisk.errors import InputError
from genorisk.formats.genotypes.records import NEGATIVE_POSITION, Item, Skipped
from genorisk.formats.genotypes.text_spans import Span, lines_in
from genorisk.formats.genotypes.vcf_calls import UsualLines
from genorisk.formats.genotypes.vcf_records import Decoder
from genorisk.formats.genotypes.wanted import Sieve
from genorisk.formats.text import read_pieces
from genorisk.runtime.jit import kernel, step

_BYTES_AT_ONCE = 1 << 21
_EXCERPT_BYTES = 1 << 24
_COLUMN_NAMES = re.compile(rb"(?m)^#CHROM.*\n")
_CONTIG_NAME = re.compile(r'[^\s,<>"\[#][^\s,<>]*|<[^\s,<>"]+>')  # None of the marks that would end a header line.
_SITE_FIELDS = re.compile(rb"((?:[^\t\n]*\t){8}[^\t\n]*).*\n")
_TAB, _NEW_LINE = ord("\t"), ord("\n")
_END = np.frombuffer(b"END=", np.uint8)
_LONGEST_NUMBER = 15
# What `_scan` finds out about each line.
_POS, _LAST, _IS_INDEL, _HAS_RSID, _NEW_CHROMOSOME = range(5)


@dataclass(frozen=True)
class Excerpt:
    """Some `lines` of a VCF, several to an item, and a `header` that makes them a VCF of their own."""

    header: bytes
    lines: list[bytes]
    n_lines: int

    def line(self, number: int) -> bytes:
        return b"".join(self.lines).split(b"\n")[number]


def may_mark_first_phase(header: bytes) -> bool:
    """From version 4.4 a call may start with a phase mark, as in `|0|1`, which htslib does not always read."""
    return re.match(rb"##fileformat=VCFv4\.[4-9]", header) is not None


def excerpts(
    path: Path, sieve: Sieve | None, span: Span | None = None, decoder: Decoder | None = None
) -> Iterator[Excerpt | Item]:
    """Of the whole file, or of a `span` from `text_spans.split`. With a `decoder`, usual lines come decoded."""
    pieces, text = _whole_lines(path), b""
    while not (names := _COLUMN_NAMES.search(text)):
        if (piece := next(pieces, None)) is None:
            raise InputError(f"{path} is not a VCF: it has no line that starts with #CHROM.")
        text += piece
    meta, tabs = text[: names.start()], names[0].rstrip().count(b"\t")
    kept, contigs = list[bytes](), set[str]()
    n_lines = size = 0

    def excerpt() -> Excerpt:
        declared = "".join(f"##contig=<ID={name}>\n" for name in sorted(contigs)).encode()
        return Excerpt(meta + declared + names[0], kept, n_lines)

    usual = UsualLines.of(meta, tabs - 8, decoder.provisional, decoder.with_quality) if decoder else None
    body = itertools.chain([text[names.end() :]], pieces) if span is None else map(_below_header, lines_in(path, span))
    for piece in body:
        if may_mark_first_phase(meta):
            piece = piece.replace(b"\t|", b"\t").replace(b"\t/", b"\t")
        decoded, lines, count, chromosomes, excluded = _sifted(path, piece, tabs, sieve, usual)
        yield from decoded
        yield from itertools.repeat(NEGATIVE_POSITION, excluded)
        yield from (skipped for skipped in chromosomes if skipped.records)
        contigs.update(skipped.chrom for skipped in chromosomes)
        kept.append(lines)
        n_lines, size = n_lines + count, size + len(lines)
        if size > max(_EXCERPT_BYTES, 20 * names.end()):  # Each excerpt's header is parsed anew.
            yield excerpt()
            kept, n_lines, size = [], 0, 0
    if n_lines:
        yield excerpt()


def _below_header(text: bytes) -> bytes:
    if not text.startswith(b"#"):
        return text
    names = _COLUMN_NAMES.search(text)
    return text[names.end() :] if names else re.sub(rb"\A(?:##.*\n)*", b"", text)


def site_fields(path: Path) -> Iterator[list[str]]:
    """The nine fields before the calls, of every line."""
    for excerpt in excerpts(path, None):
        for text in excerpt.lines if isinstance(excerpt, Excerpt) else ():
            for site in _SITE_FIELDS.finditer(text):
                yield site[1].decode(errors="replace").split("\t")


def _sifted(
    path: Path, text: bytes, tabs: int, sieve: Sieve | None, usual: UsualLines | None
) -> tuple[Sequence[Item], bytes, int, list[Skipped], int]:
    """The usual wanted lines, decoded; the other wanted lines, and how many they are; the rest of each chromosome;
    and how many have a negative position.
    """
    ends = _long_line_ends(text) if usual else _line_ends(text)
    if (np.diff(ends, prepend=0) <= 2).any():
        text = b"".join(line for line in text.splitlines(keepends=True) if not line.isspace())
        ends = _line_ends(text)
    if not len(ends):
        return [], b"", 0, [], 0
    starts = np.r_[0, ends[:-1]]
    facts, ids = np.zeros((5, len(ends)), int), np.empty(len(text), np.uint8)
    n_read, n_bytes = _scan(np.frombuffer(text, np.uint8), starts, _END, facts, ids)
    if n_read < len(ends):
        raise malformed(path, text[starts[n_read] : ends[n_read]])
    wanted, chromosomes = np.full(len(ends), sieve is None), []
    if sieve and len(sieve.ids):
        wanted = sieve.named(_as_series(ids[:n_bytes]))
    for first, stop in itertools.pairwise([*np.flatnonzero(facts[_NEW_CHROMOSOME]), len(ends)]):
        name, run = _chromosome(path, text[starts[first] : ends[first]]), facts[:, first:stop]
        if sieve:
            wanted[first:stop] |= sieve.touching(name, run[_POS], run[_LAST], run[_IS_INDEL] == 1)
        rest = ~wanted[first:stop]
        chromosomes.append(Skipped(name, int(rest.sum()), int(run[_HAS_RSID, rest].sum())))
    wanted &= facts[_POS] >= 0
    decoded: Sequence[Item] = []
    taken = np.zeros(len(ends), bool)
    if usual:
        decoded, taken[wanted] = usual.decode(text, starts[wanted].tolist(), ends[wanted].tolist())
        wanted &= ~taken
    if not taken.all():
        _check_fields(path, text, len(ends), tabs)
    if not wanted.all():
        text = b"".join(text[a:b] for a, b in zip(starts[wanted].tolist(), ends[wanted].tolist(), strict=True))
    return decoded, text, int(wanted.sum()), chromosomes, int((facts[_POS] < 0).sum())


def _whole_lines(path: Path) -> Iterator[bytes]:
    rest = b""
    for piece in read_pieces(path, _BYTES_AT_ONCE):
        if cut := piece.rfind(b"\n") + 1:
            yield b"".join([rest, memoryview(piece)[:cut]])
            rest = b""
        rest += piece[cut:]
    if rest.strip():
        raise InputError(f"{path} seems cut off: its last line has no line end. Copy it again, or add one.")


def _line_ends(text: bytes) -> np.ndarray:
    return np.flatnonzero(np.frombuffer(text, np.uint8) == _NEW_LINE) + 1


def _long_line_ends(text: bytes) -> np.ndarray:
    ends = [0]
    while end := text.find(b"\n", ends[-1]) + 1:
        ends.append(end)
    return np.array(ends[1:], int)


def _as_series(lines: np.ndarray) -> pl.Series:
    return pl.Series([lines[:-1].tobytes().decode(errors="replace")]).str.split("\n")[0]


def _check_fields(path: Path, text: bytes, n_lines: int, tabs: int) -> None:
    """A line that is short of fields is refused, wanted or not."""
    if np.count_nonzero(np.frombuffer(text, np.uint8) == _TAB) != tabs * n_lines or b"\0" in text:
        for line in text.split(b"\n")[:-1]:
            if line.count(b"\t") < tabs or b"\0" in line:
                raise malformed(path, line)


@kernel
def _scan(text: np.ndarray, starts: np.ndarray, key: np.ndarray, facts: np.ndarray, ids: np.ndarray) -> tuple[int, int]:
    """Fill `facts` from the first eight fields of each line, and `ids` with each line's first ID and a line end.

    Returns how many lines were well formed before the first that is not, and how much of `ids` was filled.
    """
    tabs, filled = np.empty(8, np.int64), 0
    for line in range(len(starts)):
        at = starts[line]
        for field in range(8):
            while text[at] != _TAB and text[at] != _NEW_LINE:
                at += 1
            if text[at] == _NEW_LINE:
                return line, filled
            tabs[field], at = at, at + 1
        position, stop = _number(text, tabs[0] + 1)
        if stop != tabs[1] or stop == tabs[0] + 1:
            return line, filled
        length = tabs[3] - tabs[2] - 1
        last = position + max(length - 1, 0)
        for at in range(tabs[6], tabs[7] - len(key)):
            if (text[at] == _TAB or text[at] == ord(";")) and _same(text, at + 1, key, 0, len(key)):
                last = max(last, _number(text, at + 1 + len(key))[0])
        facts[_POS, line], facts[_LAST, line] = position, last
        # Any record of several alleles passes for an indel, which costs less than splitting them.
        facts[_IS_INDEL, line] = tabs[4] - tabs[3] - 1 != length and text[tabs[3] + 1] != ord("<")
        facts[_HAS_RSID, line] = text[tabs[1] + 1] == ord("r")
        facts[_NEW_CHROMOSOME, line] = line == 0 or not _same(
            text, starts[line], text, starts[line - 1], tabs[0] + 1 - starts[line]
        )
        at = tabs[1] + 1
        while at < tabs[2] and text[at] != ord(";"):
            ids[filled], filled, at = text[at], filled + 1, at + 1
        ids[filled], filled = _NEW_LINE, filled + 1
    return len(starts), filled


@step
def _number(text: np.ndarray, at: int) -> tuple[int, int]:
    """The whole number that starts there, and where it stops."""
    sign, value = -1 if text[at] == ord("-") else 1, 0
    stop = at + 1 if sign < 0 else at
    while ord("0") <= text[stop] <= ord("9") and stop < at + _LONGEST_NUMBER:
        value, stop = 10 * value + text[stop] - ord("0"), stop + 1
    return sign * value, stop


@step
def _same(first: np.ndarray, first_at: int, second: np.ndarray, second_at: int, length: int) -> bool:
    matched = 0
    while matched < length and first[first_at + matched] == second[second_at + matched]:
        matched += 1
    return matched == length


def _chromosome(path: Path, line: bytes) -> str:
    name = line[: line.index(b"\t")].decode(errors="replace")
    if not (_CONTIG_NAME.fullmatch(name) and name.isprintable()) or "\ufffd" in name:
        raise malformed(path, line)
    return name


def malformed(path: Path, line: bytes = b"") -> InputError:
    if line:
        place = ":".join(line[:60].decode(errors="replace").strip().split("\t")[:2])
        return InputError(f"{path} is cut off or has a malformed record, at {place!r}. Correct or remove that line.")
    return InputError(
        f"{path} is cut off or has a malformed record, or its index is not its own. "
        f"To see where, run: bcftools view {path} > /dev/null"
    )
