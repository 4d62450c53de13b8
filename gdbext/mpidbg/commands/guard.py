"""gdb's side of the shim's guard on whole pages: steering it, and hearing from it."""

from __future__ import annotations

import atexit
import contextlib
import mmap
from collections.abc import Iterable
from dataclasses import dataclass, field

import gdb

from ..errors import MpidbgError, UsageError
from ..read.contract import CONSTANTS, names_of
from ..read.discovery import RankProcess
from ..read.rank import RankReader
from ..snapshot.control_block import SLOTS, SitePattern, answer, set_debugger, set_named, steer
from .base import quietly, settings, show
from .inferiors import inferior_of, keeping_selection
from .watchpoints import (
    active_numbers,
    add_watchpoints,
    fresh_reader,
    remove_watchpoints,
    report_at_stop,
    watchpoints_of,
)

_TRAP_FLAG = 0x100
_PROTECTION_FAULTS = 2, 4  # SEGV_ACCERR and SEGV_PKUERR


@dataclass
class Wishes:
    """What the user has asked to have watched on one rank."""

    process: RankProcess
    numbers: set[int] = field(default_factory=set)
    up_to: int = 0
    sites: set[SitePattern] = field(default_factory=set)
    by_site_before: int = 0  # `mpidbg run --watch-site` has wishes too


_wishes: dict[int, Wishes] = {}
_events: gdb.Breakpoint | None = None


def wishes_of(process: RankProcess) -> Wishes:
    if process.pid not in _wishes:
        by_site = process.state.control.by_site if process.state else 0
        _wishes[process.pid] = Wishes(process, by_site_before=by_site)
    return _wishes[process.pid]


def _named(wishes: Wishes) -> list[int]:
    """The requests whose end we must hear of."""
    return sorted(
        wishes.numbers | {point.request.number for point in watchpoints_of(wishes.process)}
    )


def apply_wishes(process: RankProcess) -> None:
    wishes = wishes_of(process)
    if len(_named(wishes)) > SLOTS:
        raise UsageError(f"at most {SLOTS} requests can be named; `mpi watch` alone takes them all")
    _listen()
    steer(
        process,
        _named(wishes),
        watched_up_to=wishes.up_to,
        by_site=bool(wishes.sites or wishes.by_site_before),
        debugger=CONSTANTS["DEBUGGER_ATTACHED"],
    )


def _on_over(wishes: Wishes, _: RankReader, number: int) -> bool:
    points = [point for point in watchpoints_of(wishes.process) if point.request.number == number]
    if number in wishes.numbers or any(point.visible for point in points):
        show([f"rank {wishes.process.rank}: request #{number} is over, and no longer watched"])
    wishes.numbers.discard(number)
    remove_watchpoints(points, running=True)
    set_named(wishes.process, _named(wishes))
    return False


def _on_hit(wishes: Wishes, reader: RankReader, index: int) -> bool:
    seen = reader.observation(reader.state.record("observations", index))
    report_at_stop(wishes.process, seen, "before")
    return True


def _on_question(wishes: Wishes, reader: RankReader, site: int) -> bool:
    if wishes.sites:
        answer(wishes.process, site, any(one.matches(reader.site(site)) for one in wishes.sites))
    return False


def _on_posted(wishes: Wishes, reader: RankReader, index: int) -> bool:
    raw = reader.state.record("requests", index)
    if wishes.sites and len(_named(wishes)) < SLOTS:
        add_watchpoints(wishes.process, [(reader.request(raw), list(reader.buffers(raw)))], True)
        set_named(wishes.process, _named(wishes))
    return False


_HANDLERS = {"over": _on_over, "hit": _on_hit, "question": _on_question, "posted": _on_posted}


class _Events(gdb.Breakpoint):
    def __init__(self) -> None:
        super().__init__("mpidbg_event", internal=True)
        self.silent = True

    def stop(self) -> bool:
        wishes = _wishes.get(gdb.selected_inferior().pid)
        with contextlib.suppress(MpidbgError, OSError):
            if wishes:
                reader = fresh_reader(wishes.process)
                watch = reader.state.watch
                handler = _HANDLERS.get(names_of("event").get(watch.event, ""))
                return bool(handler and handler(wishes, reader, watch.event_value))
        return False


class _IsGuardFault(gdb.Function):
    """Whether this SIGSEGV is mpidbg's own, on a page of a watched buffer."""

    def __init__(self) -> None:
        super().__init__("_mpi_is_guard_fault")

    def invoke(self, *_: gdb.Value) -> bool:
        wishes = _wishes.get(gdb.selected_inferior().pid)
        signal = gdb.parse_and_eval("$_siginfo")
        if not wishes or int(signal["si_code"]) not in _PROTECTION_FAULTS:
            return False
        page = int(signal["_sifields"]["_sigfault"]["si_addr"]) // mmap.PAGESIZE
        reader = fresh_reader(wishes.process)
        buffers = (buffer for raw in reader.raw_requests for buffer in reader.buffers(raw))
        bounds = (buffer.bounds for buffer in buffers)
        return any(low // mmap.PAGESIZE <= page <= high // mmap.PAGESIZE for low, high in bounds)


def _listen() -> None:
    """The shim's own signals pass unseen, and a real crash still stops."""
    global _events
    if _events is None:
        _IsGuardFault()
        quietly("handle SIGSEGV SIGSYS nostop noprint pass")
        with settings({"language": "c"}):
            quietly("catch signal SIGSEGV")
            quietly("condition $bpnum !$_mpi_is_guard_fault()")
    if _events is None or not _events.is_valid():
        _events = _Events()


def is_at_level_watch(process: RankProcess) -> bool:
    return process.state is not None and process.state.header.level == CONSTANTS["LEVEL_WATCH"]


def announce_arrival(processes: Iterable[RankProcess]) -> None:
    """Before attaching: the shim must start no more steps, whose traps gdb would take."""
    for process in processes:
        set_debugger(process, CONSTANTS["DEBUGGER_GONE"])


def take_over(processes: Iterable[RankProcess]) -> None:
    """After attaching. Ends the steps that threads are blocked in."""
    with keeping_selection(), settings({"language": "c"}):
        for process in processes:
            inferior = inferior_of(process.pid)
            for thread in inferior.threads() if inferior else ():
                thread.switch()
                if "x86-64" in gdb.newest_frame().architecture().name():
                    flags = int(gdb.newest_frame().read_register("eflags"))
                    if flags & _TRAP_FLAG:
                        quietly(f"set $eflags = {flags & ~_TRAP_FLAG}")
            if inferior:
                apply_wishes(process)


def _leave(pids: Iterable[int]) -> None:
    for wishes in filter(None, [_wishes.pop(pid, None) for pid in list(pids)]):
        with contextlib.suppress(MpidbgError, OSError):
            gone = CONSTANTS["DEBUGGER_GONE"]
            steer(wishes.process, [], watched_up_to=0, by_site=wishes.by_site_before, debugger=gone)


def forget_ended(process: RankProcess, reader: RankReader) -> None:
    wishes_of(process).numbers &= active_numbers(reader)


# On a detach too. Nothing may be posted from here: at quit, gdb 13 would crash on it.
gdb.events.exited.connect(lambda event: _leave([event.inferior.pid]))
atexit.register(_leave, _wishes)
