"""A VCF as lines of text, so that htslib parses only the wanted ones, under a header that names their chromosomes.

Parsing calls is slow. And cyvcf2 hands on a malformed record, and then crashes, if its chromosome was not declared.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from genorisk.errors import InputError
from genorisk.formats.genotypes.records import Skipped
from genorisk.formats.genotypes.vcf_records import ANY_OTHER_ALLELE
from genorisk.formats.genotypes.wanted import Sieve
from genorisk.formats.text import read_pieces
from genorisk.genotypes.alleles import is_rsid

_BYTES_AT_ONCE = 1 << 24
_COLUMN_NAMES = re.compile(rb"(?m)^#CHROM.*\n")
_SITE = {"chrom": 0, "pos": 1, "id": 2, "ref": 3, "alt": 4, "info": 7}
_CONTIG_NAME = re.compile(r'[^\s,<>"\[#][^\s,<>]*|<[^\s,<>"]+>')  # None of the marks that would end a header line.


@dataclass(frozen=True)
class Excerpt:
    """Some lines of a VCF, as the `parts` of a VCF of their own. `places` has each one's `chrom` and `pos`, as text."""

    parts: list[bytes | memoryview]
    places: pl.DataFrame


def excerpts(path: Path, sieve: Sieve | None) -> Iterator[Excerpt | Skipped]:
    pieces, text = _whole_lines(path), b""
    while not (names := _COLUMN_NAMES.search(text)):
        if (piece := next(pieces, None)) is None:
            raise InputError(f"{path} is not a VCF: it has no line that starts with #CHROM.")
        text += piece
    meta, tabs = text[: names.start()], names[0].rstrip().count(b"\t")
    text = text[names.end() :]
    while text is not None:
        ends = _line_ends(text)
        if (np.diff(ends, prepend=0) <= 2).any():
            text = b"".join(line for line in text.splitlines(keepends=True) if not line.isspace())
            ends = _line_ends(text)
        if len(ends):
            sites = _sites(path, text, ends, tabs)
            lines: list[bytes | memoryview] = [text]
            if sieve:
                wanted = sieve.passing(_spans(path, sites))
                rest = sites.filter(~wanted).group_by("chrom").agg(pl.len(), is_rsid(pl.col("id")).sum())
                yield from map(Skipped._make, rest.iter_rows())
                sites, view, starts = sites.filter(wanted), memoryview(text), np.r_[0, ends[:-1]]
                lines = [view[a:b] for a, b in zip(starts[wanted].tolist(), ends[wanted].tolist(), strict=True)]
            if len(sites):
                contigs = [f"##contig=<ID={name}>\n".encode() for name in _chromosomes(path, sites)]
                yield Excerpt([meta, *contigs, names[0], *lines], sites.select("chrom", "pos"))
        text = next(pieces, None)  # type: ignore[assignment]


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
    return np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n")) + 1


def _sites(path: Path, text: bytes, ends: np.ndarray, tabs: int) -> pl.DataFrame:
    """The first eight fields of each line. A line that is short of fields is refused, wanted or not."""
    if np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\t")) != tabs * len(ends) or b"\0" in text:
        for line in text.split(b"\n")[:-1]:
            if line.count(b"\t") < tabs or b"\0" in line:
                raise malformed(path, ":".join(line[:200].decode(errors="replace").split("\t")[:2]))
    if len(text) > 1000 * len(ends):  # Many people: spare Polars their calls.
        starts = [0, *ends[:-1].tolist()]
        text = b"".join(text[a : _after_info(text, a, b)] + b"\n" for a, b in zip(starts, ends.tolist(), strict=True))
    try:
        sites = pl.read_csv(
            text, has_header=False, separator="\t", quote_char=None, infer_schema=False, truncate_ragged_lines=True,
            columns=list(_SITE.values()), encoding="utf8-lossy",
        )  # fmt: skip
    except pl.exceptions.PolarsError:
        raise malformed(path) from None
    if len(sites) != len(ends):
        raise malformed(path)
    sites.columns = list(_SITE)
    return sites.fill_null("")


def _after_info(text: bytes, start: int, stop: int) -> int:
    for _ in range(_SITE["info"] + 1):
        if not (start := text.find(b"\t", start, stop) + 1):
            return stop - 1
    return start - 1


def _spans(path: Path, sites: pl.DataFrame) -> pl.DataFrame:
    """The sites as a `Sieve` takes them."""
    position, length = pl.col("pos").cast(pl.Int64, strict=False), pl.col("ref").str.len_bytes()
    stated = pl.col("info").str.extract(r"(?:^|;)END=(\d+)").cast(pl.Int64, strict=False)
    # Any record of several alleles passes for an indel, which costs less than splitting them.
    is_indel = (pl.col("alt").str.len_bytes() != length) & ~pl.col("alt").is_in(ANY_OTHER_ALLELE)
    name = pl.col("id").str.split_exact(";", 0).struct[0]
    spans = sites.select(
        "chrom",
        pos=position,
        end=pl.max_horizontal(position + length - 1, position, stated),
        is_indel=is_indel,
        id=name,
    )
    if spans["pos"].has_nulls():
        raise malformed(path, ":".join(sites.filter(spans["pos"].is_null()).row(0)[:2]))
    return spans


def _chromosomes(path: Path, sites: pl.DataFrame) -> list[str]:
    names = sites["chrom"].unique().to_list()
    for name in names:
        if not _CONTIG_NAME.fullmatch(name) or not name.isprintable():
            raise malformed(path, ":".join(sites.filter(chrom=name).row(0)[:2]))
    return names


def malformed(path: Path, place: str = "") -> InputError:
    if place:
        return InputError(
            f"{path} is cut off or has a malformed record, at {place[:60]!r}. Correct or remove that line."
        )
    return InputError(
        f"{path} is cut off or has a malformed record, or its index is not its own. "
        f"To see where, run: bcftools view {path} > /dev/null"
    )
