"""Runs the user's command as if the shell had: same input, output, signals and status."""

from __future__ import annotations

import contextlib
import ctypes
import errno
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from ..errors import UsageError
from .witness import Witness

_PASSED_ON = {
    signal.SIGINT,
    signal.SIGTERM,
    signal.SIGHUP,
    signal.SIGQUIT,
    signal.SIGUSR1,
    signal.SIGUSR2,
}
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


def _take_signal(numbers: Iterable[int], seconds: float) -> int:
    """-1 if none comes. Python's own call makes one up if we were stopped for that long."""
    wanted = (ctypes.c_uint64 * 16)(sum(1 << (number - 1) for number in numbers))
    timeout = (ctypes.c_int64 * 2)(*divmod(int(seconds * 1e9), 10**9))
    return int(_LIBC.sigtimedwait(wanted, None, timeout))


class Child:
    def __init__(self, command: Sequence[str], environment: Mapping[str, str]) -> None:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # ignored, it would discard the status
        self._mask = mask = signal.pthread_sigmask(signal.SIG_BLOCK, {*_PASSED_ON, signal.SIGCHLD})
        self.was_signalled = False
        self.status: int | None = None  # negative for a signal
        self.began = time.monotonic()
        self.was_ended = False  # by us
        self.on_signal: Callable[[int], None] = lambda _: None  # before it is passed on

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
        self._witness = Witness(_PASSED_ON)

    @property
    def pid(self) -> int:
        return self._process.pid

    def restore_signals(self) -> None:
        signal.pthread_sigmask(signal.SIG_SETMASK, self._mask)

    @contextlib.contextmanager
    def interruptible(self) -> Iterator[None]:
        """In this block a signal to end raises KeyboardInterrupt. It is passed on afterwards."""
        endings, received = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}, []

        def interrupt(number: int, _: object) -> None:
            signal.pthread_sigmask(signal.SIG_BLOCK, endings)
            received.append(number)
            raise KeyboardInterrupt

        handlers = {number: signal.signal(number, interrupt) for number in endings}
        try:
            with contextlib.suppress(KeyboardInterrupt):
                signal.pthread_sigmask(signal.SIG_UNBLOCK, endings)
            with contextlib.suppress(KeyboardInterrupt):
                yield
        finally:
            signal.pthread_sigmask(signal.SIG_BLOCK, endings)
            for number, handler in handlers.items():
                signal.signal(number, handler)
            for one in received:
                os.kill(os.getpid(), one)

    def _pass_on(self, number: int) -> None:
        if self._witness.has_had(number) and os.getpgid(self.pid) == os.getpgrp():
            _take_signal({number}, 0)  # `timeout` sends it to us, and then to the group
        else:
            self._process.send_signal(number)

    def wait(self, seconds: float) -> bool:
        """Whether it has ended. Returns early for that, or after passing on a signal."""
        if self.status is not None:
            return True
        number = _take_signal({*_PASSED_ON, signal.SIGCHLD}, seconds)
        if number in _PASSED_ON:
            self.was_signalled |= number not in (signal.SIGUSR1, signal.SIGUSR2)
            self.on_signal(number)
            self._pass_on(number)
        elif number < 0:
            self._witness.forget_stale()
        self.status = self._process.poll()
        if self.status is not None:
            self._witness.dismiss()
        return self.status is not None


def exit_status(status: int) -> int:
    """Dies of SIGINT if the job did, since that is how a shell knows to stop a loop."""
    if status == -signal.SIGINT:
        sys.stderr.flush()
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGINT})
        signal.raise_signal(signal.SIGINT)
    return status if status >= 0 else 128 - status
