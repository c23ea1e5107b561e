"""Bytes and text in, tab-separated tables out."""

import gzip
import zlib
from pathlib import Path

import polars as pl

from genorisk.errors import InputError

LARGEST_TEXT = 2 << 30


def read_bytes(path: Path) -> bytes:
    """A file's contents, gunzipped if need be."""
    try:
        with path.open("rb") as file:
            stream = gzip.open(file) if file.peek(2)[:2] == b"\x1f\x8b" else file  # noqa: SIM115
            pieces = []
            while piece := stream.read(1 << 24):
                pieces.append(piece)
                if len(pieces) << 24 > LARGEST_TEXT:
                    raise InputError(f"{path} holds more than 2 GB of text. Keep only the rows and columns you need.")
            return b"".join(pieces)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path} is cut off or damaged ({error}). Copy or compress it again.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def read_text(path: Path) -> str:
    import chardet

    data = read_bytes(path)
    encoding = chardet.detect(data, max_bytes=max(len(data), 1), prefer_superset=True)["encoding"]
    if encoding is None:
        raise InputError(f"{path} is not a text file. Save it as TSV, CSV or xlsx.")
    return data.decode(encoding)


def write_table(table: pl.DataFrame, path: Path, header: bool = True) -> None:
    """Nothing is quoted, so IDs come back exactly as they were read, and PLINK accepts them."""
    table = table.with_columns(pl.col(pl.String).str.replace_all(r"[\t\r\n]", " ")).fill_nan(None)
    with path.open("wb") as file:
        table.write_csv(file, separator="\t", null_value="NA", quote_style="never", include_header=header)
