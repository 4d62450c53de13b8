"""Starts processes, waits for them, and ends those that a test started."""

import contextlib
import fcntl
import os
import signal
import subprocess
import time
from pathlib import Path

from mpidbg.read import procfs

DEADLINE = int(os.environ.get("TEST_DEADLINE", "120"))  # only a failing test waits this long


def run(command, env=None, **options):
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    return subprocess.run(
        [str(word) for word in command],
        env={**os.environ, **(env or {})},
        capture_output=True,
        text=True,
        errors="replace",
        timeout=DEADLINE,
        **options,
    )


def wait_until(condition, what):
    end = time.monotonic() + DEADLINE
    while not (result := condition()):
        assert time.monotonic() < end, f"gave up waiting for {what}"
        time.sleep(0.01)
    return result


@contextlib.contextmanager
def locked(folder, how=fcntl.LOCK_EX):
    os.makedirs(folder, exist_ok=True)
    fd = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(fd, how)
        yield
    finally:
        os.close(fd)


def processes_marked(value):
    """Those that this test started: they all inherit its mark."""
    return [
        pid
        for pid in procfs.own_pids()
        if procfs.environment(pid).get("TEST_MARK") == value and procfs.process(pid)
    ]


def end_processes_marked(value):
    def none_left():
        pids = processes_marked(value)
        for pid in pids:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        return not pids

    wait_until(none_left, "the test's processes to end")


def is_mapped(path):
    for pid in procfs.own_pids():
        with contextlib.suppress(OSError):
            if os.fsencode(path) in Path(f"/proc/{pid}/maps").read_bytes():
                return True
    return False


def is_running_freely(pid):
    found = procfs.process(pid)
    return found is not None and found.state not in "Tt" and not procfs.tracer(pid)


def idle_witness(pid):
    """Of an `mpidbg run`, once it has no signal left to tell of."""
    names = {os.path.basename(procfs.executable(one)): one for one in procfs.children(pid)}
    is_waiting = procfs.system_call(pid, pid)[:1] in ([128], [137])  # sigtimedwait, on either CPU
    witness = names.get("cat")
    return witness and is_waiting and not procfs.pending_signals(witness) and witness
