"""Data that a Python caller gives where a command line would name a file."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, Self

if TYPE_CHECKING:
    _SystemPath = Path
else:
    _SystemPath = type(Path())  # Before Python 3.12, only this can be subclassed.


class InMemory(_SystemPath):
    """Passes for a path, so that messages and records have a name for it. Readers take its `content` instead."""

    content: Any

    @classmethod
    def of(cls, content: Any) -> Self:
        held = cls(f"<{type(content).__name__}>")
        held.content = content
        return held


class Table(Protocol):
    """A pandas or Polars table."""

    @property
    def columns(self) -> Any: ...

    @property
    def shape(self) -> Any: ...


def is_table(value: Any) -> bool:
    """A pandas or Polars table, told without importing either."""
    return hasattr(value, "columns") and hasattr(value, "shape")
