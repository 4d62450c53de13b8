"""`mpi watch`: hardware watchpoints on the buffers of pending requests."""

from __future__ import annotations

import contextlib
import struct
from collections.abc import Iterator
from typing import Any

import gdb

from ..analysis.buffers import buffer_finding
from ..analysis.registers import REGISTERS, Chunk, share_registers
from ..errors import MpidbgError
from ..model import Buffer, Observation, Request
from ..phrases import counted, short_site
from ..read.contract import CONSTANTS, layout
from ..read.discovery import RankProcess
from ..read.procfs import Mappings
from ..read.rank import RankReader
from ..render.findings import finding_lines
from . import session
from .base import Command, Invocation, settings, show
from .handles import named_request
from .inferiors import inferior_of, keeping_selection, select_thread
from .stacks import thread_stack

_UNSIGNED = {1: "char", 2: "short", 4: "int", 8: "long"}
_MOST_LISTED = 8

_watchpoints: list[BufferWatchpoint] = []


def _watchpoints_of(process: RankProcess) -> list[BufferWatchpoint]:
    _watchpoints[:] = [point for point in _watchpoints if point.is_valid()]
    return [point for point in _watchpoints if point.process.pid == process.pid]


def _fresh_reader(process: RankProcess) -> RankReader:
    job = session.required()
    job.forget_readers()  # gdb announces no stop for a hit that it only asks us about
    return job.reader(process)


def _active_numbers(reader: RankReader) -> set[int]:
    return {raw.number for raw in reader.raw_requests if raw.state == CONSTANTS["REQUEST_ACTIVE"]}


class BufferWatchpoint(gdb.Breakpoint):
    def __init__(self, process: RankProcess, request: Request, chunk: Chunk) -> None:
        # Reading a send buffer is legal.
        kind = gdb.WP_WRITE if chunk.buffer.role == "send" else gdb.WP_ACCESS
        expression = f"*(unsigned {_UNSIGNED[chunk.bytes]} *) {chunk.address:#x}"
        super().__init__(expression, gdb.BP_WATCHPOINT, kind)
        self.silent = True
        self.process, self.request, self.chunk = process, request, chunk
        self.finished = False
        self.hit: Observation | None = None

    def _observe(self) -> Observation | None:
        reader = _fresh_reader(self.process)
        tid = gdb.selected_thread().ptid[1]
        if any(thread.tid == tid and thread.call for thread in reader.threads()):
            return None
        mappings = Mappings(self.process.pid)
        # The trap comes after the instruction, as a return address comes after its call.
        stack = tuple(mappings.locate(pc, False) for pc, _ in thread_stack())
        site = session.required().symbols.site(stack)
        owner = next((frame.owner for frame in site.stack if frame.owner != "runtime"), "user")
        if owner == "mpi" or self.request.number not in _active_numbers(reader):
            return None  # one of MPI's own threads
        buffer = self.chunk.buffer
        kind = "write" if buffer.role == "send" else "access"
        offset = self.chunk.address - buffer.address
        return Observation(kind, buffer.role, site, self.request, offset=offset)

    def stop(self) -> bool:
        if self.finished or gdb.selected_inferior().pid != self.process.pid:
            return False
        with contextlib.suppress(MpidbgError, OSError):
            self.hit = self._observe()
        return self.hit is not None


class _Completion(gdb.Breakpoint):
    """The shim comes here when a request that we named in its control block is over."""

    instance: _Completion | None = None

    def __init__(self) -> None:
        super().__init__("mpidbg_event", internal=True)

    def stop(self) -> bool:
        process = session.required().selected()
        with contextlib.suppress(MpidbgError, OSError):
            if process:
                active = _active_numbers(_fresh_reader(process))
                over = [p for p in _watchpoints_of(process) if p.request.number not in active]
                for point in over:
                    point.finished = True
                # gdb forbids deleting breakpoints from here.
                gdb.post_event(lambda: _remove_finished(process))
        return False


def _remove_finished(process: RankProcess) -> None:
    finished = [point for point in _watchpoints_of(process) if point.finished]
    for number in sorted({point.request.number for point in finished}):
        show([f"rank {process.rank}: request #{number} is over, and no longer watched"])
    for point in finished:
        point.delete()


def _tell_shim(process: RankProcess) -> None:
    numbers = sorted({point.request.number for point in _watchpoints_of(process)})
    slots = CONSTANTS["WATCH_SLOTS"]
    control = struct.pack(f"<I4x{slots}Q", bool(numbers), *numbers, *[0] * (slots - len(numbers)))
    if process.path and process.alive:
        with process.path.open("r+b") as file:
            file.seek(layout("header").offsets["control"])
            file.write(control)
    if numbers and not (_Completion.instance and _Completion.instance.is_valid()):
        _Completion.instance = _Completion()


def _report_hits(_: object) -> None:
    hits = [point for point in _watchpoints if point.is_valid() and point.hit]
    for point in hits[:1]:  # one wide store can hit several
        show(finding_lines(buffer_finding(point.hit, point.process.rank)))  # type: ignore[arg-type]
        select_thread(gdb.selected_inferior(), gdb.selected_thread().ptid[1])
        show([f"Stopped in rank {point.process.rank}, just after that instruction."])
    for point in hits:
        point.hit = None


gdb.events.stop.connect(_report_hits)


def _coverage(process: RankProcess, request: Request, buffers: list[Buffer]) -> str:
    points = [p for p in _watchpoints_of(process) if p.request.number == request.number]
    spans: list[list[int]] = []
    for start, size in sorted(
        (p.chunk.address - p.chunk.buffer.address, p.chunk.bytes) for p in points
    ):
        if spans and spans[-1][1] + 1 == start:
            spans[-1][1] += size
        else:
            spans.append([start, start + size - 1])
    total = sum(buffer.bytes for buffer in buffers)
    if sum(point.chunk.bytes for point in points) >= total:
        covered = f"all {counted(total, 'byte')}"
    else:
        covered = f"bytes {', '.join(f'{a}-{b}' for a, b in spans)} of {total}" if spans else ""
    name = f"#{request.number} {request.call} from {short_site(request.site)}"
    return (
        f"{name}: {f'watching {covered}' if covered else 'not watched, no debug register is left'}"
    )


def _set_watchpoint(process: RankProcess, request: Request, chunk: Chunk) -> None:
    with settings({"language": "c", "can-use-hw-watchpoints": "1"}):
        point = BufferWatchpoint(process, request, chunk)
    if point.type == gdb.BP_WATCHPOINT:  # gdb would single-step the whole job
        point.delete()
        raise MpidbgError("this machine gives gdb no hardware watchpoints")
    _watchpoints.append(point)


def _watch(job: session.Session, process: RankProcess, raws: list[Any]) -> Iterator[str]:
    reader = job.reader(process)
    inferior = inferior_of(process.pid)
    if inferior is None:
        raise MpidbgError(f"rank {process.rank} is not attached")
    active = [raw for raw in raws if raw.state == CONSTANTS["REQUEST_ACTIVE"]]
    wanted = [(reader.request(raw), list(reader.buffers(raw))) for raw in active]
    wanted = [(request, buffers) for request, buffers in wanted if buffers]
    owners = {buffer: request for request, buffers in wanted for buffer in buffers}
    taken = [point.chunk.address for point in _watchpoints_of(process)]
    select_thread(inferior, process.pid)
    for chunk in share_registers(list(owners), REGISTERS - len(taken), taken):
        _set_watchpoint(process, owners[chunk.buffer], chunk)
    _tell_shim(process)
    for request, buffers in wanted[:_MOST_LISTED]:
        yield f"rank {process.rank}: {_coverage(process, request, buffers)}"
    if len(wanted) > _MOST_LISTED:
        yield f"rank {process.rank}: ... and {len(wanted) - _MOST_LISTED} more, not watched"


class Watch(Command):
    """Stop at the instruction that touches an in-flight buffer.
    Usage: mpi watch [-r RANKS] [REQUEST]

    Watches one request of the current rank (its number, or a variable that holds
    it), or else every rank's. Then `continue`. A write to a send buffer stops the
    job, and so does any access to a receive buffer. MPI's own accesses do not, and
    the watch ends when the request does."""

    name = "watch"
    valued = "r"
    takes_text = True
    completes = gdb.COMPLETE_EXPRESSION

    def run(self, invocation: Invocation) -> None:
        job = session.required()
        if invocation.rest:
            process, raw = named_request(job, invocation)
            targets = [(process, [raw])]
        else:
            chosen = [p for p in job.chosen(invocation.options) if inferior_of(p.pid)]
            targets = [(process, job.reader(process).raw_requests) for process in chosen]
        with keeping_selection():
            lines = [line for process, raws in targets for line in _watch(job, process, raws)]
        show(lines or ["No buffer is in flight."])


class Unwatch(Command):
    """Stop watching buffers.
    Usage: mpi unwatch [-r RANKS] [REQUEST]"""

    name = "unwatch"
    valued = "r"
    takes_text = True
    completes = gdb.COMPLETE_EXPRESSION

    def run(self, invocation: Invocation) -> None:
        job = session.required()
        processes, number = job.chosen(invocation.options), None
        if invocation.rest:
            process, raw = named_request(job, invocation)
            processes, number = [process], raw.number
        dropped = set()
        for process in processes:
            for point in _watchpoints_of(process):
                if number in (None, point.request.number):
                    dropped.add((process.rank, point.request.number))
                    point.delete()
            _tell_shim(process)
        show([f"No longer watching {counted(len(dropped), 'request')}."])


COMMANDS = Watch, Unwatch
