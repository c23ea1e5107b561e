"""Splitting one large text file, plain or bgzipped, into spans of bytes whose lines can be read apart."""

import mmap
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from isal import isal_zlib

from genorisk.errors import InputError

Span = tuple[int, int]
_BLOCK_START, _BLOCK_FIELD = b"\x1f\x8b\x08\x04", b"\x06\x00BC\x02\x00"  # At bytes 0 and 10 of a bgzip block.
_HEADER_BYTES = 18
_BYTES_AT_ONCE = 1 << 21
_GZIP = 31


def _block_size(header: bytes) -> int:
    """0 if these bytes start no bgzip block."""
    is_block = header[:4] == _BLOCK_START and header[10:16] == _BLOCK_FIELD
    return int.from_bytes(header[16:18], "little") + 1 if is_block else 0


def split(path: Path, parts: int) -> list[Span]:
    """Up to `parts` spans; none for a file that can only be read from its start, as after plain gzip."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        cuts = [len(data) * number // parts for number in range(parts)]
        if _block_size(data[:_HEADER_BYTES]):
            cuts = [_next_block(data, cut) for cut in cuts]
        elif data[:2] != b"##":
            return []
        return list(pairwise(sorted({*cuts, len(data)})))


def _next_block(data: mmap.mmap, start: int) -> int:
    while (start := data.find(_BLOCK_START, start)) >= 0:
        end = start + _block_size(data[start : start + _HEADER_BYTES])
        if end > start and (end == len(data) or _block_size(data[end : end + _HEADER_BYTES])):
            return start
        start += 1
    return len(data)


def lines_in(path: Path, span: Span) -> Iterator[bytes]:
    """Runs of whole lines: each line that follows a line end within the span. The file's first line is in none."""
    held: list[bytes] = []
    size, started = 0, False
    for piece, inside in _pieces(path, span):
        if not inside:
            if not started:
                return
            held.append(piece[: piece.find(b"\n") + 1 or len(piece)])
            if held[-1].endswith(b"\n"):
                break
            continue
        if not started:
            _, line_end, piece = piece.partition(b"\n")
            started = bool(line_end)
        size += len(piece)
        if size > _BYTES_AT_ONCE and (cut := piece.rfind(b"\n") + 1):
            yield b"".join([*held, piece[:cut]])
            held, size = [piece[cut:]], 0
        else:
            held.append(piece)
    text = b"".join(held)
    cut = text.rfind(b"\n") + 1
    if text[cut:].strip():
        raise InputError(f"{path} seems cut off: its last line has no line end. Copy it again, or add one.")
    if cut:
        yield text[:cut]


def _pieces(path: Path, span: Span) -> Iterator[tuple[bytes, bool]]:
    """The text from the span's start to the file's end, and whether each piece lies inside the span."""
    at, stop = span
    with path.open("rb", buffering=1 << 20) as file:
        packed = bool(_block_size(file.read(_HEADER_BYTES)))
        file.seek(at)
        while piece := file.read(_HEADER_BYTES if packed else min(stop - at, 1 << 16) if at < stop else 1 << 16):
            inside, size = at < stop, _block_size(piece) if packed else len(piece)
            if packed:
                try:
                    if size < _HEADER_BYTES or at < stop < at + size:
                        raise isal_zlib.error("a block is not where the one before it ends")
                    piece = isal_zlib.decompress(piece + file.read(size - _HEADER_BYTES), _GZIP, 1 << 16)
                except (isal_zlib.error, EOFError) as error:
                    raise InputError(f"{path} is cut off or damaged ({error}). Copy or compress it again.") from None
            at += size
            yield piece, inside
