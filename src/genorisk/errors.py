"""The one error that users are meant to see, and pieces of messages."""

from collections.abc import Iterable
from itertools import islice

_SINGULAR = {"": "", "have": "has", "are": "is", "lie": "lies"}


class InputError(ValueError):
    """A mistake in the user's files or options. The message names the cause and the remedy."""


def examples(values: Iterable[object], most: int = 3) -> str:
    """A few values, quoted, for a message."""
    shown = [repr(str(value)[:60]) for value in islice(values, most + 1)]
    return ", ".join(shown[:most]) + (", ..." if len(shown) > most else "")


def people_text(count: int, verb: str = "") -> str:
    """Such as "1 person has" or "1,200 people have", from the plural `verb`."""
    if count == 1:
        return f"1 person {_SINGULAR[verb]}".rstrip()
    return f"{count:,} people {verb}".rstrip()
