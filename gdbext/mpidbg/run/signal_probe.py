"""Tells a signal that was sent to us alone from one that the user's command has had too.

`kill %1`, `timeout`, a terminal and a batch system signal the whole process group. mpirun takes a
second copy for "force", and kills ranks that were about to write a checkpoint. Nothing in a signal
says how it was sent, so an idle process stands beside us, with those signals blocked.
"""

from __future__ import annotations

import contextlib
import subprocess
import time
from collections.abc import Collection

from ..read import procfs

_SENDER_SECONDS = 0.05  # for one that goes through the processes one by one
_STALE_SECONDS = 2


class SignalProbe:
    """Make it while the signals are blocked. It ends with us, however we end."""

    def __init__(self, signals: Collection[int]) -> None:
        self._signals = signals
        self._had: set[int] = set()
        self._next_check = 0.0
        self._pending_since: float | None = None
        self._process: subprocess.Popen[bytes] | None = None
        self._start()

    def _start(self) -> None:
        with contextlib.suppress(OSError):  # at the limit of processes, all is passed on
            self._process = subprocess.Popen(
                ["cat"], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL
            )

    def _pending(self) -> set[int]:
        pending = procfs.pending_signals(self._process.pid) if self._process else set()
        return pending.intersection(self._signals)

    def _renew(self) -> None:
        self.dismiss()
        self._start()
        self._pending_since = None

    def forget_stale(self) -> None:
        """While we have no signal. One that never reached us says nothing about the next."""
        self._had.clear()
        if time.monotonic() < self._next_check:
            return
        self._next_check = time.monotonic() + _STALE_SECONDS / 2
        if self._pending():
            self._pending_since = self._pending_since or time.monotonic()
            if time.monotonic() > self._pending_since + _STALE_SECONDS:
                self._renew()

    def has_had(self, number: int, undoing: Collection[int] = ()) -> bool:
        """Since this was last asked. One of `undoing` would have taken its place."""
        time.sleep(_SENDER_SECONDS)
        if pending := self._pending():
            self._had |= pending
            self._renew()
        had = number in self._had or not pending.isdisjoint(undoing)
        self._had.discard(number)
        return had

    def dismiss(self) -> None:
        if self._process:
            self._process.kill()
            self._process.communicate()
            self._process = None
