"""What a checkpoint is filed under: a digest of everything that could change it."""

import hashlib
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numba
import numpy as np
import polars as pl
import scipy

from genorisk.options.base import Options


def digest(parts: Iterable[Any]) -> str:
    """Of arrays, options, and values that their `repr` spells out."""
    hasher = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            hasher.update(part.tobytes())
            part = (part.dtype.str, part.shape)
        elif isinstance(part, Options):
            part = part.recorded()
        hasher.update(f"{part!r}\n".encode())
    return hasher.hexdigest()[:32]


def software() -> Sequence[Any]:
    """The source stands for genorisk's version, since installs from different commits can share a number."""
    files = sorted(Path(__file__).parents[2].rglob("*.py"))
    source = hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
    return [source, sys.version_info[:3], *(library.__version__ for library in (numba, np, pl, scipy))]
