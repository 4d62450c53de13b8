"""gdb's side of watching whole pages: it tells the shim what to protect, and takes its events."""

from __future__ import annotations

import atexit
import contextlib
import mmap
from collections.abc import Iterable
from dataclasses import dataclass, field

import gdb

from ...analysis.replay.departures import departure_finding
from ...errors import MpidbgError, UsageError
from ...model.contract import CONSTANTS, names_of
from ...model.motion import Notice
from ...read.processes.discovery import RankProcess
from ...read.rank import RankReader
from ...snapshot.control_block import SLOTS, SitePattern, answer, set_named, steer
from ...snapshot.gdb_interface import Target
from ..console import quietly, settings
from ..control import traps
from ..ranks.inferiors import inferior_of, keeping_selection
from ..ranks.local_ranks import fresh_reader, latest_overrun, process_of
from .watchpoints import (
    active_numbers,
    add_watchpoints,
    remove_watchpoints,
    report_access,
    watchpoints_of,
)

_TRAP_FLAG = 0x100
_TRAPPED_EXCEPTIONS, _MASK_SHIFT = 0b1101, 7  # as in numbers/fpu.h
_PROTECTION_FAULTS = 2, 4  # SEGV_ACCERR and SEGV_PKUERR


@dataclass
class WatchList:
    """What the user has asked to have watched on one rank."""

    process: RankProcess
    numbers: dict[int, int] = field(default_factory=dict)  # of requests, with their stop points
    up_to: int = 0
    sites: set[SitePattern] = field(default_factory=set)
    by_site_before: int = 0  # what `mpidbg run --watch-site` had set, to be restored


_watch_lists: dict[int, WatchList] = {}
_events: _Events | None = None


def existing_watch_list(pid: int) -> WatchList | None:
    return _watch_lists.get(pid)


def watch_list_of(process: RankProcess) -> WatchList:
    if process.pid not in _watch_lists:
        by_site = process.state.control.by_site if process.state else 0
        _watch_lists[process.pid] = WatchList(process, by_site_before=by_site)
    return _watch_lists[process.pid]


def _numbers_to_follow(watched: WatchList) -> list[int]:
    """The requests whose completion the shim must report."""
    return sorted(
        set(watched.numbers) | {point.request.number for point in watchpoints_of(watched.process)}
    )


def apply_watch_list(process: RankProcess) -> None:
    watched = watch_list_of(process)
    if len(_numbers_to_follow(watched)) > SLOTS:
        raise UsageError(f"at most {SLOTS} requests can be named; `mpi watch` alone takes them all")
    _handle_shim_events(process)
    steer(
        process,
        _numbers_to_follow(watched),
        watched_up_to=watched.up_to,
        by_site=bool(watched.sites or watched.by_site_before),
        debugger=CONSTANTS["DEBUGGER_ATTACHED"],
    )


def _on_completed(watched: WatchList, _: RankReader, number: int) -> bool:
    points = [point for point in watchpoints_of(watched.process) if point.request.number == number]
    if number in watched.numbers or any(not point.by_site for point in points):
        text = f"request #{number} is over, and no longer watched"
        traps.tell(Notice(watched.process.rank, text, watched.numbers.pop(number, 0)))
    remove_watchpoints(points, running=True)
    set_named(watched.process, _numbers_to_follow(watched))
    return False


def _on_hit(watched: WatchList, reader: RankReader, index: int) -> bool:
    seen = reader.observation(reader.state.record("observations", index))
    report_access(watched.process, seen, "before")
    return True


def _on_new_site(watched: WatchList, reader: RankReader, site: int) -> bool:
    if watched.sites:
        answer(watched.process, site, any(one.matches(reader.site(site)) for one in watched.sites))
    return False


def _on_posted(watched: WatchList, reader: RankReader, index: int) -> bool:
    raw = reader.state.record("requests", index)
    if watched.sites and len(_numbers_to_follow(watched)) < SLOTS:
        add_watchpoints(watched.process, [(reader.request(raw), list(reader.buffers(raw)))], True)
        set_named(watched.process, _numbers_to_follow(watched))
    return False


def _on_overrun(watched: WatchList, reader: RankReader, value: int) -> bool:
    traps.tell(Notice(watched.process.rank, "", overrun=latest_overrun(watched.process.pid)))
    return True


def _on_reached(watched: WatchList, reader: RankReader, number: int) -> bool:
    traps.tell(Notice(watched.process.rank, f"stopped at call {number} of its trace"))
    return True


def _on_departed(watched: WatchList, reader: RankReader, index: int) -> bool:
    seen = reader.observation(reader.state.record("observations", index))
    finding = departure_finding(seen, [watched.process.rank], reader.state.header.size)
    traps.tell(Notice(watched.process.rank, "", finding=finding))
    return True


_HANDLERS = {
    "reached": _on_reached,
    "departed": _on_departed,
    "overrun": _on_overrun,
    "over": _on_completed,
    "hit": _on_hit,
    "question": _on_new_site,
    "posted": _on_posted,
}


class _Events(traps.Trap):
    def __init__(self) -> None:
        super().__init__("mpidbg_event", [])

    def fires(self, rank: int) -> bool:
        watched = _watch_lists.get(gdb.selected_inferior().pid)
        if not watched:
            return False
        reader = fresh_reader(watched.process)
        watch = reader.state.watch
        handler = _HANDLERS.get(names_of("event").get(watch.event, ""))
        return bool(handler and handler(watched, reader, watch.event_value))


def _is_fence_or_tail(process: RankProcess, page: int) -> bool:
    table = process.state.fences.pages if process.state else 0
    pages = memoryview(process.read(table, 8 * CONSTANTS["FENCES"]) if table else b"").cast("Q")
    start, flag = page * mmap.PAGESIZE, CONSTANTS["FENCE_HAS_TAIL"]
    return not {start, start | flag, start + mmap.PAGESIZE | flag}.isdisjoint(pages)


class _IsWatchFault(gdb.Function):
    """Whether this SIGSEGV is mpidbg's own, on a page of a watched buffer or on a fence."""

    def __init__(self) -> None:
        super().__init__("_mpi_is_guard_fault")

    def invoke(self, *_: gdb.Value) -> bool:
        watched = _watch_lists.get(gdb.selected_inferior().pid)
        signal = gdb.parse_and_eval("$_siginfo")
        if not watched or int(signal["si_code"]) not in _PROTECTION_FAULTS:
            return False
        page = int(signal["_sifields"]["_sigfault"]["si_addr"]) // mmap.PAGESIZE
        reader = fresh_reader(watched.process)
        if _is_fence_or_tail(watched.process, page):
            return True
        buffers = (buffer for raw in reader.raw_requests for buffer in reader.buffers(raw))
        bounds = (buffer.bounds for buffer in buffers)
        return any(low // mmap.PAGESIZE <= page <= high // mmap.PAGESIZE for low, high in bounds)


def _handle_shim_events(process: RankProcess) -> None:
    """Lets the shim's own signals pass silently, while a real crash still stops."""
    global _events
    if _events is None:
        _IsWatchFault()
        quietly("handle SIGSEGV SIGSYS nostop noprint pass")
        with settings({"language": "c"}):
            quietly("catch signal SIGSEGV")
            quietly("condition $bpnum !$_mpi_is_guard_fault()")
    if _events is None or not _events.is_valid():
        _events = _Events()
    _events.ranks[process.pid] = process.rank


def _end_steps(has_traps: bool) -> None:
    """In the selected thread. The program's own floating-point traps show in the x87 unit too."""
    frame = gdb.newest_frame()
    flags, mxcsr, x87 = (int(frame.read_register(name)) for name in ("eflags", "mxcsr", "fctrl"))
    if has_traps:
        quietly(f"set $mxcsr = {mxcsr | (x87 & _TRAPPED_EXCEPTIONS) << _MASK_SHIFT}")
    if flags & _TRAP_FLAG:
        quietly(f"set $eflags = {flags & ~_TRAP_FLAG}")


def after_attaching(targets: Iterable[Target]) -> None:
    """Ends the single steps that threads are blocked in, and takes over the watching."""
    with keeping_selection(), settings({"language": "c"}):
        for target in targets:
            inferior = inferior_of(target.pid)
            if not inferior:
                continue
            process = process_of(target.pid)
            for thread in inferior.threads():
                thread.switch()
                if "x86-64" in gdb.newest_frame().architecture().name():
                    _end_steps(bool(process.state and process.state.trapping.can_trap))
            apply_watch_list(process)


def _detach_from_shim(pids: Iterable[int]) -> None:
    for watched in filter(None, [_watch_lists.pop(pid, None) for pid in list(pids)]):
        with contextlib.suppress(MpidbgError, OSError):
            gone = CONSTANTS["DEBUGGER_GONE"]
            steer(
                watched.process, [], watched_up_to=0, by_site=watched.by_site_before, debugger=gone
            )


def forget_ended(process: RankProcess, reader: RankReader) -> None:
    numbers = watch_list_of(process).numbers
    for number in numbers.keys() - active_numbers(reader):
        del numbers[number]


# On a detach too. Nothing may be posted from here: at quit, gdb 13 would crash on it.
gdb.events.exited.connect(lambda event: _detach_from_shim([event.inferior.pid]))
atexit.register(_detach_from_shim, _watch_lists)
