"""One run at a time in a folder, on any file system. A run that is killed blocks nobody."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from genorisk.errors import InputError

LOCK = ".genorisk-lock"
_LEASE = ".genorisk-lease"
_LEASE_SECONDS = 15.0  # A holder on another node that has given no sign of life for this long is dead.


@contextmanager
def locked(folder: Path, busy: str) -> Iterator[Callable[[], None]]:
    """Hold `folder`, or refuse with the message `busy`. Yields a check that refuses likewise if the hold was lost.

    Many clusters' file systems have no `flock`. There the holder keeps renewing a lease, which it loses if it is
    suspended for long while another run asks.
    """
    from filelock import BaseFileLock, FileLock, SoftFileLease, Timeout

    lock: BaseFileLock = FileLock(folder / LOCK, timeout=0, fallback_to_soft=False)
    try:
        try:
            lock.acquire()
        except Timeout:
            raise
        except OSError:  # ENOSYS, ENOLCK or EOPNOTSUPP. Any other fault recurs below.
            (folder / LOCK).touch()
            lock = SoftFileLease(folder / _LEASE, lease_duration=_LEASE_SECONDS, timeout=1.2 * _LEASE_SECONDS)
            lock.acquire()
    except Timeout:
        raise InputError(busy) from None

    def is_held() -> bool:
        return not isinstance(lock, SoftFileLease) or bool(lock.owner and lock.owner.token == lock.token)

    def check() -> None:
        if not is_held():
            raise InputError(busy)

    try:
        yield check
    finally:
        with suppress(OSError):
            if is_held():
                (folder / LOCK).unlink()
        lock.release()
