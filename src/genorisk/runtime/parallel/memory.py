"""Whether a job's needs fit in memory."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from genorisk.errors import InputError


@dataclass(frozen=True)
class Need:
    """In bytes, beyond the pages of mapped files. `largest_task` is one that may have to run alone."""

    shared: float
    per_thread: float
    largest_task: float = 0

    def on(self, threads: int) -> float:
        return self.shared + threads * max(self.per_thread, self.largest_task)


# From the numbers of people and variants, and the bytes that a call takes.
MemoryEstimate = Callable[[int, int, float], Need]


def check_fit(needed: float, limit: float, what: str) -> None:
    if needed > limit:
        raise InputError(
            f"{what} needs about {size_text(needed)} of memory, and {size_text(limit)} is allowed. Raise --memory or "
            "the job's limit, or use fewer people or variants."
        )


def size_text(size: float) -> str:
    """In the units that `--memory` takes."""
    return f"{size / 2**30:,.1f} GB" if size >= 2**30 else f"{math.ceil(size / 2**20)} MB"
