"""Runs a task in a forked copy of this process.

C libraries that parse a damaged file can crash, loop or eat memory. If that befell the supervisor
or gdb, it would harm the job. A fork needs no interpreter to start, and ends with its task.
"""

from __future__ import annotations

import contextlib
import gc
import os
import pickle
import resource
import signal
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn, TypeVar

from ...errors import MpidbgError

_SECONDS = 60
_MOST_BYTES = 4 << 30  # beyond what it inherits

Answer = TypeVar("Answer")


def _limit_self() -> None:
    """The alarm ends it even inside C, and even if its parent is gone."""
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGALRM})
    signal.alarm(_SECONDS)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with contextlib.suppress(OSError, ValueError):  # a limit may be lower already
        Path("/proc/self/oom_score_adj").write_text("1000")  # rather this process than a rank
    with contextlib.suppress(OSError, ValueError):
        inherited = int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_DATA, (inherited + _MOST_BYTES,) * 2)


def _work(task: Callable[[], object], pipe: int) -> NoReturn:
    try:
        gc.disable()  # it would touch, and so copy, all of the parent's objects
        _limit_self()
        for stream in {1, 2} - {pipe}:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
        try:
            answer = task()
        except MpidbgError as error:
            answer = error
        except Exception as error:  # damage can raise any kind
            answer = MpidbgError(repr(error))
        with open(pipe, "wb") as file:
            pickle.dump(answer, file)
    finally:
        os._exit(0)


def _reap(pid: int) -> int | None:
    """The signal that ended it, if one did and we can know."""
    with contextlib.suppress(ChildProcessError):  # SIGCHLD may be ignored
        status = os.waitpid(pid, 0)[1]
        return os.WTERMSIG(status) if os.WIFSIGNALED(status) else None
    return None


def _start(task: Callable[[], object], pipe: int) -> int:
    """With signals blocked, so that no handler of ours or of gdb's runs in it, even at a fault."""
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    try:
        return os.fork() or _work(task, pipe)
    finally:
        os.close(pipe)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def in_worker(task: Callable[[], Answer]) -> Answer:
    """What the task returns. Raises MpidbgError if it fails, and OSError if it cannot start."""
    reading, writing = os.pipe()
    with open(reading, "rb") as pipe:
        pid = _start(task, writing)
        try:
            data = pipe.read()
        except BaseException:  # such as Ctrl-C
            os.kill(pid, signal.SIGKILL)
            raise
        finally:
            ending = _reap(pid)
    if ending == signal.SIGALRM:
        raise MpidbgError(f"it took more than {_SECONDS} s")
    try:
        answer: Answer | MpidbgError = pickle.loads(data)
    except (EOFError, pickle.UnpicklingError):
        cause = signal.strsignal(ending) if ending else None
        raise MpidbgError(f"the reader died ({cause or 'out of memory'})") from None
    if isinstance(answer, MpidbgError):
        raise answer
    return answer
