"""Running batches of work on Dask workers that share a file system."""

import logging
import pickle
import uuid
import warnings
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any
from weakref import WeakKeyDictionary

from threadpoolctl import threadpool_limits

from genorisk.errors import InputError
from genorisk.version import __version__

try:
    import cloudpickle
    from distributed import Client, Future, KilledWorker
except ImportError:
    raise InputError('--cluster needs Dask. In a clone of genorisk, run: pip install ".[cluster]"') from None

_CONNECTING_SECONDS = 10


@contextmanager
def connected(cluster: str | Client) -> Iterator["Cluster"]:
    """A `Client` that the user made stays open."""
    with ExitStack() as stack:
        if isinstance(cluster, str):
            try:
                cluster = stack.enter_context(Client(cluster, timeout=_CONNECTING_SECONDS, set_as_default=False))
            except (OSError, ValueError, RuntimeError):
                raise InputError(
                    f"No Dask scheduler answers at {cluster}. Give --cluster the address that 'dask scheduler' prints."
                ) from None
        assert isinstance(cluster, Client)
        if cluster.status != "running":
            raise InputError("The Dask client given as cluster is closed.")
        yield Cluster(cluster)


@dataclass(eq=False)
class _Parcel:
    """A value that crosses the network as bytes, so that what a worker caches on it is never passed on."""

    content: bytes

    @cached_property
    def value(self) -> Any:
        return pickle.loads(zlib.decompress(self.content))

    def __reduce__(self) -> tuple[Any, ...]:
        return _Parcel, (self.content,)


def _packed(value: Any) -> bytes:
    return zlib.compress(cloudpickle.dumps(value), 1)


def _run_batch(version: str, functions: _Parcel, constant: _Parcel, items: bytes) -> _Parcel:
    if version != __version__:
        raise InputError(f"A Dask worker has genorisk {__version__}, and this is {version}. Install the same on all.")
    collect, function = functions.value
    # Not undone afterwards, since the worker's other threads may be in the middle of a batch.
    threadpool_limits(1, user_api="blas")
    return _Parcel(_packed(collect(function(constant.value, item) for item in _Parcel(items).value)))


@dataclass
class Cluster:
    client: Client
    _constants: WeakKeyDictionary[Any, Future] = field(default_factory=WeakKeyDictionary)

    @property
    def threads(self) -> int:
        """Of the workers that are there now. A queueing system may not have started any yet."""
        with self._attended():
            if not self.client.nthreads():
                logging.getLogger("genorisk").info("Waiting for a Dask worker.")
                self.client.wait_for_workers(1)
            return max(1, sum(self.client.nthreads().values()))

    def run(
        self,
        collect: Callable[[Iterable[Any]], Any],
        function: Callable[[Any, Any], Any],
        constant: Any,
        items: Sequence[Any],
        batches_per_thread: int,
        track: Callable[[Sequence[Future]], Iterator[Future]],
    ) -> Iterator[Any]:
        """`collect` of the results of each batch of consecutive items, in order."""
        if not (count := min(len(items), batches_per_thread * self.threads)):
            return
        edges = [len(items) * number // count for number in range(count + 1)]
        with self._attended():
            # As tasks and not by `scatter`: the scheduler can repeat a task whose worker has died.
            if constant not in self._constants:
                self._constants[constant] = self._submit(_Parcel, _packed(constant))
            shared = __version__, self._submit(_Parcel, _packed((collect, function))), self._constants[constant]
            futures = [self._submit(_run_batch, *shared, _packed(items[a:b])) for a, b in pairwise(edges)]
            try:
                for future in track(futures):
                    yield future.result().value
                    future.release()
            finally:
                for future in futures:
                    future.release()

    def _submit(self, function: Callable[..., Any], *arguments: Any) -> Future:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self.client.submit(function, *arguments, key=f"genorisk-{uuid.uuid4().hex}")

    @contextmanager
    def _attended(self) -> Iterator[None]:
        """The cluster's failures, as errors that name the remedy and leave the checkpoints."""
        try:
            yield
        except KilledWorker:
            raise ConnectionError(
                "Dask workers keep dying on one task. Give them more memory, and run again."
            ) from None
        except FileNotFoundError as error:
            raise ConnectionError(
                f"A Dask worker cannot find {error.filename}. The inputs and --scratch must be on a shared file system."
            ) from None
        except ModuleNotFoundError as error:
            raise ConnectionError(f"A Dask worker lacks {error.name}. Install genorisk on every worker.") from None
        except (CancelledError, OSError, RuntimeError) as error:
            if isinstance(error, CancelledError) or self.client.status != "running":
                raise ConnectionError("The Dask scheduler has gone. Start it, and run again.") from None
            raise
