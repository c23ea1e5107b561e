"""Bytes and text in, tab-separated tables out."""

import io
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import IO, Any

import polars as pl
from isal import igzip
from isal.igzip_lib import IsalError

from genorisk.errors import InputError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

LARGEST_TEXT = 2 << 30
_LONGEST_LINE = 64 << 20
_MOST_EVIDENCE = 4 << 20  # Bytes, of a file's encoding.
_DOS_END_OF_FILE = "\x1a"


def read_bytes(path: Path, largest: int = LARGEST_TEXT) -> bytes:
    pieces = []
    with opened(path) as stream:
        while piece := stream.read(1 << 24):
            pieces.append(piece)
            if len(pieces) << 24 > largest:
                raise InputError(
                    f"{path} holds more than {largest >> 30} GB of text. Keep only the rows and columns you need."
                )
    return b"".join(pieces)


def read_lines(path: Path) -> Iterator[bytes]:
    with opened(path) as stream:
        yield from io.BufferedReader(stream, 1 << 20)


def read_pieces(path: Path, size: int) -> Iterator[bytes]:
    with opened(path) as stream:
        while piece := stream.read(size):
            yield piece


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    """A file's contents, unpacked if it is gzip, Zstandard, or a ZIP of one file."""
    try:
        with path.open("rb") as file:
            yield _unpacked(file, path)
    except (EOFError, zlib.error, IsalError, igzip.BadGzipFile, zipfile.BadZipFile, zstd.ZstdError) as error:
        raise InputError(f"{path} is cut off or damaged ({error}). Copy or compress it again.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def read_start(path: Path) -> str:
    """The first lines of a file that has already been read whole; none for data in memory."""
    if not path.is_file():
        return ""
    with opened(path) as stream:
        return stream.read(1 << 16).replace(b"\0", b"").decode(errors="ignore")


def _unpacked(file: io.BufferedReader, path: Path) -> Any:
    start = file.peek(4)
    if start.startswith(b"\x1f\x8b"):
        return igzip.open(file)
    if start.startswith(b"\x28\xb5\x2f\xfd"):
        return zstd.open(file)
    if path.suffix.lower() != ".zip":
        return file
    archive = zipfile.ZipFile(file)
    members = [item for item in archive.infolist() if not item.is_dir() and not item.filename.startswith("__MACOSX")]
    if len(members) != 1 or members[0].flag_bits & 1:
        raise InputError(f"{path} must hold exactly one file, without a password. Unzip it, and name the file to read.")
    return archive.open(members[0])


def read_text(path: Path) -> str:
    data = read_bytes(path)
    with _decoding(path):
        return data.decode(_encoding(io.BytesIO(data), path))


class TextLines:
    """A file's decoded lines, which can be gone through again and again without being held in memory."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._piped = None if path.is_file() else read_bytes(path)  # A pipe can be read only once.
        with self._bytes() as stream:
            self._encoding = _encoding(stream, path)

    def __iter__(self) -> Iterator[str]:
        with self._bytes() as stream, _decoding(self._path), io.TextIOWrapper(stream, self._encoding) as text:
            while line := text.readline(_LONGEST_LINE):
                if len(line) == _LONGEST_LINE:
                    raise InputError(f"{self._path} has a line of over {_LONGEST_LINE >> 20} MB, so it is no table.")
                yield line.rstrip(_DOS_END_OF_FILE)

    def _bytes(self) -> AbstractContextManager[Any]:
        return opened(self._path) if self._piped is None else io.BytesIO(self._piped)


def _encoding(stream: IO[bytes], path: Path) -> str:
    """Judged by the file's start and by those later lines that are not plain ASCII, wherever they are."""
    import chardet

    evidence = bytearray()
    while len(evidence) < _MOST_EVIDENCE and (lines := stream.read(1 << 16) + stream.readline(_MOST_EVIDENCE)):
        if not evidence or b"\0" in lines:  # UTF-16 cannot be taken apart at a byte.
            evidence += lines
        elif not lines.isascii():
            evidence += b"".join(line for line in lines.splitlines(keepends=True) if not line.isascii())
    encoding = chardet.detect(evidence, max_bytes=_MOST_EVIDENCE, prefer_superset=True)["encoding"]
    if encoding is None:
        raise InputError(f"{path} is not a text file. Save it as TSV, CSV or xlsx.")
    return encoding


@contextmanager
def _decoding(path: Path) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not {error.encoding} throughout. Save it again, as UTF-8.") from None


def rounded(table: pl.DataFrame, digits: int = 10) -> pl.DataFrame:
    """People's results to so many significant digits. Ten are enough to check them against any other tool."""
    return table.with_columns(pl.col(pl.Float64).round_sig_figs(digits))


def write_table(table: pl.DataFrame, path: Path, header: bool = True) -> None:
    with path.open("wb") as file:
        write_rows(table, file, header)


def write_rows(table: pl.DataFrame, file: IO[bytes], header: bool) -> None:
    """Nothing is quoted, so IDs come back exactly as they were read, and PLINK accepts them."""
    table = table.with_columns(pl.col(pl.String).str.replace_all(r"[\t\r\n]", " ")).fill_nan(None)
    table.write_csv(file, separator="\t", null_value="NA", quote_style="never", include_header=header)
