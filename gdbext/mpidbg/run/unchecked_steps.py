"""Finds the steps of the user's command that use MPI without the shim, and says so at once.

The last process that has the shim tells us what it starts: see the shim's
base/unchecked_programs.h. Where that does not show whether MPI is used, the processes below the
command are searched: closely just after one has lost the shim, since its step may be short, and
otherwise rarely. It is a thread, so that nothing else that we are busy with lets a step slip by.
"""

from __future__ import annotations

import contextlib
import fcntl
import os
import select
import signal
import sys
import threading
import time
from collections.abc import Sequence
from pathlib import Path

from ..analysis.coverage.unchecked import unchecked_for
from ..cluster.containers import SHUT_OFF_FILE
from ..model import BlindSpot, Job
from ..output import warn
from ..read import procfs
from ..read.containers import root_of
from ..read.memory.space import LiveSpace
from ..read.processes.discovery import launcher_rank, launcher_size
from ..read.processes.job_folders import JobFolder
from ..read.processes.programs import has_static_mpi
from ..read.state.options import JOB_VARIABLE
from ..render.findings import note_lines
from ..snapshot.reading import finish_job
from .program_starts import (
    ProgramStart,
    mpi_program,
    names_launcher,
    narrow_export,
    only_queues,
    parse_start,
)

_F_SETPIPE_SZ = 1031
_ROOM = 1 << 20
_LENGTH_BYTES = 2
_SHORTEST_PAUSE = 0.005
_LONGEST_CLOSE_PAUSE = 0.5  # while a process without the shim lives
_AGES_PER_PAUSE = 20
_CLOSE_PAUSES_PER_SEARCH = 5  # and as many more for each second that it has lived
_CALM_PAUSE = 1.0
_CALM_PAUSES_PER_SEARCH = 2000
_MOST_STEPS = 20
# For a process to start MPI through the shim, though it has a library that could bypass it.
_START_SECONDS = 2.0


def unchecked_job(spots: Sequence[BlindSpot]) -> Job:
    return finish_job(Job([], blind_spots=list(spots)))


class UncheckedSteps:
    def __init__(self, folder: JobFolder, cache: Path) -> None:
        """Before the command starts."""
        self._folder = folder
        self._to_bind = ",".join(sorted({str(cache), str(folder.path.parent)} - {"/dev/shm"}))
        self._spots: dict[tuple[str, str], BlindSpot] = {}  # by cause and program
        self._named: set[int] = set()  # processes below which there is no more to learn
        self._escaped: dict[int, float] = {}  # those that lost the shim, and when
        self._suspects: dict[int, tuple[float, ProgramStart]] = {}  # of starting MPI past the shim
        self._from_other_nodes: set[Path] = set()
        self._unread = b""
        self._command = 0
        self._is_ending = False
        self._thread: threading.Thread | None = None
        try:
            os.mkfifo(folder.path / "unchecked", 0o600)
            self._fifo = os.open(folder.path / "unchecked", os.O_RDWR | os.O_NONBLOCK)
        except OSError:  # some file systems have no FIFOs, and then only the searches are left
            ends = os.pipe()
            self._fifo = os.open(f"/proc/self/fd/{ends[0]}", os.O_RDWR | os.O_NONBLOCK)
            for fd in ends:
                os.close(fd)
        with contextlib.suppress(OSError):
            fcntl.fcntl(self._fifo, _F_SETPIPE_SZ, _ROOM)

    def follow(self, pid: int, command: Sequence[str]) -> None:
        self._command = pid
        topic = "slurm" if os.path.basename(command[0]) in ("srun", "sbatch") else "program"
        exported = os.environ.get("SRUN_EXPORT_ENV") or os.environ.get("SLURM_EXPORT_ENV") or "ALL"
        first = ProgramStart(topic, exported, pid, "", command)
        is_first_of_many = launcher_rank(os.environ) == 0 and launcher_size(os.environ) > 1
        if is_first_of_many and not names_launcher(command[0]) and mpi_program(first):
            self.tell("inside", command[0])
        self._thread = threading.Thread(target=self._follow, args=[first], daemon=True)
        # The main thread waits for signals, and must get them all.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        with contextlib.suppress(RuntimeError):  # without a thread, finish() does what it can
            self._thread.start()
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def finish(self) -> None:
        if self._fifo >= 0:
            self._is_ending = True
            with contextlib.suppress(OSError):  # if it is full, the thread is awake
                os.write(self._fifo, bytes(_LENGTH_BYTES))
            if self._thread and self._thread.is_alive():
                self._thread.join()
            self._read_fifo()
            self._read_other_nodes()
            self._tell_of_suspects(0)
            os.close(self._fifo)
            self._fifo = -1

    @property
    def jobs(self) -> list[Job]:
        """One without ranks, if any step went unchecked. Its notes have been printed."""
        return [unchecked_job([*self._spots.values()])] if self._spots else []

    def tell(self, cause: str, program: str = "", detail: str = "") -> None:
        if cause == "container":
            program, detail = "", self._to_bind
        key = cause, os.path.basename(program)
        if key not in self._spots and len(self._spots) < _MOST_STEPS:
            self._spots[key] = unchecked_for(*key, detail)
            warn(note_lines(unchecked_job([self._spots[key]]).notes))

    def _judge(self, start: ProgramStart, is_local: bool = True) -> None:
        program = start.path_of(start.words[0])
        cause, detail = start.topic, start.detail
        if cause == "bypass":
            self._suspects[start.pid if is_local else 0] = time.monotonic(), start
        if cause == "started":
            self._suspects.pop(start.pid if is_local else 0, None)
            self._spots.pop(("bypass", os.path.basename(program)), None)
        if cause == "slurm" and only_queues(start):
            return self.tell("queued")
        if cause == "slurm" and not (detail := narrow_export(start) or ""):
            return
        if cause in ("environment", "slurm"):
            program = mpi_program(start) or ""
        elif cause not in ("mismatch", "storage") and not has_static_mpi(program):
            return
        if program:
            self.tell("static" if has_static_mpi(program) else cause, program, detail)
        if is_local and program:
            self._named.add(start.pid)
        elif is_local and cause == "environment":
            self._escaped[start.pid or self._command] = time.monotonic()

    def _tell_of_suspects(self, patience: float) -> None:
        for pid, (since, start) in [*self._suspects.items()]:
            if time.monotonic() >= since + patience:
                self.tell("bypass", start.words[0], start.detail)
                del self._suspects[pid]

    def _read_fifo(self) -> None:
        with contextlib.suppress(BlockingIOError):
            self._unread += os.read(self._fifo, _ROOM)
        data, at = self._unread, 0
        while (body := at + _LENGTH_BYTES) <= len(data):
            end = body + int.from_bytes(data[at:body], sys.byteorder)
            if end > len(data):
                break
            if start := parse_start(data[body:end]):
                self._judge(start)
            at = end
        self._unread = data[at:]

    def _read_other_nodes(self) -> None:
        with contextlib.suppress(OSError):
            shared = Path(self._folder.notice("hosts") or os.devnull)
            if (shared / SHUT_OFF_FILE).exists():
                self.tell("container")
            for path in sorted({*shared.glob("*.unchecked")} - self._from_other_nodes):
                with path.open("rb") as file:
                    start = parse_start(file.read(select.PIPE_BUF)[_LENGTH_BYTES:])
                if start:
                    self._from_other_nodes.add(path)
                    self._judge(start, is_local=False)

    def _examine(self, pid: int) -> None:
        program, environment = procfs.executable(pid), procfs.environment(pid)
        preload = environment.get("LD_PRELOAD", "")
        if has_static_mpi(program):
            self._name(pid, "static", program)
        if pid in self._named or (JOB_VARIABLE in environment and "libmpidbg" in preload):
            return
        # A program may overwrite its environment, which also reads as empty as it starts or ends.
        space, words = LiveSpace(pid), procfs.command_line(pid)
        has_shim = any("libmpidbg" in path for path in space.paths)
        if not words or (has_shim and not preload) or procfs.environment(pid) != environment:
            return
        start = ProgramStart("environment", "", pid, f"/proc/{pid}/cwd", words)
        if space.has_mpi:
            self._name(pid, "container" if root_of(pid) else "environment", program)
        elif names_launcher(words[0]) and (launched := mpi_program(start)):
            self._name(pid, "environment", launched)

    def _name(self, pid: int, cause: str, program: str) -> None:
        self._named.add(pid)
        self.tell(cause, program)

    def _search(self, roots: Sequence[int]) -> None:
        ranks = {name.partition(".")[0] for name in self._folder.names()}
        pending, seen = list(roots), set()
        while pending:
            pid = pending.pop()
            if pid in seen or pid in self._named or (str(pid) in ranks and pid not in roots):
                continue
            seen.add(pid)
            self._examine(pid)
            if pid not in self._named:
                pending += procfs.children(pid)
        self._named = {pid for pid in self._named if procfs.process(pid)}
        self._escaped = {pid: at for pid, at in self._escaped.items() if procfs.process(pid)}

    def _follow(self, first: ProgramStart) -> None:
        self._judge(first)
        next_close, next_calm = 0.0, time.monotonic() + _CALM_PAUSE
        waiting = select.poll()
        waiting.register(self._fifo, select.POLLIN)
        while not self._is_ending:
            due = min(next_close, next_calm) if self._escaped else next_calm
            due = min(due, time.monotonic() + _START_SECONDS) if self._suspects else due
            waiting.poll(1000 * max(due - time.monotonic(), 0))
            latest = max(self._escaped.values(), default=0)
            self._read_fifo()
            self._tell_of_suspects(_START_SECONDS)
            now, began = time.monotonic(), time.thread_time()
            if now >= next_calm:
                self._read_other_nodes()
                self._search([self._command])
                cost = time.thread_time() - began
                next_calm = now + max(_CALM_PAUSE, _CALM_PAUSES_PER_SEARCH * cost)
            elif self._escaped and (now >= next_close or max(self._escaped.values()) > latest):
                age = now - max(self._escaped.values())
                self._search([*self._escaped])
                pause = min(max(age / _AGES_PER_PAUSE, _SHORTEST_PAUSE), _LONGEST_CLOSE_PAUSE)
                cost = time.thread_time() - began
                pauses = min(_CLOSE_PAUSES_PER_SEARCH * (age + 1), _CALM_PAUSES_PER_SEARCH)
                next_close = now + max(pause, pauses * cost)
