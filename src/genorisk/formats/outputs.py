"""Results appear whole or not at all, and replace nothing but genorisk's own earlier results."""

import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from genorisk.errors import InputError

MANIFEST = ".genorisk-files"
_LOCK = ".genorisk-lock"
_LAST = "metrics.json"  # Its presence marks a finished run.


@contextmanager
def new_folder(out: Path, force: bool, inputs: Sequence[Path]) -> Iterator[Path]:
    """A work folder, `out.partial`, that becomes `out` if the block ends without an error."""
    from filelock import FileLock, Timeout

    _earlier_results(out, force, inputs)  # Refuse before the work, not after it.
    target = out.resolve()
    work = target.with_name(target.name + ".partial")
    if work.is_symlink() or (work.exists() and not (work / _LOCK).exists() and (work.is_file() or any(work.iterdir()))):
        raise InputError(f"{work} is in the way, and is not genorisk's. Move it, or choose another --out.")
    with _parents(work), ExitStack() as stack:
        work.mkdir(exist_ok=True)
        try:
            stack.enter_context(FileLock(work / _LOCK, timeout=0))
        except Timeout:
            raise InputError(
                f"Another genorisk run is writing to {out}. Wait for it, or choose another --out."
            ) from None
        stack.callback(shutil.rmtree, work, ignore_errors=True)
        staged = work / "results"
        shutil.rmtree(staged, ignore_errors=True)  # Left by a run that was killed.
        staged.mkdir()
        yield staged
        names = sorted(path.relative_to(staged).as_posix() for path in staged.rglob("*") if path.is_file())
        (staged / MANIFEST).write_text("".join(f"{name}\n" for name in names), encoding="utf-8")
        if target.exists():
            _replace_in_place(staged, target, names, _earlier_results(out, force, inputs))
        else:
            staged.rename(target)


@contextmanager
def new_files(
    paths: Sequence[Path], force: bool, inputs: Sequence[Path], is_ours: Callable[[Path], bool]
) -> Iterator[list[Path]]:
    """Temporary files that become `paths`. `is_ours` says whether an existing one is genorisk's."""
    for path in filter(Path.exists, paths):
        _refuse_input(path, inputs)
        if path.is_dir():
            raise InputError(f"{path} is a folder. Give --out a file name.")
        if not path.is_file() or not is_ours(path):
            raise InputError(f"{path} exists and is not an earlier result of this command. Choose another --out.")
        if not force:
            raise InputError(f"{path} already exists. Choose another --out, or replace it with --force.")
    temporary = [path.with_name(f"{path.name}.{os.getpid()}.partial") for path in paths]
    with _parents(paths[0]):
        try:
            temporary[0].touch()  # Fail before the work, not after it.
            yield temporary
            for source, path in reversed(list(zip(temporary, paths, strict=True))):
                source.replace(path)
        finally:
            for path in temporary:
                path.unlink(missing_ok=True)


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
            with suppress(OSError):
                parent.rmdir()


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
    # Old and new are both listed meanwhile, so that a run killed here can still be replaced.
    (out / MANIFEST).write_text("".join(f"{name}\n" for name in {*earlier, *names}), encoding="utf-8")
    for name in sorted(earlier, key=lambda name: not name.endswith(_LAST)):
        (out / name).unlink(missing_ok=True)
        with suppress(OSError):
            if Path(name).parent.name:
                (out / name).parent.rmdir()
    for name in [*sorted(names, key=lambda name: name.endswith(_LAST)), MANIFEST]:
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(staged / name, out / name)
