"""A job at one moment."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol

from ..errors import MpidbgError
from .array import Array
from .array_layout import ArrayLayout
from .calls import traits_of
from .code import NOWHERE, Site
from .contents import values_in
from .coverage import BlindSpot, Coverage
from .crash import Crash, Overrun, Setting
from .findings import Finding
from .internals import Internals, Message, Stillness
from .memory import Memory
from .mpi import Buffer, Call, CallCounter, Comm, Datatype, Request
from .numbers import Trapping
from .observations import Abort, ConcurrentCalls, FatalError, Kind, Observation, WrongThread, select
from .races import LogCounts, Races
from .slots import slotted
from .suppressions import Suppressions


@slotted
@dataclass
class Thread:
    tid: int
    history: list[Call] = field(default_factory=list)  # oldest first
    stack: Site | None = None  # only if a debugger took it
    system_call: str = ""  # "futex" or "restart_syscall", if that debugger found it in one

    @property
    def call(self) -> Call | None:
        """The MPI call that it is in."""
        return self.history[-1] if self.history and self.history[-1].state == "running" else None


class Watching(NamedTuple):
    """How well the shim has watched buffers."""

    buffers: int = 0
    lapses: tuple[tuple[str, int], ...] = ()  # those not watched in full, counted by cause
    has_keys: bool = False
    held: bool = False  # a thread waits at a guilty instruction
    blocks: int = 0  # on the heap, that were to get a fence
    breaches: tuple[tuple[str, int], ...] = ()  # those not fenced in full, counted by cause


_UNWATCHED, _UNMEASURED, _UNTRAPPED = Watching(), Memory(), Trapping()
_UNLOGGED, _NO_RACES = LogCounts(), Races()


class Access(Protocol):
    """A way into the memory of a live rank, or of its core."""

    def evaluate(self, expression: str) -> Any: ...

    def read(self, address: int, size: int) -> bytes: ...

    def locate_array(self, expression: str) -> ArrayLayout: ...

    def copy_array(self, layout: ArrayLayout) -> bytes: ...


@slotted
@dataclass
class Rank:
    rank: int
    pid: int = 0
    host: str = ""
    alive: bool = True
    # "unrecorded": it runs without the shim, or its state cannot be read.
    phase: Literal["starting", "running", "finalized", "unrecorded"] = "running"
    exited: bool = False
    level: str = "check"
    library: str = ""
    world_size: int = 0
    thread_multiple: bool = False
    threads: list[Thread] = field(default_factory=list)
    requests: list[Request] = field(default_factory=list)  # oldest first
    comms: list[Comm] = field(default_factory=list)
    datatypes: list[Datatype] = field(default_factory=list)
    observations: list[Observation] = field(default_factory=list)
    gaps: dict[str, int] = field(default_factory=dict)  # what the shim had to drop, and how often
    bypasser: str = ""  # a library whose MPI calls go past the shim
    watching: Watching = _UNWATCHED
    trapping: Trapping = _UNTRAPPED
    log: LogCounts = _UNLOGGED
    counters: list[CallCounter] = field(default_factory=list)
    folded_lines: list[CallCounter] = field(default_factory=list)  # of counters that are gone
    sketches: dict[str, bytes] = field(default_factory=dict, repr=False)  # their counts
    freed_comms: list[Comm] = field(default_factory=list)  # the latest few
    sync_sends: bool = False
    sync_collectives: bool = False
    is_held_to_trace: bool = False  # a replay has it wait for less than its calls say
    memory: Memory = _UNMEASURED
    crash: Crash | None = None
    overruns: list[Overrun] = field(default_factory=list)
    ending: str | None = None  # the signal that ended it, "itself" or "mpi"; SIGKILL leaves none
    ended_at: float = 0  # seconds since 1970, where that and its order among the ranks are known
    failed_at: float = 0  # likewise, when it aborted, raised, crashed or exited early
    outlived: int = 0  # the pid of another rank on its host that was gone by then
    fifo_heads: list[int] = field(default_factory=list)  # their addresses here, by local rank
    internals: Internals | None = None  # what Open MPI's own structures hold, if they were read
    stillness: Stillness | None = field(default=None, repr=False)
    access: Access | None = field(default=None, repr=False, compare=False)
    # What watching it for a while has shown:
    quiet: float = 0  # seconds in which it stood still, although it had its turns
    free_threads: bool = True  # a thread outside MPI may still act
    may_escape: bool = False  # a signal's handler may take a thread out of its MPI call
    crashed: bool = False  # it hangs in the handler of a fatal signal

    def __repr__(self) -> str:
        call = self.latest_call
        doing = f", {'in' if call.state == 'running' else 'after'} {call.name}" if call else ""
        state = "crashed" if self.crash else self.phase if self.alive else "ended"
        return f"<Rank {self.rank}: pid {self.pid} on {self.host!r}, {state}{doing}>"

    @property
    def undelivered(self) -> tuple[Message, ...]:
        """The messages to it that no receive has taken."""
        return self.internals.messages if self.internals else ()

    def _memory(self) -> Access:
        if self.access is None:
            raise MpidbgError("a report holds no memory to read; that takes a live job, or cores")
        return self.access

    def eval(self, expression: str) -> Any:
        """In the innermost frame of your own code, as a number, text, list or dict."""
        return self._memory().evaluate(expression)

    def read(self, address: int, size: int) -> bytes:
        return self._memory().read(address, size)

    def array(self, expression: str) -> Array:
        """A copy of anything that `mpi array` takes."""
        memory = self._memory()
        try:
            return Array.read(memory.locate_array(expression), memory.copy_array)
        except MpidbgError as error:
            named = str(error).startswith(expression)
            raise MpidbgError(error if named else f"{expression}: {error}") from None

    def contents(self, operation: Request | Call, role: str | None = None) -> list[Any]:
        """What its buffer holds now, by its datatype. `role` picks "send" or "recv"."""
        memory, arguments = self._memory(), operation.arguments
        name = operation.name if isinstance(operation, Call) else operation.call
        operand = {None: arguments.main, "send": arguments.send, "recv": arguments.recv}.get(role)
        if not operand or operand.address is None or not operand.datatype:
            raise MpidbgError(f"this {name} has no such buffer, or its datatype is gone")
        if traits_of(name).varying:
            raise MpidbgError(f"{name} has a block for each rank; use rank.read()")
        buffer = Buffer("send", operand.address, operand.elements or 0, operand.datatype)
        return values_in(buffer, memory.read)

    def all_observed(self, *kinds: type[Kind]) -> list[Kind]:
        return select(self.observations, *kinds) if self.observations else []

    def observed(self, kind: type[Kind]) -> Kind | None:
        """The first of that kind."""
        if not self.observations:  # as on most ranks, and each is asked many times
            return None
        return next(iter(self.all_observed(kind)), None)

    @property
    def died(self) -> bool:
        """It ended of a signal, or by _exit() before MPI_Finalize."""
        return bool(self.crash) or not (self.alive or self.exited or self.phase == "finalized")

    @property
    def was_asked_to_end(self) -> bool:
        """As all ranks are when their launcher ends."""
        return self.ending in ("SIGTERM", "SIGINT", "SIGHUP", "mpi")

    @property
    def aborted(self) -> bool:
        """It met a fatal MPI error, or called MPI_Abort."""
        return bool(self.observations and self.all_observed(FatalError, Abort))

    @property
    def calls_from_threads(self) -> bool:
        """A thread may call MPI while another is in it: by right, or as it has done regardless."""
        return self.thread_multiple or bool(self.all_observed(WrongThread, ConcurrentCalls))

    @property
    def calls(self) -> list[Call]:
        """The MPI calls that its threads are in."""
        return [call for thread in self.threads if (call := thread.call)]

    @property
    def operations(self) -> list[Request | Call]:
        """Its requests, and the calls that its threads are in."""
        return [*self.requests, *self.calls]

    @property
    def lead_thread(self) -> Thread | None:
        """The thread that speaks for the rank: one that crashed, is in MPI, or is the main one."""
        if len(self.threads) <= 1:
            return self.threads[0] if self.threads else None
        crashed = self.crash.tid if self.crash else None
        return min(
            self.threads, key=lambda t: (t.tid != crashed, t.call is None, t.tid != self.pid)
        )

    @property
    def latest_call(self) -> Call | None:
        """The lead thread's, whether or not it has returned."""
        thread = self.lead_thread
        return thread.history[-1] if thread and thread.history else None

    @property
    def stack(self) -> Site:
        """The lead thread's stack: a debugger's, or else the one recorded with its MPI call."""
        thread = self.lead_thread
        if thread and thread.stack:
            return thread.stack
        return thread.call.site if thread and thread.call else NOWHERE


class WaitGroup(NamedTuple):
    """A node in the picture of who waits for whom."""

    ranks: list[int]
    doing: str
    site: Site
    is_root: bool
    waits_for: list[int]  # other groups, by position


@dataclass
class Job:
    """The ranks of one MPI_COMM_WORLD."""

    ranks: list[Rank]
    findings: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # what could not be shown, and the remedy
    blind_spots: list[BlindSpot] = field(default_factory=list)  # those that the reader knows of
    coverage: list[Coverage] = field(default_factory=list)
    races: Races = _NO_RACES
    consistent: bool = True  # no rank moved while they were being read
    interrupted: bool = False  # it was told to end, so the way its ranks left means nothing
    is_ending: bool = False  # it is about to be told so
    stalled_for: float | None = None  # seconds; set it to get a `stall` note
    deadlocked: bool = False  # proven: no rank can ever move again
    picture: Callable[[], list[WaitGroup]] = field(default_factory=lambda: list)
    setting: Setting | None = None
    survived: bool = False  # it is a process without MPI, whose crash its command got over
    is_ranks_child: bool = False  # it is a process that a rank has started, and has to cope with
    out_of_memory: bool = False  # the kernel killed a process for that as the first rank ended
    # Why a file has no lines, by its path.
    line_problems: dict[str, str] = field(default_factory=dict)
    suppressions: Suppressions | None = field(default=None, compare=False)
    suppressed: list[Finding] = field(default_factory=list)  # set aside, and so not in `findings`

    def __repr__(self) -> str:
        kinds = dict.fromkeys(finding.kind for finding in self.findings)
        found = f"findings: {', '.join(kinds)}" if kinds else "no findings"
        return f"<Job of {len(self.ranks)} {'rank' if len(self.ranks) == 1 else 'ranks'}, {found}>"

    @property
    def internals(self) -> dict[int, Internals]:
        return {rank.rank: rank.internals for rank in self.ranks if rank.internals}
