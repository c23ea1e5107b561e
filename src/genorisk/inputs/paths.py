"""The paths that a command is given, or data in memory in their place."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from genorisk.errors import InputError
from genorisk.genotypes import Genotypes
from genorisk.options.in_memory import InMemory

PathLike = str | os.PathLike[str]
Paths = PathLike | Iterable[Any] | Genotypes


def as_paths(given: Sequence[Paths]) -> list[Path]:
    """Paths given one by one, or in lists. Genotypes in memory, arrays and tables get a stand-in."""
    paths: list[Path] = []
    for item in given:
        if isinstance(item, str | os.PathLike):
            paths.append(item if isinstance(item, InMemory) else Path(item).expanduser())
        elif isinstance(item, Genotypes) or len(getattr(item, "shape", ())) == 2:
            paths.append(InMemory.of(item))
        elif isinstance(item, Iterable):
            paths += as_paths(list(item))
        else:
            raise InputError(f"Genotypes must be a path, a NumPy array or a table, not {type(item).__name__}.")
    return paths


def as_out(out: PathLike | None) -> Path | None:
    if out == "":
        raise InputError("--out is empty. Say where the results should go.")
    return None if out is None else Path(out).expanduser()
