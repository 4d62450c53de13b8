"""Runs the user's command as if the shell had: same input, output, signals and status."""

from __future__ import annotations

import contextlib
import ctypes
import errno
import logging
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache

from ..cluster.status import TERMINATION_SIGNALS
from ..errors import UsageError
from ..read import procfs
from .signal_probe import SignalProbe

_log = logging.getLogger(__name__)

_PASSED_ON = set(map(int, signal.valid_signals())) - {
    signal.SIGKILL,
    signal.SIGSTOP,
    signal.SIGCHLD,
}
_AWAITED = frozenset({*_PASSED_ON, signal.SIGCHLD})
_STOPS = {signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU}
_SI_QUEUE, _SI_KERNEL = -1, 0x80
_ADDR_NO_RANDOMIZE = 0x0040000
_LIBC = ctypes.CDLL(None)


@contextlib.contextmanager
def addresses_fixed(wanted: bool) -> Iterator[None]:
    """For a child that is started in this block. On other nodes the shim sees to it."""
    personality = _LIBC.personality
    before = personality(0xFFFFFFFF)
    if wanted and personality(before | _ADDR_NO_RANDOMIZE) < 0:
        raise UsageError("--no-aslr is refused here, as by most containers")
    try:
        yield
    finally:
        personality(before)


class _SignalInfo(ctypes.Structure):
    """siginfo_t, of a signal that a process has sent."""

    _fields_ = (
        *((name, ctypes.c_int) for name in ("number", "error", "code", "padding", "pid", "uid")),
        ("value", ctypes.c_void_p),
        ("rest", ctypes.c_char * 96),
    )

    @property
    def is_about_us(self) -> bool:
        """It comes of our own writing, or of our own time on the CPU."""
        if self.number in (signal.SIGPIPE, signal.SIGXFSZ):
            return bool(self.pid == os.getpid())
        return bool(self.number == signal.SIGXCPU and self.code == _SI_KERNEL)


@cache
def _signal_set(numbers: frozenset[int]) -> ctypes.Array[ctypes.c_uint64]:
    return (ctypes.c_uint64 * 16)(sum(1 << (number - 1) for number in numbers))


def _take_signal(numbers: Iterable[int], seconds: float) -> _SignalInfo | None:
    """Python's own call makes one up if we were stopped for that long."""
    wanted = _signal_set(frozenset(numbers))
    timeout = (ctypes.c_int64 * 2)(*divmod(int(seconds * 1e9), 10**9))
    info = _SignalInfo()
    return info if _LIBC.sigtimedwait(wanted, ctypes.byref(info), timeout) > 0 else None


class Child:
    def __init__(self, command: Sequence[str], environment: Mapping[str, str]) -> None:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # ignored, it would discard the status
        self._mask = mask = signal.pthread_sigmask(signal.SIG_BLOCK, _AWAITED)
        self.was_signalled = False
        self.status: int | None = None  # negative for a signal
        self.began = time.monotonic()
        self.was_ended = False  # by us
        self.has_timed_out = False
        # Before a signal is passed on, with whether the command has had it already.
        self.on_signal: Callable[[int, bool], None] = lambda *_: None
        self._stop_signal: int | None = None  # that has come since the latest SIGCONT

        def spawn(words: Sequence[str]) -> subprocess.Popen[bytes]:
            return subprocess.Popen(
                words,
                env=environment,
                close_fds=False,
                preexec_fn=lambda: signal.pthread_sigmask(signal.SIG_SETMASK, mask),  # noqa: PLW1509 (one thread)
            )

        try:
            self._process = spawn(command)
        except OSError as error:
            if error.errno != errno.ENOEXEC:
                raise
            # A script without #!, which a shell would run too.
            self._process = spawn(["sh", "-c", '"$0" "$@"', *command])
        _log.debug("started %s as process %d", command[0], self.pid)
        self._probe = SignalProbe(_PASSED_ON)

    @property
    def pid(self) -> int:
        return self._process.pid

    def restore_signals(self) -> None:
        signal.pthread_sigmask(signal.SIG_SETMASK, self._mask)

    @contextlib.contextmanager
    def interruptible(self) -> Iterator[None]:
        """In this block a signal to end raises KeyboardInterrupt. It is passed on afterwards."""
        received = []

        def interrupt(number: int, _: object) -> None:
            signal.pthread_sigmask(signal.SIG_BLOCK, TERMINATION_SIGNALS)
            received.append(number)
            raise KeyboardInterrupt

        handlers = {number: signal.signal(number, interrupt) for number in TERMINATION_SIGNALS}
        try:
            with contextlib.suppress(KeyboardInterrupt):
                signal.pthread_sigmask(signal.SIG_UNBLOCK, TERMINATION_SIGNALS)
            with contextlib.suppress(KeyboardInterrupt):
                yield
        finally:
            signal.pthread_sigmask(signal.SIG_BLOCK, TERMINATION_SIGNALS)
            for number, handler in handlers.items():
                signal.signal(number, handler)
            for one in received:
                os.kill(os.getpid(), one)

    @property
    def is_told_to_end(self) -> bool:
        """By a signal that wait() has yet to take."""
        return not TERMINATION_SIGNALS.isdisjoint(signal.sigpending())

    def _has_had(self, number: int) -> bool:
        # A stop and a SIGCONT each cancel the other while it is pending.
        undoing = {signal.SIGCONT} if number in _STOPS else set()
        undoing |= _STOPS if number == signal.SIGCONT else set()
        if not self._probe.has_had(number, undoing) or os.getpgid(self.pid) != os.getpgrp():
            return False
        while _take_signal({number}, 0):  # `timeout` sends it to us, and then to the group
            pass
        return True

    def _pass_on(self, info: _SignalInfo) -> None:
        number = info.number
        self.was_signalled |= number in (*TERMINATION_SIGNALS, signal.SIGQUIT)
        if number in (*_STOPS, signal.SIGCONT):
            self._stop_signal = number if number in _STOPS else None
        has_had = self._has_had(number)
        _log.debug(
            "signal %d from process %d; the command has it too: %s", number, info.pid, has_had
        )
        self.on_signal(number, has_had)
        if not has_had and info.code == _SI_QUEUE:
            _LIBC.sigqueue(self.pid, number, ctypes.c_void_p(info.value))
        elif not has_had:
            self._process.send_signal(number)

    def _stop_with_it(self, number: int) -> None:
        """The shell waits for us. Open MPI's mpirun stops only its ranks, so we then run on too."""
        if not procfs.is_stopped(self.pid) or signal.SIGCONT in signal.sigpending():
            return
        self._stop_signal = None
        action = signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)
        if not procfs.is_stopped(self.pid):  # it was continued this very moment
            _take_signal({number}, 0)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {number})
        signal.pthread_sigmask(signal.SIG_BLOCK, {number})
        signal.signal(number, action)

    def wait(self, seconds: float) -> bool:
        """Whether it has ended. Returns early for that, or after passing on a signal."""
        if self.status is not None:
            return True
        info = _take_signal(_AWAITED, seconds)
        if not info:
            self._probe.forget_stale()
        elif info.number != signal.SIGCHLD and not info.is_about_us:
            self._pass_on(info)
        if self._stop_signal:
            self._stop_with_it(self._stop_signal)
        self.status = self._process.poll()
        if self.status is not None:
            self._probe.dismiss()
        return self.status is not None


def as_own_status(status: int) -> int:
    """Dies of SIGINT if the job did, since that is how a shell knows to stop a loop."""
    if status == -signal.SIGINT:
        sys.stderr.flush()
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGINT})
        signal.raise_signal(signal.SIGINT)
    return status if status >= 0 else 128 - status
