"""Shows how far a long task has come: as a bar on a terminal, and as a few lines in a log."""

from __future__ import annotations

import os
import shutil
import sys
import threading
import time

from .output import warn

_FORMAT = "mpidbg: [{bar:30}] {n}/{total} {desc}, {remaining} to go"
_LINES_IN_A_LOG = 10


class Progress:
    """Nothing shows in the first `delay` seconds."""

    def __init__(self, total: int, what: str, delay: float = 0) -> None:
        from tqdm import tqdm  # which most runs need not wait for

        # By default it starts a thread, which is unsafe before a fork, and a semaphore.
        tqdm.monitor_interval = 0
        tqdm.set_lock(threading.RLock())
        self._total, self._what, self._delay, self._began = total, what, delay, time.monotonic()
        self._bar = tqdm(
            total=total,
            desc=what,
            bar_format=_FORMAT,
            file=sys.stderr,
            disable=not os.isatty(2),
            leave=False,
            delay=delay,
            mininterval=0,
            miniters=0,
            ncols=max(shutil.get_terminal_size().columns - 1, 60),
            nrows=2,
        )

    def show(self, done: int) -> None:
        elapsed, stride = time.monotonic() - self._began, max(self._total // _LINES_IN_A_LOG, 1)
        if not self._bar.disable:
            self._bar.update(done - self._bar.n)
        elif done and done % stride == 0 and elapsed >= self._delay:
            meter = self._bar.format_meter
            warn([meter(done, self._total, elapsed, None, self._what, True, bar_format=_FORMAT)])

    def clear(self) -> None:
        """Until the next `show`."""
        self._bar.clear()
