"""From the processes of a job to its records and findings."""

from __future__ import annotations

import os
import time
from collections.abc import Mapping, Sequence

from ..analysis import analyse
from ..analysis.coverage.limits import line_notes
from ..analysis.coverage.unchecked import stateless_spots
from ..errors import DamagedError
from ..model import Job, Rank, Site, Thread
from ..read.cpython.frames import python_stacks
from ..read.cpython.raised import add_variables
from ..read.cpython.scope import printed_locals
from ..read.memory.space import Space
from ..read.ompi import taken_messages
from ..read.processes.activity import Evidence, progress_of
from ..read.processes.discovery import LiveJob, RankProcess
from ..read.processes.incidents import Fault, RawFrame, crash_of, overrun_of, site_of
from ..read.processes.secrets import withhold_secrets
from ..read.rank import RankReader
from ..read.symbols import Symbols
from .gdb_interface import GdbStacks
from .resolve import resolve

_MOST_WILDCARDS = 10_000
_QUICKLY_READ_REQUESTS = 10_000
_MOST_READINGS, _SECONDS_TO_READ_AGAIN = 2, 0.02


def _thawed(frames: Sequence[RawFrame], space: Space) -> Sequence[RawFrame]:
    """Without the handler in which the shim holds the other threads of a crashed process."""
    start = next((i for i, frame in enumerate(frames) if i and frame.exact), 0)
    regions = (space.region_at(frame.pc) for frame in frames[:start])
    return frames[start:] if any(r and "libmpidbg" in r.path for r in regions) else frames


def _thread(rank: Rank, tid: int) -> Thread:
    if not any(thread.tid == tid for thread in rank.threads):
        rank.threads.append(Thread(tid))
    return next(thread for thread in rank.threads if thread.tid == tid)


def _add_stacks(rank: Rank, process: RankProcess, look: GdbStacks, symbols: Symbols) -> None:
    space = process.space()
    in_python = python_stacks(space)
    for tid, frames in look.stacks.items():
        thread = _thread(rank, tid)
        own = _thawed(frames, space) if process.fault else frames
        # A debugger sees only the interpreter. A core may lack it, but has the frames of the call.
        recorded = symbols.python_frames(thread.call.site) if thread.call else ()
        python = in_python.get(tid) or recorded
        thread.stack = site_of(own, space, symbols, python)
        thread.system_call = look.system_calls.get(tid, "")


def _add_crash(
    rank: Rank, process: RankProcess, fault: Fault, look: GdbStacks, symbols: Symbols
) -> None:
    rank.crash = crash = crash_of(fault, process.pid, look.stacks.get(fault.tid, ()), symbols)
    crash.locals = dict(look.locals)
    crash.python_locals = printed_locals(fault.space, fault.tid)
    crash.instruction = look.instruction
    crash.variables = list(look.variables)
    _thread(rank, fault.tid).stack = crash.site
    if not process.state and process.is_rank and not process.core and fault.space.has_mpi:
        rank.phase = "starting"


def _add_taken(rank: Rank, process: RankProcess) -> None:
    receives = ((r, r.arguments.recv) for r in rank.requests if r.state == "active" and r.handle)
    wild = [
        r.handle or 0 for r, receive in receives if receive and "any" in (receive.peer, receive.tag)
    ]
    taken = taken_messages(process.space(), wild[:_MOST_WILDCARDS]) if wild else {}
    for position, request in enumerate(rank.requests if taken else ()):
        if request.handle in taken and request.arguments.comm:
            sender, tag = taken[request.handle or 0]
            if isinstance(source := request.arguments.comm.world_rank_of(sender), int):
                rank.requests[position] = request._replace(taken=(source, tag))


def _read_rank(process: RankProcess, symbols: Symbols, notes: list[str], counters: bool) -> Rank:
    try:
        if process.state:
            return RankReader(process.state, symbols.site, counters).rank()
    except (DamagedError, OSError) as error:
        notes.append(f"the state of rank {process.rank} is damaged: {error}")
    host = "" if process.core else os.uname().nodename
    return Rank(process.rank, process.pid, host, phase="unrecorded")


def _revisions(live: LiveJob) -> list[int | None]:
    """As of the latest progress_of()."""
    return [process.state.revision() for process in live.ranks if process.state]


def read_job(
    live: LiveJob,
    symbols: Symbols,
    looks: Mapping[int, GdbStacks] | None = None,
    evidence: Mapping[int, Evidence] | None = None,
    counters: bool = True,
) -> Job:
    """New sites are empty until resolve(). `looks` are by rank, and `evidence` by pid."""
    deadline = time.monotonic() + _SECONDS_TO_READ_AGAIN
    for _ in range(_MOST_READINGS):
        job = _read_once(live, symbols, looks, evidence, counters)
        if job.consistent or time.monotonic() > deadline:
            break
    return job


def _read_once(
    live: LiveJob,
    symbols: Symbols,
    looks: Mapping[int, GdbStacks] | None,
    evidence: Mapping[int, Evidence] | None,
    counters: bool,
) -> Job:
    job = Job([], notes=list(live.problems))
    job.is_ranks_child = any(process.is_ranks_child for process in live.ranks)
    before = [progress_of(process.state) for process in live.ranks]
    revisions = _revisions(live)
    for process, progress in zip(live.ranks, before):
        alive = process.alive  # first, or a rank could finalize and end unseen
        rank = _read_rank(process, symbols, job.notes, counters)
        rank.alive = alive
        if process.is_in_doubt:
            rank.gaps["world"] = 1
        if rank.alive and not process.core:
            symbols.add_spare(f"/proc/{rank.pid}/exe")
        look = (looks or {}).get(process.rank, GdbStacks({}, {}, ""))
        if look.stacks:
            _add_stacks(rank, process, look, symbols)
        if process.fault:
            _add_crash(rank, process, process.fault, look, symbols)
        add_variables(rank, process)
        rank.overruns = [overrun_of(incident, symbols) for incident in process.overruns]
        seen = evidence.get(rank.pid) if evidence else None
        if seen and seen.progress == progress:
            _, rank.quiet, rank.free_threads, rank.crashed, rank.may_escape = seen
            _add_taken(rank, process)
        job.ranks.append(rank)
    # The others have not been seen to wait for a rank that left since.
    if any(not rank.alive and rank.quiet for rank in job.ranks):
        for rank in job.ranks:
            rank.quiet = 0
    is_still = before == [progress_of(process.state) for process in live.ranks]
    job.consistent = is_still and None not in revisions and revisions == _revisions(live)
    has_state = any(p.state or p.fault or p.overruns for p in live.ranks)
    if live.ranks and not (has_state or live.is_in_cores or live.problems):
        job.blind_spots += stateless_spots(live.folder.notice if live.folder else None)
    withhold_secrets(job, live.ranks)
    return job


def learn_lines(live: LiveJob, symbols: Symbols) -> None:
    """Has `symbols` look up now what a later reading of the job will need."""
    if sum(p.state.used("requests") for p in live.ranks if p.state) <= _QUICKLY_READ_REQUESTS:
        resolve(read_job(live, symbols), symbols)


def finish_job(job: Job, shown: Sequence[Site] = ()) -> Job:
    """Adds the findings, and the notes on why any of their sites or of `shown` has no line."""
    job.findings, notes, job.coverage, job.deadlocked, job.picture = analyse(job)
    if job.suppressions:
        job.findings, job.suppressed = job.suppressions.split(job.findings)
    sites = [location.site for finding in job.findings for location in finding.locations]
    job.notes += notes + line_notes([*sites, *shown], job.line_problems)
    return job


def shown_sites(ranks: Sequence[Rank]) -> list[Site]:
    """The sites that a listing of these ranks leads with."""
    return [site for rank in ranks for site in (rank.stack, *{r.site for r in rank.requests})]
