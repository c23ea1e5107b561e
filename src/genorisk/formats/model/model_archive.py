"""The members of a model file, read within limits: the file may come from anyone."""

import json
import math
import zipfile
from pathlib import Path
from typing import Any

import polars as pl

from genorisk.errors import InputError
from genorisk.model import VARIANT_KEY

LARGEST = 2 << 30
_LARGEST_DOCUMENT = 16 << 20
_MOST_COMPRESSION = 100  # Real tables shrink less than tenfold.
_SMALL = 1 << 20
_LONGEST_HEADER = 4096
_TEXT_COLUMNS = [name for name in VARIANT_KEY if name != "pos"]


def oversized(path: Path, reason: str) -> InputError:
    return InputError(f"{path} is too large for a genorisk model: {reason}. Give the file as train wrote it.")


class ModelArchive:
    """Raises `InputError` for what is too large, and `ValueError` or a library's own error for what is damaged."""

    def __init__(self, archive: zipfile.ZipFile, path: Path) -> None:
        self._archive, self._path = archive, path

    def document(self, name: str) -> Any:
        if self._archive.getinfo(name).file_size > _LARGEST_DOCUMENT:
            raise oversized(self._path, f"{name} is over {_LARGEST_DOCUMENT >> 20} MB")
        return json.loads(self._read(name), parse_float=_finite, parse_constant=_finite)

    def check_size(self) -> None:
        if sum(member.file_size for member in self._archive.infolist()) > LARGEST:
            raise oversized(self._path, f"it unpacks to over {LARGEST >> 30} GB")

    def table(self, name: str) -> pl.DataFrame:
        """`VARIANT_KEY`, then numbers."""
        data = self._read(name)
        header = data[: data.index(b"\n", 0, _LONGEST_HEADER)].decode().split("\t")
        # Empty cells cost far more memory than bytes, so they are refused before parsing.
        if header[: len(VARIANT_KEY)] != VARIANT_KEY or len(data) < 2 * len(header) * data.count(b"\n"):
            raise ValueError(name)
        types = dict.fromkeys(header, pl.Float64) | dict.fromkeys(_TEXT_COLUMNS, pl.String) | {"pos": pl.Int64}
        table = pl.read_csv(data, separator="\t", schema=types)
        if any(column.has_nulls() for column in table):
            raise ValueError(name)
        return table

    def _read(self, name: str) -> bytes:
        member = self._archive.getinfo(name)
        # Only for these two does zipfile stop at the size asked for, whatever the stream holds.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError(name)
        packed = min(member.compress_size, self._path.stat().st_size)
        if member.file_size > max(_SMALL, _MOST_COMPRESSION * packed):
            raise oversized(self._path, f"{name} unpacks to over {_MOST_COMPRESSION} times its size")
        with self._archive.open(member) as stream:
            return stream.read(member.file_size + 1)


def _finite(text: str) -> float:
    if not math.isfinite(value := float(text)):
        raise ValueError(text)
    return value
