"""What every workflow does around its recipe: take paths, claim the output, run, publish."""

import json
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import Any

from genorisk.errors import InputError
from genorisk.formats.genotypes.genotype_files import files_of
from genorisk.formats.outputs import checkpoint_folder, new_files, new_folder
from genorisk.jobs.memory_estimate import memory_estimate_for
from genorisk.options.base import Running
from genorisk.runtime import parallel
from genorisk.runtime.checkpoints import resuming
from genorisk.runtime.checkpoints.inputs import Inputs


@contextmanager
def running(options: Running) -> Iterator[None]:
    """Start the threads. A full disk or a forbidden folder is the user's to mend, so it is an `InputError`."""
    try:
        with parallel.running(
            options.threads, options.memory, options.quiet, options.cluster, memory_estimate_for(options)
        ):
            yield
    except OSError as error:
        cause = f"{error.strerror or error}" + (f": {error.filename}" if error.filename else "")
        raise InputError(". ".join([cause, *getattr(error, "__notes__", [])])) from error


@contextmanager
def folder_job(
    out: Path | None, genotypes: Sequence[Path], options: Running, resumable: bool = False
) -> Iterator[Path | None]:
    """Run, with a folder that becomes `out` on success; or with none, if there is no `out`.

    The folder is marked as the work of the command that the options are named after: `train` for `TrainOptions`.
    """
    command = "demo" if type(options) is Running else type(options).__name__.removesuffix("Options").lower()
    files = [*files_of(genotypes), *options.files()]
    inputs = watch(files)
    with running(options), ExitStack() as stack:
        folder = out and stack.enter_context(new_folder(out, command, options.force, files, resumable))
        if resumable and folder and (fingerprints := inputs.fingerprints()):
            stack.enter_context(
                resuming(checkpoint_folder(folder), [fingerprints, options], inputs.check, options.quiet)
            )
        with inputs.unchanged():
            yield folder


@contextmanager
def file_job(
    outs: Sequence[Path], files: Sequence[Path], options: Running, is_ours: Callable[[Path], bool]
) -> Iterator[list[Path]]:
    """Run on the input `files`, with temporary files that become `outs`, if any, on success."""
    claim = new_files(outs, options.force, files, is_ours) if outs else nullcontext(list[Path]())
    with running(options), claim as temporary, watch(files).unchanged():
        yield temporary


def watch(files: Sequence[Path]) -> Inputs:
    """The files as they are now, with any indexes that they are read through."""
    indexes = [Path(f"{file}{suffix}") for file in files for suffix in (".tbi", ".csi", ".bgi")]
    return Inputs([*files, *filter(os.path.isfile, indexes)])


def write_json(document: dict[str, Any], path: Path) -> None:
    path.write_text(json.dumps(document, indent=2, allow_nan=False) + "\n", encoding="utf-8")
