"""Runs the user's command as if the shell had: same input, output, signals and status."""

from __future__ import annotations

import errno
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence

_PASSED_ON = {
    signal.SIGINT,
    signal.SIGTERM,
    signal.SIGHUP,
    signal.SIGQUIT,
    signal.SIGUSR1,
    signal.SIGUSR2,
}
_SI_KERNEL = 0x80


class Child:
    def __init__(self, command: Sequence[str], environment: Mapping[str, str]) -> None:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # ignored, it would discard the status
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, {*_PASSED_ON, signal.SIGCHLD})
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

    @property
    def pid(self) -> int:
        return self._process.pid

    def wait(self, seconds: float) -> bool:
        """Whether it has ended. Returns early for that, or after passing on a signal."""
        if self.status is not None:
            return True
        received = signal.sigtimedwait({*_PASSED_ON, signal.SIGCHLD}, seconds)
        if received and received.si_signo in _PASSED_ON:
            self.on_signal(received.si_signo)
            # The terminal signals the whole process group, and a second Ctrl-C means "force" to
            # mpirun. A hang-up reaches only the session's leader.
            leads = received.si_signo == signal.SIGHUP and os.getsid(0) == os.getpid()
            if received.si_code != _SI_KERNEL or leads:
                self._process.send_signal(received.si_signo)
        self.status = self._process.poll()
        return self.status is not None


def exit_status(status: int) -> int:
    """Dies of SIGINT if the job did, since that is how a shell knows to stop a loop."""
    if status == -signal.SIGINT:
        sys.stderr.flush()
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGINT})
        signal.raise_signal(signal.SIGINT)
    return status if status >= 0 else 128 - status
