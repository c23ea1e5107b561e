"""Maps a function over variant blocks or folds, in order, on threads or on a Dask cluster.

Results never depend on where the work ran: callers choose the pieces, this layer only decides how
many are in flight, and BLAS is held to one thread because its last bits vary with more.
"""

from genorisk.runtime.parallel.memory import MemoryEstimate, Need, size_text
from genorisk.runtime.parallel.seeds import random_stream
from genorisk.runtime.parallel.workers import (
    announce,
    imap,
    on_cluster,
    plan,
    require,
    room_for,
    running,
    spread,
    spread_sum,
    thread_count,
    track,
)

__all__ = [
    "MemoryEstimate",
    "Need",
    "announce",
    "imap",
    "on_cluster",
    "plan",
    "random_stream",
    "require",
    "room_for",
    "running",
    "size_text",
    "spread",
    "spread_sum",
    "thread_count",
    "track",
]
