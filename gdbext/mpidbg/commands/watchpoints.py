"""Hardware watchpoints on a few bytes of in-flight buffers."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Sequence

import gdb

from ..analysis.buffers.debug_registers import REGISTERS, Chunk, share_registers
from ..analysis.buffers.findings import buffer_finding
from ..errors import MpidbgError
from ..model import Buffer, Observation, Request
from ..model.contract import CONSTANTS
from ..model.observations import Accessed, Written
from ..read.memory.space import LiveSpace
from ..read.processes.discovery import RankProcess
from ..read.rank import RankReader
from ..render.findings import finding_lines
from . import session
from .console import settings, show
from .inferiors import select_thread
from .stacks import thread_stack

_UNSIGNED = {1: "char", 2: "short", 4: "int", 8: "long"}

_watchpoints: list[BufferWatchpoint] = []
_unreported: list[tuple[RankProcess, Observation, str]] = []


def fresh_reader(process: RankProcess) -> RankReader:
    job = session.required()
    job.forget_readers()  # gdb announces no stop for a hit that it only asks us about
    return job.reader(process)


def active_numbers(reader: RankReader) -> set[int]:
    return {raw.number for raw in reader.raw_requests if raw.state == CONSTANTS["REQUEST_ACTIVE"]}


def report_at_stop(process: RankProcess, seen: Observation, when: str) -> None:
    """`when` is "before" or "after" the instruction that touched the buffer."""
    _unreported.append((process, seen, when))


def _report(_: object) -> None:
    for process, seen, when in _unreported[:1]:  # one wide store can hit several
        show(finding_lines(buffer_finding(seen, process.rank)))
        select_thread(gdb.selected_inferior(), gdb.selected_thread().ptid[1])
        show([f"Stopped in rank {process.rank}, just {when} that instruction."])
    _unreported.clear()


gdb.events.stop.connect(_report)


class BufferWatchpoint(gdb.Breakpoint):
    def __init__(self, process: RankProcess, request: Request, chunk: Chunk, quiet: bool) -> None:
        # Reading a send buffer is legal.
        kind = gdb.WP_WRITE if chunk.buffer.role == "send" else gdb.WP_ACCESS
        expression = f"*(unsigned {_UNSIGNED[chunk.bytes]} *) {chunk.address:#x}"
        super().__init__(expression, gdb.BP_WATCHPOINT, kind, quiet)
        self.silent = True
        self.process, self.request, self.chunk = process, request, chunk

    def _observe(self) -> Observation | None:
        reader = fresh_reader(self.process)
        tid = gdb.selected_thread().ptid[1]
        if any(thread.tid == tid and thread.call for thread in reader.threads()):
            return None
        mappings = LiveSpace(self.process.pid)
        # The trap comes after the instruction, as a return address comes after its call.
        stack = tuple(mappings.locate(pc, False) for pc, *_ in thread_stack())
        site = session.required().symbols.resolved_site(stack)
        owner = next((frame.owner for frame in site.stack if frame.owner != "runtime"), "user")
        if owner == "mpi" or self.request.number not in active_numbers(reader):
            return None  # one of MPI's own threads, or the shim
        buffer = self.chunk.buffer
        kind = Written if buffer.role == "send" else Accessed
        offset = self.chunk.address - buffer.address
        return kind(site, self.request, buffer.role, offset=offset)

    def stop(self) -> bool:
        with contextlib.suppress(MpidbgError, OSError):
            if gdb.selected_inferior().pid == self.process.pid and (seen := self._observe()):
                session.required().observations.append((self.process.rank, seen))
                report_at_stop(self.process, seen, "after")
                return True
        return False


def watchpoints_of(process: RankProcess) -> list[BufferWatchpoint]:
    _watchpoints[:] = [point for point in _watchpoints if point.is_valid()]
    return [point for point in _watchpoints if point.process.pid == process.pid]


def add_watchpoints(
    process: RankProcess, wanted: Sequence[tuple[Request, list[Buffer]]], quiet: bool = False
) -> None:
    """Uses the debug registers that are left. One of the rank's threads must be selected."""
    owners = {buffer: request for request, buffers in wanted for buffer in buffers}
    taken = [point.chunk.address for point in watchpoints_of(process)]
    for chunk in share_registers(list(owners), REGISTERS - len(taken), taken):
        with settings({"language": "c", "can-use-hw-watchpoints": "1"}):
            point = BufferWatchpoint(process, owners[chunk.buffer], chunk, quiet)
        if point.type == gdb.BP_WATCHPOINT:  # gdb would single-step the whole job
            point.delete()
            return
        _watchpoints.append(point)


def remove_watchpoints(points: Iterable[BufferWatchpoint], running: bool = False) -> None:
    """While it decides whether to stop, gdb lets us disable a breakpoint but not delete it."""
    for point in list(points):
        _watchpoints.remove(point)
        point.enabled = False
        if running:
            gdb.post_event(lambda point=point: point.is_valid() and point.delete())  # type: ignore[misc]
        else:
            point.delete()
