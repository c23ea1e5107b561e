"""Options in, a summary out. Each command is the Python function of the same name."""

import gc
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import NoReturn

import genorisk
from genorisk.cli import signals
from genorisk.cli.parser import parse
from genorisk.cli.usage import COMMANDS
from genorisk.errors import InputError
from genorisk.runtime.resources import limit_polars


@contextmanager
def _announcing() -> Iterator[None]:
    """Print what the library logs on its way, such as the memory that it expects to need."""
    logger, handler = logging.getLogger("genorisk"), logging.StreamHandler(sys.stdout)
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)


def run(arguments: list[str]) -> int:
    """Carry out a command line, and return its exit status."""
    try:
        given = vars(parse(arguments))
        name = given.pop("command")
        limit_polars(int(threads) if (threads := str(given["threads"])).isdecimal() else None)
        inputs = [given.pop(positional) for positional in COMMANDS[name].inputs]
        with nullcontext() if given["quiet"] else _announcing():
            result = getattr(genorisk, name)(*inputs, **given)
    except InputError as error:
        print(f"genorisk: error: {error}", file=sys.stderr)
        return 2
    except MemoryError as error:
        advice = "Out of memory. Lower --memory or --threads, or give the job more."
        print("genorisk: error:", advice, *getattr(error, "__notes__", []), file=sys.stderr)
        return 1
    except BaseException as error:
        # Compiled code may wrap an interruption in an error of its own.
        if not (signals.received or isinstance(error, KeyboardInterrupt)):
            raise
        return signals.report(*getattr(error, "__notes__", []))
    if not given["quiet"]:
        print(result.summary())
    return 0


def main() -> NoReturn:
    # BLAS is held to one thread anyway, and starting its pools is a tenth of a short run.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    # Imports make a great many objects and hardly any garbage.
    gc.set_threshold(500_000)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # With a read-only home folder it finds another place for its cache, and says so at length.
    logging.getLogger("matplotlib").setLevel(logging.ERROR)
    signals.stop_promptly()
    status = run(sys.argv[1:])
    gc.freeze()
    sys.exit(status)
