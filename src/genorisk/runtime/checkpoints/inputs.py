"""Telling whether input files are still the ones that a run started with."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from genorisk.errors import InputError
from genorisk.options.in_memory import InMemory


class Inputs:
    """Files as they were when this was made."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self._found = [(path, _status(path)) for path in paths]

    def fingerprints(self) -> list[tuple[int, ...] | None] | None:
        """For a later run to compare. None if an input is in memory or a pipe, whose content could be anything.

        The time of the inode's last change exposes a rewrite that put the modification time back. Its number
        is left out, since some network file systems give each node their own.
        """
        if any(
            isinstance(path, InMemory) or (found and not stat.S_ISREG(found.st_mode)) for path, found in self._found
        ):
            return None
        return [found and (found.st_size, found.st_mtime_ns, found.st_ctime_ns) for _, found in self._found]

    def check(self) -> None:
        for path, found in self._found:
            if _content(_status(path)) != _content(found):
                raise InputError(f"{path} changed during the run, so there is no result. Run it again.")

    @contextmanager
    def unchanged(self) -> Iterator[None]:
        """Fail at the end if one has changed. That is then also the likely cause of any other failure."""
        try:
            yield
        except Exception:
            self.check()
            raise
        self.check()


def _status(path: Path) -> os.stat_result | None:
    """None for a folder too: the one that options name is scratch space."""
    try:
        found = path.stat()
    except (OSError, ValueError):
        return None
    return None if stat.S_ISDIR(found.st_mode) else found


def _content(found: os.stat_result | None) -> tuple[int, ...]:
    """What a write alters, and a chmod or a new hard link does not."""
    return (found.st_size, found.st_mtime_ns, found.st_ino) if found and stat.S_ISREG(found.st_mode) else ()
