"""Hardware watchpoints on a few bytes of in-flight buffers."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import gdb

from ...analysis.buffers.debug_registers import REGISTERS, Chunk, share_registers
from ...model import Buffer, Observation, Request
from ...model.contract import CONSTANTS
from ...model.motion import Notice
from ...model.observations import Accessed, Written
from ...read.processes.discovery import RankProcess
from ...read.rank import RankReader
from ...snapshot.gdb_interface import target_of
from ..console import settings
from ..control import traps
from ..ranks.local_ranks import fresh_reader, site_of_access

_UNSIGNED = {1: "char", 2: "short", 4: "int", 8: "long"}


def active_numbers(reader: RankReader) -> set[int]:
    return {raw.number for raw in reader.raw_requests if raw.state == CONSTANTS["REQUEST_ACTIVE"]}


def report_access(process: RankProcess, seen: Observation, when: str) -> None:
    """`when` is "before" or "after" the instruction that touched the buffer."""
    traps.tell(Notice(process.rank, "", observation=seen, when=when))


class BufferWatchpoint(traps.Trap):
    registers = 1

    def __init__(self, process: RankProcess, request: Request, chunk: Chunk, by_site: bool) -> None:
        # Reading a send buffer is legal.
        kind = gdb.WP_WRITE if chunk.buffer.role == "send" else gdb.WP_ACCESS
        expression = f"*(unsigned {_UNSIGNED[chunk.bytes]} *) {chunk.address:#x}"
        super().__init__(expression, [target_of(process)], type=gdb.BP_WATCHPOINT, wp_class=kind)
        self.process, self.request, self.chunk = process, request, chunk
        self.by_site = by_site  # set as a watched line posted it, and not by a command

    def _observe(self) -> Observation | None:
        reader = fresh_reader(self.process)
        tid = gdb.selected_thread().ptid[1]
        if any(thread.tid == tid and thread.call for thread in reader.threads()):
            return None
        site = site_of_access()
        owner = next((frame.owner for frame in site.stack if frame.owner != "runtime"), "user")
        if owner == "mpi" or self.request.number not in active_numbers(reader):
            return None  # one of MPI's own threads, or the shim
        buffer = self.chunk.buffer
        kind = Written if buffer.role == "send" else Accessed
        offset = self.chunk.address - buffer.address
        return kind(site, self.request, buffer.role, offset=offset)

    def fires(self, rank: int) -> bool:
        # One wide store can hit several.
        if seen := None if traps.is_firing(BufferWatchpoint) else self._observe():
            report_access(self.process, seen, "after")
        return bool(seen)


def watchpoints_of(process: RankProcess) -> list[BufferWatchpoint]:
    points = (trap for trap in traps.kept() if isinstance(trap, BufferWatchpoint))
    return [point for point in points if process.pid in point.ranks]


def add_watchpoints(
    process: RankProcess, wanted: Sequence[tuple[Request, list[Buffer]]], by_site: bool = False
) -> None:
    """Uses the debug registers that are left. One of the rank's threads must be selected."""
    owners = {buffer: request for request, buffers in wanted for buffer in buffers}
    taken = [point.chunk.address for point in watchpoints_of(process)]
    free = REGISTERS - traps.registers_in_use(process.pid)
    for chunk in share_registers(list(owners), free, taken):
        with settings({"language": "c", "can-use-hw-watchpoints": "1"}):
            point = BufferWatchpoint(process, owners[chunk.buffer], chunk, by_site)
        if point.type == gdb.BP_WATCHPOINT:  # gdb would single-step the whole job
            point.delete()
            return
        point.keep(0)


def remove_watchpoints(points: Iterable[BufferWatchpoint], running: bool = False) -> None:
    for point in list(points):
        point.release(point.process.pid)
    if running:
        gdb.post_event(lambda: traps.delete(()))
    else:
        traps.delete(())
