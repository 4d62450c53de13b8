"""`mpidbg tmux`: a pane with a gdb for each rank, on a tmux server of its own."""

from __future__ import annotations

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from typing import NamedTuple

from .. import exit_status
from ..analysis.hangs.suspects import suspects
from ..cluster.cluster import Cluster
from ..cluster.node import Node
from ..cluster.remote_command import module_command, with_terminal_on
from ..cluster.targets import find_cluster
from ..errors import MpidbgError, UsageError
from ..output import say, show
from ..rankset import name_ranks, select_ranks
from ..read import procfs
from ..read.processes.hosts import Host
from .held_start import end_while_stopped, notice_of_run, run_command

MOST_PANES = 64
_PANES_IN_A_WINDOW = 6
_POLL_SECONDS = 0.1
_ENDING_SECONDS = 20
_ATTACHING_SECONDS = 20  # for the next gdb to take its rank
_SHOWN_LINES = 60
_KEYS = "F2: type to #{?synchronize-panes,ALL panes,ONE pane}   F3 F4: windows   F10: quit"
_SETTINGS = (
    ("set", "-g", "mouse", "on"),
    ("set", "-g", "history-limit", "20000"),
    ("set", "-g", "status-left", ""),
    ("set", "-g", "status-right", _KEYS),
    ("set", "-g", "status-right-length", "60"),
    ("set", "-gw", "pane-border-status", "top"),
    ("set", "-gw", "pane-border-format", " #{pane_title} "),
    ("set", "-gw", "remain-on-exit", "on"),
    ("set", "-gw", "synchronize-panes", "on"),
    ("bind", "-n", "F2", "set", "-gw", "synchronize-panes"),
    ("bind", "-n", "F3", "previous-window"),
    ("bind", "-n", "F4", "next-window"),
    ("bind", "-n", "F10", "set", "-g", "@quit", "1"),
)


class _Pane(NamedTuple):
    rank: int
    title: str
    command: list[str]


class _PaneState(NamedTuple):
    pid: int
    is_dead: bool
    status: str  # empty until tmux knows it
    user_has_quit: bool


class _Tmux:
    """The user's own server, its keys and its configuration are never touched."""

    def __init__(self) -> None:
        if not shutil.which("tmux"):
            raise MpidbgError(
                "tmux is not installed: get it from conda-forge, or use `mpidbg attach`"
            )
        self.words = ["tmux", "-u", "-L", f"mpidbg-{os.getpid()}", "-f", os.devnull]
        self.environment = {k: v for k, v in os.environ.items() if k not in ("TMUX", "TMUX_PANE")}

    def run(self, *commands: Sequence[str]) -> str:
        # A word that ends in a semicolon would end the command.
        quoted = (
            [w[:-1] + r"\;" if w.endswith(";") else w for w in one] + [";"] for one in commands
        )
        words = [*self.words, *(word for one in quoted for word in one)][:-1]
        done = subprocess.run(
            words, capture_output=True, env=self.environment, stdin=subprocess.DEVNULL
        )
        if done.returncode:
            raise MpidbgError(f"tmux: {os.fsdecode(done.stderr).strip()}")
        return os.fsdecode(done.stdout).strip()

    def open(self, how: Sequence[str], title: str, command: Sequence[str]) -> str:
        pane = self.run([*how, "-P", "-F", "#{pane_id}", "--", *command])
        self.run(
            ["select-pane", "-t", pane, "-T", title.replace("#", "##")],
            ["select-layout", "-t", pane, "tiled"],
        )
        return pane

    def start(self, title: str, command: Sequence[str]) -> str:
        columns, lines = shutil.get_terminal_size((200, 50))
        self.run(["start-server"], ["set", "-g", "exit-empty", "off"], *_SETTINGS)
        self.socket = self.run(["display", "-p", "#{socket_path}"])
        size = "-x", str(max(columns, 80)), "-y", str(max(lines, 24))
        return self.open(["new-session", "-d", *size], title, command)

    def panes(self) -> dict[str, _PaneState]:
        fields = "#{pane_id},#{pane_pid},#{pane_dead},#{pane_dead_status},#{@quit}"
        rows = (row.split(",") for row in self.run(["list-panes", "-a", "-F", fields]).splitlines())
        return {
            pane: _PaneState(int(pid), dead != "0", status, bool(has_quit))
            for pane, pid, dead, status, has_quit in rows
        }

    def close(self) -> None:
        with contextlib.suppress(MpidbgError):
            self.run(["kill-server"])
        with contextlib.suppress(OSError, AttributeError):
            os.unlink(self.socket)


def _panes_for(cluster: Cluster, world: str, chosen: str) -> list[_Pane]:
    """Lets the other ranks go, if they are held at their start."""
    cluster.statuses()
    homes: dict[int, tuple[Host | None, int]] = {
        process.rank: (host, process.pid)
        for host, statuses in cluster.each(Node.statuses).items()
        for process in (statuses[world].ranks if world in statuses else ())
        if process.alive
    }
    if chosen.strip().lower() == "suspects":
        ranks = suspects(cluster.inspect(world, "all", inside=False))
    else:
        ranks = select_ranks(chosen, homes)
    if len(ranks) > MOST_PANES:
        raise UsageError(
            f"{len(ranks)} panes are past the limit of {MOST_PANES}; choose with --ranks"
        )
    cluster.ask(Node.start, world, sorted(homes.keys() - ranks))
    panes = []
    for rank in ranks:
        host, pid = homes[rank]
        job = ["--slurm", job_id] if (job_id := cluster.remotes.assignment.slurm_job) else []
        command = module_command("mpidbg", "attach", "--only", str(rank), *job, str(pid))
        title = f"rank {rank} on {host.name if host else os.uname().nodename}"
        panes.append(_Pane(rank, title, with_terminal_on(host, command) if host else command))
    return panes


class _Screen:
    def __init__(self) -> None:
        self.tmux = _Tmux()
        self.job_pane = ""
        self.rank_panes: list[str] = []
        self.client: subprocess.Popen[bytes] | None = None

    def add_job(self, command: Sequence[str]) -> None:
        self.job_pane = self.tmux.start("the job's input and output", command)
        self.tmux.run(["rename-window", "job"])
        with contextlib.suppress(MpidbgError):  # before tmux 3.2, F2 takes it in too
            self.tmux.run(["set", "-p", "-t", self.job_pane, "synchronize-panes", "off"])

    def add_ranks(self, panes: Sequence[_Pane]) -> None:
        for first in range(0, len(panes), _PANES_IN_A_WINDOW):
            some = panes[first : first + _PANES_IN_A_WINDOW]
            for pane in some:
                if not (self.job_pane or self.rank_panes):
                    self.rank_panes.append(self.tmux.start(pane.title, pane.command))
                    continue
                beside = self.job_pane if pane is panes[0] or (self.job_pane and not first) else ""
                how = (
                    ["split-window", "-b", "-t", beside]
                    if beside
                    else ["split-window", "-t", self.rank_panes[-1]]
                )
                how = ["new-window"] if first and pane is some[0] else how
                self.rank_panes.append(self.tmux.open(how, pane.title, pane.command))
            self.tmux.run(
                ["rename-window", "-t", self.rank_panes[-1], name_ranks((p.rank for p in some), 20)]
            )
        self.tmux.run(
            *([verb, "-t", self.rank_panes[0]] for verb in ("select-window", "select-pane"))
        )

    def show(self) -> None:
        if sys.stdin.isatty() and sys.stdout.isatty():
            self.client = subprocess.Popen([*self.tmux.words, "attach"], env=self.tmux.environment)
        else:
            say(f"there is no terminal here; the panes are in: tmux -L {self.tmux.words[3]} attach")

    def is_in_use(self) -> bool:
        """Waits a moment. False once the user has quit, has detached, or has left every gdb."""
        time.sleep(_POLL_SECONDS)
        if self.client and self.client.poll() is not None:
            return False
        panes = self.tmux.panes()
        watched = [panes[pane] for pane in self.rank_panes or [self.job_pane] if pane in panes]
        return any(not (pane.is_dead or pane.user_has_quit) for pane in watched)

    def _signal_and_wait(self, panes: Sequence[str], number: int) -> None:
        states = self.tmux.panes()
        living = [
            state.pid for pane, state in states.items() if pane in panes and not state.is_dead
        ]
        processes = list(filter(None, map(procfs.process, living)))
        for process in processes:
            with contextlib.suppress(OSError):
                os.kill(process.pid, number)
        deadline = time.monotonic() + _ENDING_SECONDS
        while time.monotonic() < deadline and any(
            procfs.is_running(p.pid, p.start_time) for p in processes
        ):
            time.sleep(_POLL_SECONDS / 5)

    def _job_status(self) -> str:
        """tmux 3.3 may not notice that the job has ended until another child of its own does."""
        deadline = time.monotonic() + 1
        while (
            not (status := self.tmux.panes()[self.job_pane].status) and time.monotonic() < deadline
        ):
            self.tmux.run(["run-shell", "true"])
        return status

    def close(self) -> int:
        """Ends everything, and copies what the job printed to the user's own terminal."""
        status, text = "", ""
        with contextlib.suppress(MpidbgError):
            states = self.tmux.panes()
            failed = [
                p for p in self.rank_panes if p in states and states[p].status not in ("", "0")
            ]
            job = states.get(self.job_pane)
            was_ended = job is not None and not job.is_dead and end_while_stopped(job.pid)
            self._signal_and_wait(self.rank_panes, signal.SIGHUP)
            if self.job_pane in self.tmux.panes():
                had_ended = self.tmux.panes()[self.job_pane].is_dead and not was_ended
                self._signal_and_wait([self.job_pane], 0 if was_ended else signal.SIGTERM)
                if (last := self._job_status()) == str(exit_status.FINDINGS) or had_ended:
                    status = last
            for pane in filter(None, [self.job_pane, *failed[:1]]):
                text += self.tmux.run(["capture-pane", "-p", "-J", "-S", "-", "-t", pane]) + "\n"
        self.tmux.close()
        if self.client:
            self.client.wait()
        lines = [
            line
            for line in text.split("\n")
            if line.strip() and not line.startswith("Pane is dead")
        ]
        with contextlib.suppress(OSError):
            show(lines[-_SHOWN_LINES:], sys.stdout)
        return int(status or 0)


def _interrupt(*_: object) -> None:
    raise KeyboardInterrupt


def _open_panes(screen: _Screen, words: Sequence[str], slurm: str | None, chosen: str) -> None:
    """The ranks stop at one moment, and stay so until the panes' gdbs have theirs."""
    cluster, world = find_cluster(words, slurm)
    with contextlib.closing(cluster):
        panes = _panes_for(cluster, world, chosen)
        ranks = [pane.rank for pane in panes]
        if not panes:
            return
        if screen.job_pane:  # its ranks are held at their start, or hang
            return screen.add_ranks(panes)
        cluster.ask(Node.expect_debugger, world, ranks)
        with cluster.paused(world):
            screen.add_ranks(panes)
            screen.show()
            left, since = len(ranks), time.monotonic()
            with contextlib.suppress(MpidbgError):  # the user has ended the server
                while left and time.monotonic() < since + _ATTACHING_SECONDS and screen.is_in_use():
                    if (now := sum(cluster.ask(Node.count_untaken, world, ranks))) < left:
                        left, since = now, time.monotonic()


def tmux(
    words: Sequence[str],
    command: Sequence[str],
    for_run: Sequence[str],
    slurm: str | None,
    chosen: str,
) -> int:
    screen = _Screen()
    for number in signal.SIGTERM, signal.SIGHUP:
        signal.signal(number, _interrupt)
    try:
        if command:
            screen.add_job(run_command(command, for_run, held=chosen.strip().lower() != "suspects"))
            screen.show()
            pid = screen.tmux.panes()[screen.job_pane].pid
            while not (is_ready := notice_of_run(pid, "ready")) and screen.is_in_use():
                pass
            if is_ready:
                _open_panes(screen, [str(pid)], None, chosen)
        else:
            _open_panes(screen, words, slurm, chosen)
        if screen.rank_panes:
            with contextlib.suppress(MpidbgError):  # the user has ended the server
                while screen.is_in_use():
                    pass
    finally:
        for number in signal.SIGTERM, signal.SIGHUP, signal.SIGINT:
            signal.signal(number, signal.SIG_IGN)
        status = screen.close()
    return status
