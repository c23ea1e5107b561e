"""The cores and memory that this job may use, which a container or a scheduler may set below the machine's."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_OWN_CGROUPS = Path("/proc/self/cgroup")
_CGROUPS = Path("/sys/fs/cgroup")
_SCHEDULERS_CORES = ("SLURM_CPUS_PER_TASK", "NSLOTS", "LSB_DJOB_NUMPROC")  # Slurm, Grid Engine and LSF.


def available_cores() -> int:
    """The least of the cores that the process may run on, its cgroups' CPU quotas, and its scheduler's allotment."""
    limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    limits += [int(text) for name in _SCHEDULERS_CORES if (text := os.environ.get(name, "").strip()).isdecimal()]
    for quota, period in _cgroup_numbers("cpu", ["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
        limits.append(math.ceil(quota / period))
    return min(limit for limit in limits if limit > 0)  # A quota of −1 is none.


def available_memory() -> float:
    """The machine's memory, or the lowest limit on this process's cgroup and those above it."""
    machine = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else math.inf
    return min([machine, *(limit for (limit,) in _cgroup_numbers("memory", ["memory.max"], ["memory.limit_in_bytes"]))])


def limit_polars(threads: int | None = None) -> None:
    """Polars sizes its pools once, on import, and knows nothing of schedulers. The user's own setting stands."""
    cores = threads or available_cores()
    if cores < (os.cpu_count() or 1):
        os.environ.setdefault("POLARS_MAX_THREADS", str(cores))


def _cgroup_numbers(controller: str, version_2: list[str], version_1: list[str]) -> Iterator[list[int]]:
    """The numbers in these files, for this process's cgroup and each one above it that sets them."""
    for line in _OWN_CGROUPS.read_text().splitlines() if _OWN_CGROUPS.exists() else []:
        _, controllers, group = line.split(":", 2)
        if controllers and controller not in controllers.split(","):
            continue
        # Version 2 names no controllers.
        root, names = (_CGROUPS / controller, version_1) if controllers else (_CGROUPS, version_2)
        own = Path(group.lstrip("/"))
        for folder in (own, *own.parents):
            with suppress(OSError, ValueError):  # Not mounted here, or "max".
                yield [int(word) for name in names for word in (root / folder / name).read_text().split()]
