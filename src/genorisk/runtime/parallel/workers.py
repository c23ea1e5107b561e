"""The threads and the cluster of the running job, and the maps over them."""

import logging
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial, reduce
from operator import add
from typing import TYPE_CHECKING, Any, TypeVar

import scipy.linalg  # noqa: F401  Kernels call SciPy's BLAS, which must be loaded to be limited.
from threadpoolctl import threadpool_limits

from genorisk.runtime.parallel.memory import MemoryEstimate, Need, check_fit, size_text
from genorisk.runtime.parallel.stage_log import StageLog
from genorisk.runtime.resources import available_cores, available_memory

if TYPE_CHECKING:
    from genorisk.runtime.parallel.cluster import Cluster

Constant = TypeVar("Constant")
Item = TypeVar("Item")
Value = TypeVar("Value")

_RESULTS_PER_THREAD = 3


@dataclass
class _Workers:
    threads: int = 1
    memory: float = float("inf")
    estimate: MemoryEstimate | None = None
    need: Need = Need(0, 0)
    stated: float = 0
    pool: ThreadPoolExecutor | None = None
    cluster: "Cluster | None" = None
    bars: Any = None
    log: StageLog | None = None
    nested: bool = False
    stack: ExitStack = field(default_factory=ExitStack)

    def start(self, threads: int) -> None:
        self.threads, self.pool = threads, ThreadPoolExecutor(threads) if threads > 1 else None
        if self.pool:
            self.stack.callback(self.pool.shutdown, cancel_futures=True)


_SERIAL = _Workers()
# Pool threads see the default, so a map inside a map runs serially and cannot deadlock.
_workers: ContextVar[_Workers] = ContextVar("workers", default=_SERIAL)


@contextmanager
def running(
    threads: int | None = None,
    memory: int | None = None,
    quiet: bool = True,
    cluster: Any = None,
    estimate: MemoryEstimate | None = None,
) -> Iterator[None]:
    """Start threads, progress bars or a log, and the connection to a `cluster`: an address or a `Client`."""
    workers = _Workers(memory=memory or available_memory(), estimate=estimate, nested=_workers.get() is not _SERIAL)
    with workers.stack as stack:
        stack.enter_context(threadpool_limits(1, user_api="blas"))
        if cluster is not None:
            from genorisk.runtime.parallel.cluster import connected

            workers.cluster = stack.enter_context(connected(cluster))
        workers.start(threads or available_cores())
        if not quiet and sys.stderr.isatty():
            from rich.console import Console
            from rich.progress import Progress

            workers.bars = stack.enter_context(Progress(console=Console(stderr=True), transient=True))
        elif not quiet:
            workers.log = _workers.get().log or stack.enter_context(StageLog())
        stack.callback(_workers.reset, _workers.set(workers))
        yield


def plan(n_people: int, n_variants: int, bytes_per_call: float, scratch: str = "") -> None:
    """Fit the threads to the memory that genotypes of this shape need, or refuse. A plan that grows is stated again."""
    workers = _workers.get()
    if workers.estimate is None:
        return
    need = workers.estimate(n_people, n_variants, bytes_per_call)
    check_fit(need.on(1), workers.memory, f"With {n_people:,} people and {n_variants:,} variants, this")
    if (fitting := int((workers.memory - need.shared) // need.per_thread)) < workers.threads:
        workers.start(fitting)
    if (size := min(need.on(workers.threads), workers.memory)) > 1.1 * workers.stated and not workers.nested:
        scratch = scratch or ("no more scratch disk" if workers.stated else "no scratch disk")
        workers.stated = size
        logging.getLogger("genorisk").info(
            f"This needs up to about {size_text(size)} of memory, on "
            f"{workers.threads} thread{'s' * (workers.threads > 1)}, and {scratch}."
        )
    workers.need = need


def room_for(size: float) -> int:
    """How many things of this size fit beside what the plan keeps in memory."""
    workers = _workers.get()
    return int(min((workers.memory - workers.need.shared) / max(size, 1), sys.maxsize))


def require(size: float, what: str) -> int:
    """`room_for` something that the plan could not foresee. Refuses if there is none."""
    workers = _workers.get()
    check_fit(workers.need.shared + size, workers.memory, what)
    return room_for(size)


def thread_count() -> int:
    """On the cluster, if there is one."""
    workers = _workers.get()
    return workers.cluster.threads if workers.cluster else workers.threads


def on_cluster() -> bool:
    return _workers.get().cluster is not None


def track(items: Sequence[Item], label: str | None) -> Iterator[Item]:
    """Iterate. With a label, show how far it has got: by a bar on a terminal, and elsewhere in the log."""
    workers = _workers.get()
    if label and workers.bars:
        task = workers.bars.add_task(label, total=len(items))
        for item in items:
            yield item
            workers.bars.advance(task)
        workers.bars.remove_task(task)
    elif label and workers.log:
        for done, item in enumerate(items):
            workers.log.note(label, done / len(items))
            yield item
    else:
        yield from items


def announce(label: str) -> None:
    """Log the start of a stage that has no steps to `track`."""
    if log := _workers.get().log:
        log.note(label)


def imap(
    function: Callable[[Item], Value], items: Sequence[Item], label: str | None = None, at_once: int = sys.maxsize
) -> Iterator[Value]:
    """`function` of each item, on threads, in the items' order, with few results held at a time."""
    workers = _workers.get()
    if workers.pool is None or len(items) == 1:
        yield from map(function, track(items, label))
        return
    pending: deque[Future[Value]] = deque()
    for item in track(items, label):
        pending.append(workers.pool.submit(function, item))
        if len(pending) >= (at_once if at_once < workers.threads else _RESULTS_PER_THREAD * workers.threads):
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


def spread(
    function: Callable[[Constant, Item], Value],
    constant: Constant,
    items: Sequence[Item],
    label: str | None = None,
    local: bool = False,
    at_once: int = sys.maxsize,
) -> Iterator[Value]:
    """`imap` of `function(constant, item)`; on the cluster, if there is one and the work is not `local`.

    `function` must be importable and change nothing. `constant` is sent once, however often it is used, so it
    must never change and must hash by identity.
    """
    cluster = _workers.get().cluster
    if cluster is None or local:
        yield from imap(partial(function, constant), items, label, at_once)
    else:
        for values in cluster.run(list, function, constant, items, 4, partial(track, label=label)):
            yield from values


def spread_sum(
    function: Callable[[Constant, Item], Any],
    constant: Constant,
    items: Sequence[Item],
    start: Value,
    label: str | None = None,
    local: bool = False,
) -> Value:
    """`start` plus the results of `spread`. Workers add up their own, so the additions must be exact."""
    cluster = _workers.get().cluster
    if cluster is None or local:
        return reduce(add, imap(partial(function, constant), items, label), start)
    return reduce(
        add, cluster.run(partial(reduce, add), function, constant, items, 2, partial(track, label=label)), start
    )
