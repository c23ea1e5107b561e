"""How much memory and how many cores a job may use, and whether its needs fit."""

import math
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from genorisk.errors import InputError

_OWN_CGROUPS = Path("/proc/self/cgroup")
_CGROUPS = Path("/sys/fs/cgroup")


@dataclass(frozen=True)
class Need:
    """In bytes, beyond the pages of mapped files. `largest_task` is one that may have to run alone."""

    shared: float
    per_thread: float
    largest_task: float = 0

    def on(self, threads: int) -> float:
        return self.shared + threads * max(self.per_thread, self.largest_task)


# From the numbers of people and variants, and the bytes that a call takes.
Appetite = Callable[[int, int, float], Need]


def available_cores() -> int:
    """The cores this job may use, which a scheduler may set below the machine's."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def available_memory() -> float:
    """The machine's memory, or the lowest limit on this process's cgroup and those above it."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else math.inf]
    for line in _OWN_CGROUPS.read_text().splitlines() if _OWN_CGROUPS.exists() else []:
        _, controllers, group = line.split(":", 2)
        if not controllers or "memory" in controllers.split(","):  # Version 2 names no controllers.
            own, name = Path(group.lstrip("/")), "memory.limit_in_bytes" if controllers else "memory.max"
            for folder in (own, *own.parents):
                with suppress(OSError, ValueError):  # Not mounted here, or "max".
                    limits.append(int((_CGROUPS / controllers / folder / name).read_text()))
    return min(limits)


def check_fit(needed: float, limit: float, what: str) -> None:
    if needed > limit:
        raise InputError(
            f"{what} needs about {size_text(needed)} of memory, and {size_text(limit)} is allowed. Raise --memory or "
            "the job's limit, or use fewer people or variants."
        )


def size_text(size: float) -> str:
    """In the units that `--memory` takes."""
    return f"{size / 2**30:,.1f} GB" if size >= 2**30 else f"{math.ceil(size / 2**20)} MB"
