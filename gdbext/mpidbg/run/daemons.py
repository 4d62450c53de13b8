"""Stays with a program that leaves its command behind, as a daemon does."""

from __future__ import annotations

import os
import signal
import time
from collections.abc import Callable

from ..output import say
from ..read import procfs
from ..read.processes.job_folders import JobFolder
from ..read.state.options import JOB_VARIABLE
from .child import Child


def _processes_of(folder: JobFolder) -> list[procfs.Process]:
    pids = (
        p for p in procfs.own_pids() if procfs.environment(p).get(JOB_VARIABLE) == str(folder.path)
    )
    return list(filter(None, map(procfs.process, pids)))


class Daemons(Child):
    """In the place of a command that has ended."""

    def __init__(self, command: Child, folder: JobFolder) -> None:
        vars(self).update(vars(command), status=0)
        self._folder = folder
        self.processes = _processes_of(folder)

    def wait(self, seconds: float) -> bool:
        time.sleep(seconds)
        if not any(procfs.is_running(one.pid, one.start_time) for one in self.processes):
            self.processes = _processes_of(self._folder)
        return not self.processes


def stay_behind(daemons: Daemons, follow: Callable[[], None]) -> None:
    """Returns at once, and calls `follow` in a process that ends when they do."""
    say(f"process {daemons.processes[0].pid} runs on; a crash of it will still be reported")
    if os.fork():
        return
    try:
        os.setsid()
        nothing = os.open(os.devnull, os.O_RDWR)
        for fd in range(3):
            os.dup2(nothing, fd)
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
        follow()
    finally:
        os._exit(0)
