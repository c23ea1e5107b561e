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
from genorisk.options.base import Running

PathLike = str | os.PathLike[str]
Paths = PathLike | Iterable[PathLike]


def as_paths(given: Sequence[Paths]) -> list[Path]:
    """Paths given one by one, or in lists."""
    groups = ([item] if isinstance(item, str | os.PathLike) else item for item in given)
    return [Path(path).expanduser() for group in groups for path in group]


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
