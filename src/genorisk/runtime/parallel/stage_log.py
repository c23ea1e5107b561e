"""Where a long run has got to, for a job's log, in which progress bars cannot be shown."""

import logging
import threading
import time
from datetime import timedelta
from typing import Self

SECONDS_OF_A_LONG_RUN = 20.0
SECONDS_BETWEEN_REPEATS = 120.0


class StageLog:
    """A line as each stage begins, and now and then while it lasts.

    Lines are held back until the run proves long, so that a short one prints its results alone.
    """

    def __init__(self) -> None:
        self._start = time.monotonic()
        self._last_noted: dict[str, float] = {}
        self._held: list[str] | None = []
        self._lock = threading.Lock()
        self._timer = threading.Timer(SECONDS_OF_A_LONG_RUN, self.release)
        self._timer.daemon = True

    def __enter__(self) -> Self:
        self._timer.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._timer.cancel()
        self._timer.join()

    def note(self, stage: str, share_done: float = 0) -> None:
        elapsed = time.monotonic() - self._start
        if stage in self._last_noted and elapsed - self._last_noted[stage] < SECONDS_BETWEEN_REPEATS:
            return
        self._last_noted[stage] = elapsed
        line = f"[{timedelta(seconds=int(elapsed))}] {stage}" + (f": {share_done:.0%}" if share_done else "")
        with self._lock:
            if self._held is None:
                logging.getLogger("genorisk").info(line)
            else:
                self._held.append(line)

    def release(self) -> None:
        """Log the lines that were held back, and from now on each as it comes."""
        with self._lock:
            for line in self._held or ():
                logging.getLogger("genorisk").info(line)
            self._held = None
