"""What a checkpoint is filed under: a digest of everything that could change it."""

import hashlib
import sys
from collections.abc import Iterable, Sequence
from dataclasses import fields, is_dataclass
from functools import partial
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
import numpy as np
import polars as pl
import scipy

from genorisk.options.base import Options

_PLAIN = (type(None), bool, int, float, str, np.generic)


def digest(parts: Iterable[Any]) -> str:
    """Of the content of arrays, tables, options, dataclasses and functions, however they are nested.

    What reads files, such as genotypes, counts by its type alone: the job's own key covers the files.
    """
    known: dict[int, tuple[bytes, Any]] = {}  # Each object is kept alive, so that no other can take its id.

    def digest_of(part: Any) -> bytes:
        if isinstance(part, _PLAIN):
            return f"{part!r}\n".encode()
        if id(part) not in known:
            hasher = hashlib.sha256(type(part).__name__.encode())
            if isinstance(part, np.ndarray):
                hasher.update(f"{part.dtype.str}{part.shape}".encode())
                hasher.update(np.ascontiguousarray(part).reshape(-1).view(np.uint8).data)
            else:
                hasher.update(b"".join(map(digest_of, _contents(part))))
            known[id(part)] = hasher.digest(), part
        return known[id(part)][0]

    return digest_of(list(parts)).hex()[:32]


def _contents(part: Any) -> Iterable[Any]:
    if isinstance(part, Path):
        return [part.name]
    if hasattr(part, "read"):
        return ()
    if isinstance(part, Options):
        return part.recorded().items()
    if isinstance(part, pl.DataFrame):
        return part.columns, part.hash_rows().to_numpy() if part.width else None
    if isinstance(part, dict):
        return part.items()
    if isinstance(part, list | tuple | range):
        return part
    if isinstance(part, partial):
        return part.func, part.args, part.keywords
    if isinstance(part, FunctionType):
        return part.__module__, part.__qualname__
    return [getattr(part, item.name) for item in fields(part)] if is_dataclass(part) else ()


def software() -> Sequence[Any]:
    """The source stands for genorisk's version, since installs from different commits can share a number."""
    files = sorted(Path(__file__).parents[2].rglob("*.py"))
    source = hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
    return [source, sys.version_info[:3], *(library.__version__ for library in (numba, np, pl, scipy))]
