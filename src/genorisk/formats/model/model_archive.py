"""The members of a model file, read within limits: the file may come from anyone."""

import json
import math
import zipfile
from contextlib import suppress
from dataclasses import is_dataclass
from pathlib import Path
from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np
import polars as pl

from genorisk.errors import InputError
from genorisk.model import VARIANT_KEY, Axes, Linkage, Windows
from genorisk.model.consistency import LARGEST_NUMBER

WINDOW_CELLS = [f"copies_{before}{after}" for before in "012N" for after in "012N"]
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

    def check_sums(self, sums: dict[str, int | None]) -> None:
        """A table that was cut or edited and zipped again has a sound checksum of its own, but not the document's."""
        if any(expected != self._archive.getinfo(name).CRC for name, expected in sums.items()):
            raise ValueError("checksum")

    def axes(self, limits: list[list[float]] | None) -> Axes | None:
        if limits is None:
            return None
        table = self.table("axes.tsv")
        names = [f"loading{i}" for i in range(1, len(limits[0]))]
        loadings = np.array([table[name].to_numpy() for name in names]).reshape(len(names), len(table)).T
        return Axes(table.drop(names), loadings, np.array(limits, float))

    def windows(self, weight: np.ndarray | None = None) -> Windows:
        table = self.table("windows.tsv")
        expected = table.select(WINDOW_CELLS).to_numpy().reshape(-1, 4, 4)
        return Windows(self.table("neighbours.tsv"), expected, table["weight"].to_numpy() if weight is None else weight)

    def linkage(self, name: str = "linkage.tsv") -> Linkage:
        schema = {"first": pl.Int64, "second": pl.Int64, "correlation": pl.Float64}
        table = pl.read_csv(self._read(name), separator="\t", schema=schema)
        return Linkage(*(column.to_numpy() for column in table))

    def numbers(self, name: str) -> np.ndarray:
        """A member that is nothing but little-endian doubles."""
        values = np.frombuffer(self._read(name), "<f8")
        if not (np.abs(values) < LARGEST_NUMBER).all():
            raise ValueError(name)
        return values

    def table(self, name: str) -> pl.DataFrame:
        """`VARIANT_KEY`, then numbers. Only `allele_is_ref` is Boolean, and may be unknown."""
        data = self._read(name)
        header = data[: data.index(b"\n", 0, _LONGEST_HEADER)].decode().split("\t")
        # Empty cells cost far more memory than bytes, so they are refused before parsing.
        if header[: len(VARIANT_KEY)] != VARIANT_KEY or len(data) < 2 * len(header) * data.count(b"\n"):
            raise ValueError(name)
        types = dict.fromkeys(header, pl.Float64) | dict.fromkeys(_TEXT_COLUMNS, pl.String) | {"pos": pl.Int64}
        schema = {name: pl.Boolean if name == "allele_is_ref" else kind for name, kind in types.items()}
        table = pl.read_csv(data, separator="\t", schema=schema)
        if any(column.has_nulls() for column in table if column.dtype != pl.Boolean):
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


def typed(kind: Any, value: Any) -> Any:
    """A JSON value as the type that a model holds it in. Raises `TypeError` or `ValueError` if it is no such thing."""
    container, parts = get_origin(kind), get_args(kind)
    if container is UnionType:
        for part in parts:
            with suppress(TypeError):
                return typed(part, value)
    elif container in (list, tuple) and isinstance(value, list):
        kinds = parts if container is tuple and ... not in parts else [parts[0]] * len(value)
        return container(typed(part, item) for part, item in zip(kinds, value, strict=True))
    elif container is dict and isinstance(value, dict):
        return {key: typed(parts[1], item) for key, item in value.items()}
    elif isinstance(kind, type) and is_dataclass(kind) and isinstance(value, dict):
        hints = get_type_hints(kind)
        return kind(**{name: typed(hints[name], item) for name, item in value.items()})
    elif kind is float and type(value) in (int, float) and abs(value) < LARGEST_NUMBER:
        return float(value)
    elif kind is not float and type(value) is kind:
        return value
    raise TypeError(kind)


def _finite(text: str) -> float:
    if not math.isfinite(value := float(text)):
        raise ValueError(text)
    return value
