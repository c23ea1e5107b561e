"""What every workflow does around its recipe: take paths, claim the output, run, publish."""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from genorisk import parallel
from genorisk.errors import InputError
from genorisk.formats.genotype_files import files_of
from genorisk.formats.outputs import new_folder
from genorisk.genotypes import Genotypes
from genorisk.options.base import Running
from genorisk.options.held import Held

PathLike = str | os.PathLike[str]
Paths = PathLike | Iterable[Any] | Genotypes


def as_paths(given: Sequence[Paths]) -> list[Path]:
    """Paths given one by one, or in lists. Genotypes in memory, arrays and tables get a stand-in."""
    paths: list[Path] = []
    for item in given:
        if isinstance(item, str | os.PathLike):
            paths.append(item if isinstance(item, Held) else Path(item).expanduser())
        elif isinstance(item, Genotypes) or len(getattr(item, "shape", ())) == 2:
            paths.append(Held.of(item))
        elif isinstance(item, Iterable):
            paths += as_paths(list(item))
        else:
            raise InputError(f"Genotypes must be a path, a NumPy array or a table, not {type(item).__name__}.")
    return paths


def as_out(out: PathLike | None) -> Path | None:
    if out == "":
        raise InputError("--out is empty. Say where the results should go.")
    return None if out is None else Path(out).expanduser()


@contextmanager
def running(options: Running) -> Iterator[None]:
    """Start the threads. A full disk or a forbidden folder is the user's to mend, so it is an `InputError`."""
    try:
        with parallel.running(options.threads, options.memory, options.quiet):
            yield
    except OSError as error:
        raise InputError(f"{error.strerror or error}" + (f": {error.filename}" if error.filename else "")) from error


@contextmanager
def folder_job(out: Path | None, genotypes: Sequence[Path], options: Running) -> Iterator[Path | None]:
    """Run, with a folder that becomes `out` on success; or with none, if there is no `out`."""
    inputs = [*files_of(genotypes), *options.files()]
    with running(options), nullcontext() if out is None else new_folder(out, options.force, inputs) as folder:
        yield folder


def write_json(document: dict[str, Any], path: Path) -> None:
    path.write_text(json.dumps(document, indent=2, allow_nan=False) + "\n", encoding="utf-8")
