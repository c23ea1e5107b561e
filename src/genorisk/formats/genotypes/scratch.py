"""Temporary folders for decoded genotypes. A run that is killed cannot remove its own, so the next one does."""

import platform
import shutil
import tempfile
import zlib
from contextlib import suppress
from pathlib import Path

from genorisk.runtime import parallel

_LOCK = ".genorisk-lock"
_CLAIMED = ".genorisk-claimed"  # Made once the lock is held, so that a folder being set up is not taken for dead.


def scratch_home(chosen: Path | None) -> Path:
    """A cluster's workers do not share this machine's temporary folder, but usually do its working one."""
    home = (chosen or (Path.cwd() if parallel.on_cluster() else Path(tempfile.gettempdir()))).absolute()
    home.mkdir(parents=True, exist_ok=True)
    return home


class ScratchFolder(tempfile.TemporaryDirectory[str]):
    """Private, and locked while this object lives."""

    def __init__(self, parent: Path) -> None:
        from filelock import FileLock

        # Only this machine's folders are judged: some shared file systems do not show one node another's locks.
        prefix = f"genorisk-{zlib.crc32(platform.node().encode()):08x}-"
        for folder in parent.glob(f"{prefix}*"):
            with suppress(OSError):  # In use, or someone else's.
                if not folder.is_symlink() and (folder / _CLAIMED).exists():
                    with FileLock(folder / _LOCK, timeout=0):
                        shutil.rmtree(folder)
        super().__init__(prefix=prefix, dir=parent, ignore_cleanup_errors=True)
        self._lock = FileLock(Path(self.name, _LOCK), timeout=0, thread_local=False)
        with suppress(OSError):  # Where there are no locks, the folder is never claimed and never judged.
            self._lock.acquire()
            Path(self.name, _CLAIMED).touch()
