"""Ctrl-C, and the SIGTERM with which a scheduler ends a job."""

import atexit
import os
import signal
import socket
import sys
import threading
import time
from contextlib import suppress

_STOPPING = (signal.SIGINT, signal.SIGTERM)
_SECONDS_TO_UNWIND = 1.5
_SECONDS_TO_TIDY = 5.0
_SHOW_CURSOR = "\x1b[?25h"

received: list[int] = []
_reported = threading.Lock()


def stop_promptly() -> None:
    """Make both signals raise `KeyboardInterrupt`, and end the process if that is slow to take effect."""
    listener, wakeup = socket.socketpair()
    wakeup.setblocking(False)
    signal.set_wakeup_fd(wakeup.detach(), warn_on_full_buffer=False)
    threading.Thread(target=_enforce, args=[listener], daemon=True).start()
    for number in _STOPPING:
        if signal.getsignal(number) is not signal.SIG_IGN:  # As a shell has it for a background job.
            signal.signal(number, _interrupt)


def report(*notes: str) -> int:
    """Say that the run was stopped, and return the exit status for that."""
    if not received or _reported.acquire(blocking=False):
        print("genorisk: interrupted.", *notes, file=sys.stderr, flush=True)
    return 128 + (received[0] if received else signal.SIGINT)


def _interrupt(number: int, _: object) -> None:
    for each in _STOPPING:  # A second signal would only cut the tidying short.
        signal.signal(each, lambda *_: None)
    received.append(number)
    raise KeyboardInterrupt


def _enforce(listener: socket.socket) -> None:
    """Python cannot interrupt a kernel, and waits for every thread. Results and checkpoints survive an abrupt end."""
    while (number := listener.recv(1)[0]) not in _STOPPING:
        pass
    received.append(number)
    time.sleep(_SECONDS_TO_UNWIND)
    with suppress(OSError):  # The terminal may be gone.
        report()
        if os.isatty(2):  # A progress bar hides it.
            os.write(2, _SHOW_CURSOR.encode())
    tidying = threading.Thread(target=atexit._run_exitfuncs, daemon=True)  # Removes decoded genotypes.
    tidying.start()
    tidying.join(_SECONDS_TO_TIDY)
    os._exit(128 + number)
