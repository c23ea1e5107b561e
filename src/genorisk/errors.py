"""The one error that users are meant to see, and pieces of messages."""

import errno
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_SINGULAR = {"": "", "have": "has", "are": "is", "lie": "lies"}


class InputError(ValueError):
    """A mistake in the user's files or options. The message names the cause and the remedy."""


@contextmanager
def naming_full_disk(place: Path, option: str) -> Iterator[None]:
    """A write that finds no room does not say where. Say that it was in `place`, which `option` chooses."""
    try:
        yield
    except OSError as error:
        # Polars gives the cause in words only.
        codes = [code for code in _NO_ROOM if error.errno == code or os.strerror(code) in str(error)]
        if codes and not hasattr(error, "__notes__"):
            error.errno, error.strerror, error.filename = codes[0], os.strerror(codes[0]), error.filename or place
            error.add_note(f"Make room there, or choose another {option}")
        raise


def examples(values: Iterable[object], most: int = 3) -> str:
    """A few values, quoted, for a message."""
    shown = [repr(str(value)[:60]) for value in islice(values, most + 1)]
    return ", ".join(shown[:most]) + (", ..." if len(shown) > most else "")


def people_text(count: int, verb: str = "") -> str:
    """Such as "1 person has" or "1,200 people have", from the plural `verb`."""
    if count == 1:
        return f"1 person {_SINGULAR[verb]}".rstrip()
    return f"{count:,} people {verb}".rstrip()
