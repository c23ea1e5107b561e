"""Saved LD: a ZIP archive of a JSON document, a Parquet table of variants, and each region's correlations."""

import io
import json
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from genorisk.errors import InputError
from genorisk.ld.matrix import LARGEST_BLOCK, Blocks, Ld, count_pairs
from genorisk.model import VARIANT_KEY
from genorisk.options.in_memory import InMemory

SUFFIX = ".genorisk-ld"
FILE_NAME = f"panel{SUFFIX}"
_FORMAT, _VERSION = "genorisk LD", 1
_CORRELATION = np.dtype("<i2")


def saved_ld_path(path: Path) -> Path | None:
    """The file that a path means, if that is saved LD or a folder that holds some."""
    if isinstance(path, InMemory):
        return None
    if (path / FILE_NAME).is_file():
        return path / FILE_NAME
    return path if path.suffix == SUFFIX else None


def save_ld(ld: Ld, variants: pl.DataFrame, path: Path) -> None:
    """`variants` are the LD's, with any further columns that the matcher needs."""
    document = {"format": _FORMAT, "format_version": _VERSION, "people": ld.n_people, "edges": ld.edges.tolist()}
    table = io.BytesIO()
    variants.drop("row").write_parquet(table)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(zipfile.ZipInfo("ld.json"), json.dumps(document))
        archive.writestr(zipfile.ZipInfo("variants.parquet"), table.getvalue())
        regions = ld.map(_as_bytes, dict.fromkeys(range(len(ld.regions))), "Saving LD")
        for edges, data in zip(ld.regions, regions, strict=True):
            archive.writestr(zipfile.ZipInfo(_member(edges)), data)


def _as_bytes(blocks: Blocks, _: None) -> bytes:
    return blocks.triangles.astype(_CORRELATION, copy=False).tobytes()


def _member(edges: np.ndarray) -> str:
    return f"correlations/{edges[0]}-{edges[-1]}"


def load_ld(path: Path) -> Ld:
    """Correlations are read when they are needed."""
    with _reading(path), zipfile.ZipFile(path) as archive:
        document = json.loads(archive.read("ld.json"))
        if document["format"] != _FORMAT:
            raise ValueError("format")
        if document["format_version"] != _VERSION:
            raise InputError(f"{path} was saved by a later genorisk. Upgrade genorisk, or give --ld the genotypes.")
        variants = pl.read_parquet(io.BytesIO(archive.read("variants.parquet")))
        edges, n_people = np.array(document["edges"], np.int64), int(document["people"])
        sizes = np.diff(edges)
        numbers = pl.col("frequency").is_between(0, 1, "none") & pl.col("variance").is_between(0, 1.01, "right")
        whole = edges[0] == 0 and edges[-1] == len(variants) and sizes.min() > 0 and sizes.max() <= LARGEST_BLOCK
        complete = len(variants.filter(numbers).drop_nulls(VARIANT_KEY)) == len(variants)
        if not (whole and complete and n_people > 2):
            raise ValueError("contents")
    return Ld(variants.with_columns(row=pl.int_range(pl.len())), edges, n_people, _Saved(path.absolute()))


@dataclass(frozen=True, eq=False)
class _Saved:
    path: Path
    on_disk = True

    @cached_property
    def _archive(self) -> zipfile.ZipFile:
        return zipfile.ZipFile(self.path)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Saved, (self.path,)

    def triangles(self, edges: np.ndarray) -> np.ndarray:
        with _reading(self.path):
            member = self._archive.getinfo(_member(edges))
            if member.file_size != _CORRELATION.itemsize * count_pairs(edges):
                raise ValueError("size")
            return np.frombuffer(self._archive.read(member), _CORRELATION).astype(np.int16)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (FileNotFoundError, PermissionError) as error:
        raise InputError(f"Cannot read the LD {path}: {error.strerror}.") from None
    except (zipfile.BadZipFile, EOFError, LookupError, TypeError, ValueError, pl.exceptions.PolarsError):
        raise InputError(
            f"{path} is damaged, or is not LD that genorisk saved. Save it again with derive --save-ld."
        ) from None
