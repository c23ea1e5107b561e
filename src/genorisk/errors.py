"""The one error that users are meant to see."""

from collections.abc import Iterable
from itertools import islice


class InputError(ValueError):
    """A mistake in the user's files or options. The message names the cause and the remedy."""


def examples(values: Iterable[object], most: int = 3) -> str:
    """A few values, quoted, for a message."""
    shown = [repr(str(value)[:60]) for value in islice(values, most + 1)]
    return ", ".join(shown[:most]) + (", ..." if len(shown) > most else "")
