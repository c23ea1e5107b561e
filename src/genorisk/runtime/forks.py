"""Calls in a forked process, such as a `multiprocessing` worker, are carried out by a fresh interpreter.

A fork copies Polars' thread pools but not their threads, so that any query in the copy waits for ever.
"""

import os
import pickle
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from genorisk.errors import InputError

Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")


def _is_forked_worker() -> bool:
    """For a fork that came before this module's import."""
    processes = sys.modules.get("multiprocessing")
    if processes is None or processes.parent_process() is None:
        return False
    return processes.get_start_method(allow_none=True) in ("fork", "forkserver")


_polars_is_inherited = "polars" in sys.modules and _is_forked_worker()


def _note_fork() -> None:
    global _polars_is_inherited
    _polars_is_inherited = "polars" in sys.modules


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)


def fork_safe(function: Callable[Arguments, Value]) -> Callable[Arguments, Value]:
    """`function`, made to work after a fork. There it gets copies of its arguments, so it must not change them."""

    @wraps(function)
    def call(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Value:
        if _polars_is_inherited:
            return _call_afresh(call, arguments, keywords)
        return function(*arguments, **keywords)

    return call


def _call_afresh(function: Callable[..., Any], arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    """By `subprocess`, since `multiprocessing` forbids a pool's workers to have children."""
    import subprocess

    request = _pickled((function, arguments, keywords))
    reading, writing = os.pipe()
    command = [sys.executable, "-c", f"from {__name__} import _serve; _serve({writing})"]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    with subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=[writing], env=environment) as helper:
        os.close(writing)
        with os.fdopen(reading, "rb") as replies, suppress(BrokenPipeError, EOFError, pickle.UnpicklingError):
            assert helper.stdin
            helper.stdin.write(request)
            helper.stdin.flush()
            value, error = pickle.load(replies)
            helper.wait()
            if error is None:
                return value
            raise error
    raise ChildProcessError(f"genorisk's process ended with status {helper.returncode}. Memory may have been short.")


def _serve(descriptor: int) -> None:
    """Carry out the call on standard input, and write its value or its error to the file `descriptor`."""
    function, arguments, keywords = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_end_with_caller, daemon=True).start()
    try:
        reply = _pickled((function(*arguments, **keywords), None))
    except Exception as error:
        reply = _pickled((None, error))
    with os.fdopen(descriptor, "wb") as replies:
        replies.write(reply)


def _end_with_caller() -> None:
    os.read(0, 1)  # Returns once the caller has gone.
    os._exit(1)


def _pickled(value: Any) -> bytes:
    import io

    import cloudpickle
    import polars as pl

    class Pickler(cloudpickle.Pickler):
        def reducer_override(self, item: Any) -> Any:
            """Polars' own pickling joins chunks on its threads. Where it can, it should: a worker may pass them on."""
            if not _polars_is_inherited:
                return super().reducer_override(item)
            if isinstance(item, pl.DataFrame) and max(item.n_chunks("all"), default=1) > 1:
                return pl.DataFrame, (item.get_columns(),)
            if isinstance(item, pl.Series) and item.n_chunks() > 1:
                return pl.concat, (item.get_chunks(),)
            return super().reducer_override(item)

    try:
        Pickler(buffer := io.BytesIO()).dump(value)
    except (TypeError, pickle.PicklingError) as error:
        raise InputError(
            f"In a forked process, genorisk needs arguments that can be pickled ({error}). "
            'Give a cluster by its address, or start workers with multiprocessing.get_context("spawn").'
        ) from None
    return buffer.getvalue()
