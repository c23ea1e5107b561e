"""Computing a stage, or reading what an earlier run of the same job left of it."""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from copy import copy
from dataclasses import dataclass, field, fields, is_dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from genorisk.ledger import Ledger
from genorisk.runtime.checkpoints import codec
from genorisk.runtime.checkpoints.keys import digest, software

Value = TypeVar("Value")

WORTH_SAVING = 1.0  # Seconds. A quicker stage is simply done again.


@dataclass
class _Store:
    """`earlier` are the files that other runs left in `folder`. The names of this job's begin with its `key`."""

    folder: Path
    key: str
    earlier: set[Path]
    check_inputs: Callable[[], None]
    quiet: bool
    said: set[str] = field(default_factory=set)

    def say(self, text: str) -> None:
        if not self.quiet and text not in self.said:
            self.said.add(text)
            print(f"genorisk: {text}", file=sys.stderr)

    def read(self, name: str, path: Path, shared: Sequence[Any]) -> tuple[Any, Ledger] | None:
        if path not in self.earlier:
            return None
        try:
            with path.open("rb") as file:
                saved = codec.load(file, shared)
        except MemoryError:
            raise
        except Exception:  # Damage takes many forms, and has one remedy.
            self.say(f"the checkpoint of {name} is damaged, so that stage runs again.")
            return None
        self.say(f"resuming from the finished stages in {self.folder.parent}.")
        return saved

    def write(self, name: str, path: Path, saved: tuple[Any, Ledger], shared: Sequence[Any]) -> None:
        """Failing to is no reason to end a run whose results may yet fit."""
        self.check_inputs()
        unfinished = path.with_suffix(".partial")
        try:
            self.folder.mkdir(0o700, exist_ok=True)
            with unfinished.open("wb") as file:
                codec.dump(saved, file, shared)
            unfinished.replace(path)
        except (OSError, TypeError, ValueError) as error:
            self.say(f"could not save a checkpoint of {name} ({error}). The run goes on.")
        finally:
            with suppress(OSError):
                unfinished.unlink()


_store: ContextVar[_Store | None] = ContextVar("checkpoints", default=None)


@contextmanager
def _using(store: _Store | None) -> Iterator[None]:
    token = _store.set(store)
    try:
        yield
    finally:
        _store.reset(token)


@contextmanager
def resuming(folder: Path, job: Sequence[Any], check_inputs: Callable[[], None], quiet: bool) -> Iterator[None]:
    """Keep stages in `folder`, for runs of the same `job` by the same software.

    `check_inputs` must raise if the inputs are no longer those that `job` describes.
    """
    store = _Store(folder, digest([*job, *software()]), set(folder.glob("*.zip")), check_inputs, quiet)
    if store.earlier and not any(path.name.startswith(store.key) for path in store.earlier):
        store.say(f"starting afresh: the stages in {folder.parent} had other inputs, options or software.")
    with _using(store):
        yield


def stage(name: str, function: Callable[..., Value], *inputs: Any, ledger: Ledger | None = None) -> Value:
    """`function(*inputs)`, filed under its name and a digest of the inputs. Stages inside it are not kept.

    It may read nothing but its inputs, and change nothing but `ledger`.
    """
    store = _store.get()
    if store is None:
        return function(*inputs)
    ledger = ledger or Ledger()
    path = store.folder / f"{store.key}-{digest([name, *inputs])}.zip"
    # The result may refer to parts of its inputs, which a later run has already.
    parts = (getattr(item, part.name) for item in inputs if is_dataclass(item) for part in fields(item))
    shared = [part for part in parts if is_dataclass(part) or isinstance(part, np.ndarray)]
    if saved := store.read(name, path, shared):
        vars(ledger).update(vars(saved[1]))
        return saved[0]
    start = time.monotonic()
    with _using(None):
        value = function(*inputs)
    if time.monotonic() - start >= WORTH_SAVING:
        store.write(name, path, (value, copy(ledger)), shared)  # A copy, since the ledger itself may be shared.
    return value
