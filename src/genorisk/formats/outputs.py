"""Results appear whole or not at all, and replace nothing but genorisk's own earlier results."""

import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from genorisk.errors import InputError

MANIFEST = ".genorisk-files"
_LOCK = ".genorisk-lock"
_CHECKPOINTS = "genorisk-checkpoints"
_INCOMING = ".genorisk-incoming"
_LAST = "metrics.json"  # Its presence marks a finished run.


@contextmanager
def new_folder(out: Path, force: bool, inputs: Sequence[Path]) -> Iterator[Path]:
    """A folder in `out.partial` that becomes `out` if the block ends without an error."""
    _earlier_results(out, force, inputs)  # Refuse before the work, not after it.
    target = out.resolve()
    with _staging(target, out) as staged:
        yield staged
        names = sorted(path.relative_to(staged).as_posix() for path in staged.rglob("*") if path.is_file())
        _write_manifest(staged / MANIFEST, names)
        if target.exists():
            _replace_in_place(staged, target, names, _earlier_results(out, force, inputs))
        else:
            staged.rename(target)


def checkpoint_folder(staged: Path) -> Path:
    """Beside what `new_folder` gave. It outlasts a run that fails through no mistake of the user's."""
    return staged.with_name(_CHECKPOINTS)


@contextmanager
def new_files(
    paths: Sequence[Path], force: bool, inputs: Sequence[Path], is_ours: Callable[[Path], bool]
) -> Iterator[list[Path]]:
    """Temporary files that become `paths`, the first of them last. `is_ours` says if an existing one is genorisk's."""

    def refuse_existing() -> None:
        for path in filter(Path.exists, paths):
            _refuse_input(path, inputs)
            if path.is_dir():
                raise InputError(f"{path} is a folder. Give --out a file name.")
            if not path.is_file() or not is_ours(path):
                raise InputError(f"{path} exists and is not an earlier result of this command. Choose another --out.")
            if not force:
                raise InputError(f"{path} already exists. Choose another --out, or replace it with --force.")

    refuse_existing()  # Before the work, not only after it.
    with _staging(paths[0], paths[0]) as staged:
        temporary = [staged / f"{path.name}.partial" for path in paths]
        yield temporary
        refuse_existing()
        if len(paths) > 1:  # A kill in between must not leave a full set that is partly old and partly new.
            paths[0].unlink(missing_ok=True)
        for source, path in reversed(list(zip(temporary, paths, strict=True))):
            source.replace(path)


@contextmanager
def _staging(target: Path, out: Path) -> Iterator[Path]:
    """An empty folder in `target.partial`, which is locked meanwhile. `out` is the user's name for `target`."""
    from filelock import FileLock, Timeout

    work = target.with_name(target.name + ".partial")
    ours = (work / _LOCK).exists() or (work / _CHECKPOINTS).exists()
    if work.is_symlink() or (work.exists() and not ours and (work.is_file() or any(work.iterdir()))):
        raise InputError(f"{work} is in the way, and is not genorisk's. Move it, or choose another --out.")
    with _parents(work), ExitStack() as stack:
        work.mkdir(exist_ok=True)
        stack.callback(_remove_if_empty, work)
        try:
            stack.enter_context(FileLock(work / _LOCK, timeout=0))
        except Timeout:
            raise InputError(
                f"Another genorisk run is writing to {out}. Wait for it, or choose another --out."
            ) from None
        # The lock goes last, since it marks the folder as genorisk's.
        stack.callback(_remove_lock, work / _LOCK)
        staged = work / "results"
        stack.enter_context(_checkpoints_kept(checkpoint_folder(staged)))
        stack.callback(shutil.rmtree, staged, ignore_errors=True)
        shutil.rmtree(staged, ignore_errors=True)  # Left by a run that was killed.
        staged.mkdir()
        yield staged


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


def _remove_lock(path: Path) -> None:
    with suppress(OSError):
        path.unlink()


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


def _earlier_results(out: Path, force: bool, inputs: Sequence[Path]) -> list[str]:
    """The files of an earlier run that may be replaced."""
    if not out.exists():
        return []
    if not out.is_dir():
        raise InputError(f"{out} is a file. Give --out the name of a new folder.")
    if not force:
        raise InputError(f"{out} already exists. Choose another --out, or replace genorisk's files in it with --force.")
    listed = (out / MANIFEST).read_text(encoding="utf-8").splitlines() if (out / MANIFEST).is_file() else []
    names = [name for name in listed if (out / name).is_file() and (out / name).resolve().is_relative_to(out.resolve())]
    for name in names:
        _refuse_input(out / name, inputs)
    return names


def _replace_in_place(staged: Path, out: Path, names: list[str], earlier: list[str]) -> None:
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
        _write_manifest(incoming / _INCOMING, sorted({*earlier, *names}))
        (incoming / _INCOMING).replace(out / MANIFEST)
        for name in sorted(earlier, key=lambda name: not name.endswith(_LAST)):
            (out / name).unlink(missing_ok=True)
        for name in [*sorted(names, key=lambda name: (name.endswith(_LAST), name == _LAST)), MANIFEST]:
            (incoming / name).replace(out / name)
    finally:
        shutil.rmtree(incoming, ignore_errors=True)
    for name in earlier:
        _remove_if_empty((out / name).parent)


def _write_manifest(path: Path, names: list[str]) -> None:
    path.write_text("".join(f"{name}\n" for name in names), encoding="utf-8")
