"""Results appear whole or not at all, and replace nothing but the same command's earlier results."""

import os
import shutil
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from genorisk.errors import InputError, naming_full_disk
from genorisk.runtime.locks import LOCK, locked

MANIFEST = ".genorisk-files"
_WRITTEN_BY = "# written by genorisk "
_CHECKPOINTS = "genorisk-checkpoints"
_INCOMING = ".genorisk-incoming"
_LAST = "metrics.json"  # Its presence marks a finished run.
# Version 0.1 did not record the command. The first of these files that a folder lists gives it away.
_TELLTALE_FILES = {
    "data/cohort.bed": "demo",
    "models.tsv": "compare",
    "scan.tsv": "scan",
    "keep.txt": "qc",
    "variants.tsv": "validate",
    "model.genorisk": "train",
}


@dataclass(frozen=True)
class _Manifest:
    """The files that a command wrote in a folder."""

    command: str | None
    names: list[str]

    @classmethod
    def of(cls, folder: Path) -> Self:
        try:
            lines = (folder / MANIFEST).read_text(encoding="utf-8").splitlines()
        except OSError:
            lines = []
        if lines and lines[0].startswith(_WRITTEN_BY):
            return cls(lines[0].removeprefix(_WRITTEN_BY), lines[1:])
        return cls(next((command for name, command in _TELLTALE_FILES.items() if name in lines), None), lines)

    @property
    def author(self) -> str:
        return f"genorisk {self.command}" if self.command else "another command"


@contextmanager
def new_folder(out: Path, command: str, force: bool, inputs: Sequence[Path], resumable: bool = False) -> Iterator[Path]:
    """A folder in `out.partial` that becomes `out` if the block ends without an error."""
    _earlier_results(out, command, force, inputs)  # Refuse before the work, not after it.
    target = out.resolve()
    with _staging(target, out, resumable) as (staged, check_lock):
        yield staged
        check_lock()
        names = sorted(path.relative_to(staged).as_posix() for path in staged.rglob("*") if path.is_file())
        manifest = _Manifest(command, names)
        _write_manifest(staged / MANIFEST, manifest)
        if target.exists():
            _replace_in_place(staged, target, manifest, _earlier_results(out, command, force, inputs))
        else:
            staged.rename(target)


def checkpoint_folder(staged: Path) -> Path:
    """Beside what `new_folder` gave. It outlasts a run that fails through no mistake of the user's."""
    return staged.with_name(_CHECKPOINTS)


@contextmanager
def new_files(
    paths: Sequence[Path], force: bool, inputs: Sequence[Path], is_ours: Callable[[Path], bool]
) -> Iterator[list[Path]]:
    """Temporary files that become `paths`, the first of them last. `is_ours` says if an existing one is genorisk's.

    One that is never written leaves no file, and no earlier one.
    """

    def refuse_existing() -> None:
        for path in filter(Path.exists, paths):
            _refuse_input(path, inputs)
            if path.is_dir():
                raise InputError(f"{path} is a folder. Give --out a file name.")
            _refuse_listed(path)
            if not path.is_file() or not is_ours(path):
                raise InputError(f"{path} exists and is not an earlier result of this command. Choose another --out.")
            if not force:
                raise InputError(f"{path} already exists. Choose another --out, or replace it with --force.")

    refuse_existing()  # Before the work, not only after it.
    with _staging(paths[0], paths[0]) as (staged, check_lock):
        temporary = [staged / f"{path.name}.partial" for path in paths]
        yield temporary
        check_lock()
        refuse_existing()
        if len(paths) > 1:  # A kill in between must not leave a full set that is partly old and partly new.
            paths[0].unlink(missing_ok=True)
        for source, path in reversed(list(zip(temporary, paths, strict=True))):
            if source.exists():
                source.replace(path)
            else:
                path.unlink(missing_ok=True)


@contextmanager
def _staging(target: Path, out: Path, resumable: bool = False) -> Iterator[tuple[Path, Callable[[], None]]]:
    """An empty folder in `target.partial`, which is locked meanwhile, and a check that it still is.

    `out` is the user's name for `target`. A job that is not `resumable` leaves another's checkpoints alone.
    """
    work = target.with_name(target.name + ".partial")
    ours = (work / LOCK).exists() or (work / _CHECKPOINTS).exists()
    if work.is_symlink() or (work.exists() and not ours and (work.is_file() or any(work.iterdir()))):
        raise InputError(f"{work} is in the way, and is not genorisk's. Move it, or choose another --out.")
    busy = f"Another genorisk run is writing to {out}. Wait for it, or choose another --out."
    with _parents(work), ExitStack() as stack:
        work.mkdir(exist_ok=True)
        stack.callback(_remove_if_empty, work)
        # The lock goes last, since it marks the folder as genorisk's.
        check_lock = stack.enter_context(locked(work, busy))
        if resumable:
            stack.enter_context(_checkpoints_kept(work / _CHECKPOINTS))
        for left in work.glob("results*"):  # By a run that was killed.
            shutil.rmtree(left, ignore_errors=True)
        staged = work / f"results-{uuid.uuid4().hex[:8]}"  # A run that has lost its lock must not write into ours.
        stack.callback(shutil.rmtree, staged, ignore_errors=True)
        staged.mkdir()
        with naming_full_disk(out.absolute(), "--out"):
            yield staged, check_lock


@contextmanager
def _checkpoints_kept(folder: Path) -> Iterator[None]:
    """Success removes them all, and a user's mistake only this run's: a mistyped rerun must not cost hours."""
    earlier = set(folder.glob("*"))
    try:
        yield
    except BaseException as error:
        mistake = isinstance(error, InputError)
        for path in set(folder.glob("*")) - earlier if mistake else ():
            path.unlink()
        _remove_if_empty(folder)
        if folder.exists() and not mistake:
            error.add_note(f"Finished stages are kept in {folder.parent}: run the same command to continue.")
        raise
    shutil.rmtree(folder, ignore_errors=True)


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def starts_with(path: Path, text: str) -> bool:
    """Whether a file is there and has this header."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(text)) == text.encode()


@contextmanager
def _parents(path: Path) -> Iterator[None]:
    """Create the folders above a path, and take them away again if they stay empty."""
    created = [parent for parent in path.absolute().parents if not parent.exists()]
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        yield
    finally:
        for parent in created:
            _remove_if_empty(parent)


def _refuse_input(path: Path, inputs: Sequence[Path]) -> None:
    if any(item.exists() and path.samefile(item) for item in inputs):
        raise InputError(f"{path} is an input of this run, and would be replaced. Choose another --out.")


def _refuse_listed(path: Path) -> None:
    """A file among a folder's results is that command's, even if it looks like another's."""
    whole = path.resolve()
    for folder in whole.parents:
        if whole.relative_to(folder).as_posix() in (manifest := _Manifest.of(folder)).names:
            raise InputError(f"{path} is a result of {manifest.author}, which alone replaces it. Choose another --out.")


def _earlier_results(out: Path, command: str, force: bool, inputs: Sequence[Path]) -> list[str]:
    """The files of an earlier run that may be replaced."""
    if not out.exists():
        return []
    if not out.is_dir():
        raise InputError(f"{out} is a file. Give --out the name of a new folder.")
    manifest, whole = _Manifest.of(out), out.resolve()
    names = [name for name in manifest.names if (out / name).is_file() and (out / name).resolve().is_relative_to(whole)]
    for name in names if force else ():
        _refuse_input(out / name, inputs)
    if names and manifest.command != command:
        raise InputError(
            f"{out} holds the results of {manifest.author}, which {command} does not replace, even with --force. "
            "Choose another --out."
        )
    if not force:
        raise InputError(f"{out} already exists. Choose another --out, or replace genorisk's files in it with --force.")
    return names


def _replace_in_place(staged: Path, out: Path, manifest: _Manifest, earlier: list[str]) -> None:
    names = manifest.names
    for name in names:
        blocked = any((out / parent).is_file() for parent in Path(name).parents)
        if blocked or (name not in earlier and os.path.lexists(out / name)):
            raise InputError(
                f"{out / name} is not genorisk's, so --force leaves it alone. Move it, or choose another --out."
            )
    # All that needs space happens before anything is removed. `out` may be on a disk of its own.
    incoming = out / _INCOMING
    shutil.rmtree(incoming, ignore_errors=True)
    try:
        shutil.move(staged, incoming)
        for name in names:
            (out / name).parent.mkdir(parents=True, exist_ok=True)
        # Old and new are both listed meanwhile, so that a run killed here can still be replaced.
        _write_manifest(incoming / _INCOMING, replace(manifest, names=sorted({*earlier, *names})))
        (incoming / _INCOMING).replace(out / MANIFEST)
        for name in sorted(earlier, key=lambda name: not name.endswith(_LAST)):
            (out / name).unlink(missing_ok=True)
        for name in [*sorted(names, key=lambda name: (name.endswith(_LAST), name == _LAST)), MANIFEST]:
            (incoming / name).replace(out / name)
    finally:
        shutil.rmtree(incoming, ignore_errors=True)
    for name in earlier:
        _remove_if_empty((out / name).parent)


def _write_manifest(path: Path, manifest: _Manifest) -> None:
    lines = [f"{_WRITTEN_BY}{manifest.command}", *manifest.names]
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
