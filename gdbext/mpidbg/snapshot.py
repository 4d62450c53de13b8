"""From the processes of a job to its records and findings."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence

from .analysis import analyse
from .analysis.limits import folder_notes, line_notes
from .errors import DamagedError
from .model import Frame, Job, Rank, Site, Thread
from .read.activity import Evidence, observe, progress_of
from .read.discovery import LiveJob, RankProcess
from .read.rank import RankReader
from .read.space import LiveSpace
from .read.symbols import Symbols

# For each thread, its frames' program counters, and whether each is exact or a return address.
RawStacks = Mapping[int, Sequence[tuple[int, bool]]]


def _with_python(stack: Site, thread: Thread) -> Site:
    """A debugger sees only the interpreter; the shim recorded the Python frames of the call."""
    call = thread.call
    if not call:
        return stack

    def frames() -> Sequence[Frame]:
        python = [frame for frame in call.site.stack if frame.module is None and frame.line]
        first = next((i for i, frame in enumerate(stack.stack) if frame.owner == "python"), None)
        return [*stack.stack[:first], *python] if python else stack.stack

    return Site(frames)


def _add_stacks(rank: Rank, stacks: RawStacks, symbols: Symbols) -> None:
    mappings = LiveSpace(rank.pid)
    threads = {thread.tid: thread for thread in rank.threads}
    for tid, frames in stacks.items():
        thread = threads.setdefault(tid, Thread(tid))
        stack = symbols.site(tuple(mappings.locate(pc, exact) for pc, exact in frames))
        thread.stack = _with_python(stack, thread)
    rank.threads = list(threads.values())


def _read_rank(process: RankProcess, symbols: Symbols, notes: list[str]) -> Rank:
    try:
        if process.state:
            return RankReader(process.state, symbols).rank()
    except (DamagedError, OSError) as error:
        notes.append(f"the state of rank {process.rank} is damaged: {error}")
    return Rank(process.rank, process.pid, os.uname().nodename, phase="unrecorded")


def read_job(
    live: LiveJob,
    symbols: Symbols,
    stacks: Mapping[int, RawStacks] | None = None,
    evidence: Mapping[int, Evidence] | None = None,
) -> Job:
    """Quick, and looks up no source line. `stacks` and `evidence` are by pid."""
    job = Job([], notes=list(live.problems))
    before = [progress_of(process.state) for process in live.ranks]
    for process, progress in zip(live.ranks, before):
        alive = process.alive  # first, or a rank could finalize and end unseen
        rank = _read_rank(process, symbols, job.notes)
        rank.alive = alive
        if rank.alive:
            symbols.add_spare(f"/proc/{rank.pid}/exe")
        if stacks and rank.pid in stacks:
            _add_stacks(rank, stacks[rank.pid], symbols)
        seen = evidence.get(rank.pid) if evidence else None
        if seen and seen.progress == progress:
            _, rank.quiet, rank.free_threads, rank.crashed = seen
        job.ranks.append(rank)
    job.consistent = before == [progress_of(process.state) for process in live.ranks]
    if live.folder:
        job.notes += folder_notes(live.folder.notice)
    elif live.ranks:
        job.notes.append(
            "this job runs without the shim, so there are only stacks;"
            " start it with `mpidbg run --` for requests and checks"
        )
    return job


def _add_variables(ranks: Sequence[Rank], symbols: Symbols) -> None:
    found = symbols.variables(
        (seen.site, seen.bytes) for r in ranks for seen in r.observations if seen.kind == "local"
    )
    for rank in ranks:
        rank.observations = [
            seen._replace(variables=found.get((seen.site, seen.bytes), ()))
            if seen.kind == "local"
            else seen
            for seen in rank.observations
        ]


def finish_job(job: Job, symbols: Symbols, shown: Sequence[Site] = ()) -> Job:
    """Adds the findings, and the notes on why any of their sites or of `shown` has no line."""
    _add_variables(job.ranks, symbols)
    analyse(job)
    sites = [location.site for finding in job.findings for location in finding.locations]
    job.notes += line_notes([*sites, *shown], symbols.problems)
    return job


def take_snapshot(live: LiveJob) -> Job:
    """Watches the job for a moment first, without stopping it."""
    symbols = Symbols()
    return finish_job(read_job(live, symbols, evidence=observe(live.ranks)), symbols)


def shown_sites(ranks: Sequence[Rank]) -> list[Site]:
    """The sites that a listing of these ranks leads with."""
    return [site for rank in ranks for site in (rank.stack, *{r.site for r in rank.requests})]
