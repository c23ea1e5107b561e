"""Maps a function over variant blocks or folds, in order, on threads.

Results never depend on the thread count: callers choose the pieces, this module only decides how
many are in flight, and BLAS is held to one thread because its last bits vary with more.
"""

import os
import sys
import zlib
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import scipy.linalg  # noqa: F401  Kernels call SciPy's BLAS, which must be loaded to be limited.
from threadpoolctl import threadpool_limits

Item = TypeVar("Item")
Value = TypeVar("Value")

_BYTES_PER_THREAD = 256 << 20


@dataclass(frozen=True)
class _Workers:
    pool: ThreadPoolExecutor | None = None
    threads: int = 1
    bars: Any = None


_SERIAL = _Workers()
# Pool threads see the default, so a map inside a map runs serially and cannot deadlock.
_workers: ContextVar[_Workers] = ContextVar("workers", default=_SERIAL)


def available_cores() -> int:
    """The cores this job may use, which a scheduler may set below the machine's."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def running(threads: int | None = None, memory: int | None = None, quiet: bool = True) -> Iterator[None]:
    """Give `imap` a thread pool and, on a terminal, progress bars."""
    threads = threads or available_cores()
    if memory:
        threads = max(1, min(threads, memory // _BYTES_PER_THREAD))
    with ExitStack() as stack:
        stack.enter_context(threadpool_limits(1, user_api="blas"))
        pool = bars = None
        if threads > 1:
            pool = ThreadPoolExecutor(threads)
            stack.callback(pool.shutdown, cancel_futures=True)
        if not quiet and sys.stderr.isatty():
            from rich.console import Console
            from rich.progress import Progress

            bars = stack.enter_context(Progress(console=Console(stderr=True), transient=True))
        stack.callback(_workers.reset, _workers.set(_Workers(pool, threads, bars)))
        yield


def track(items: Sequence[Item], label: str | None) -> Iterator[Item]:
    """Iterate, under a progress bar where there is a label and a terminal."""
    bars = _workers.get().bars
    if bars is None or label is None:
        yield from items
        return
    task = bars.add_task(label, total=len(items))
    for item in items:
        yield item
        bars.advance(task)
    bars.remove_task(task)


def imap(function: Callable[[Item], Value], items: Sequence[Item], label: str | None = None) -> Iterator[Value]:
    """`function` of each item, in the items' order, with few results held at a time."""
    workers = _workers.get()
    if workers.pool is None or len(items) == 1:
        yield from map(function, track(items, label))
        return
    pending: deque[Future[Value]] = deque()
    for item in track(items, label):
        pending.append(workers.pool.submit(function, item))
        if len(pending) > 4 * workers.threads:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


def random_stream(seed: int, stage: str, *keys: int) -> np.random.Generator:
    """Random numbers keyed on seed and stage, so that no stage's draws disturb another's."""
    return np.random.default_rng([seed, zlib.crc32(stage.encode()), *keys])
