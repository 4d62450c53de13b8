"""Findings for ranks that crashed, were killed, or overran a heap block."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from ...model import Crash, Finding, Job, Location, Overrun, Rank
from ...model.observations import Exit
from ...phrases import counted, describe_call
from ...rankset import fold, name_ranks
from ..folding import fold_findings
from ..hangs.activity import doing, whereabouts
from .arguments import beneath_the_line
from .departures import departure_finding
from .faults import diagnose
from .first_failure import OWN_ENDINGS, leaders, outlived_by

_AT_ONCE_SECONDS = 0.001  # a later exit() may be the answer to the launcher's SIGTERM
_MOST_GROUPS = 6
_MOST_VALUES = 4
_LONGEST_VALUE = 40
_ENDINGS = {
    "SIGPIPE": "It wrote to a pipe or socket that nobody reads.",
    "SIGXCPU": "It reached its limit of CPU time: see `ulimit -t`.",
    "SIGXFSZ": "It reached the limit of a file's size: see `ulimit -f`.",
}
_NOTICED = {"end": "at the end", "crash": "after the crash", "free": "on freeing it"}


def _values_on_the_line(crash: Crash) -> str:
    line = crash.site.where.text if crash.site.where else None
    words = {word.lower() for word in re.findall(r"\w+", line or "")}
    values = [
        f"{name} = {value}"
        for name, value in crash.locals.items()
        if name.lower() in words and len(value) <= _LONGEST_VALUE and not value.startswith("<")
    ]
    return ", ".join(values[:_MOST_VALUES])


def _signal(crash: Crash, rank: Rank) -> str:
    words = [crash.signal or f"exit status {crash.code}"]
    if crash.address is not None and crash.signal in ("SIGSEGV", "SIGBUS"):
        words.append(f"at address {crash.address:#x}")
    inner, call = beneath_the_line(crash, rank)
    if call and inner:
        words.append(f"inside {describe_call(call)}")
    elif crash.signal and (named := [frame.function for frame in inner if frame.function]):
        words.append(f"inside {named[-1]}()")
    if crash.tid != rank.pid:
        words.append(f"in thread {crash.tid}")
    return " ".join(words)


def _crash_finding(rank: Rank, crash: Crash) -> Finding:
    what, evidence, advice, related, variant = diagnose(crash, rank)
    detail = "; ".join(filter(None, [_signal(crash, rank), evidence, _values_on_the_line(crash)]))
    locations = [Location("crashed", crash.site, detail), *related]
    has_line = crash.site.where and crash.site.where.owner in ("user", "library")
    if not has_line and rank.latest_call:
        locations.append(Location("after", rank.latest_call.site, "its last MPI call"))
    when = {"finalized": " after MPI_Finalize", "starting": " before MPI_Init was through"}.get(
        rank.phase, ""
    )
    message = f"crash{when}: {what}"
    return Finding("crash", "error", message, [rank.rank], locations, advice, variant=variant)


def _others(ranks: Sequence[Rank]) -> list[Location]:
    living = {r.rank: r for r in ranks if r.alive and not r.crash and r.phase != "finalized"}
    groups = fold((number, doing(rank)) for number, rank in living.items())
    return [
        Location("meanwhile", whereabouts(living[numbers[0]]), f"{name_ranks(numbers)}: {what}")
        for (_, _, what), numbers in list(groups.items())[:_MOST_GROUPS]
        if whereabouts(living[numbers[0]]).stack
    ]


def crash_findings(job: Job) -> list[Finding]:
    """The first to fail leads. MPI's own abort() after an error is no crash."""
    crashes = [
        (rank.crash.time, rank, rank.crash)
        for rank in leaders(job.ranks)
        if rank.crash and not (rank.aborted and rank.crash.signal == "SIGABRT")
    ]
    crashes.sort(key=lambda entry: entry[0])
    found = fold_findings(_crash_finding(rank, crash) for _, rank, crash in crashes)
    if len(crashes) > 1 and crashes[0][0]:
        found[0].message += f"; rank {crashes[0][1].rank} failed first"
    if found:
        found[0].locations += _others(job.ranks)
    how = "the rank started" if job.is_ranks_child else "the command outlived"
    for finding in found if job.survived else ():
        finding.severity = "note"
        finding.message += f", in process {crashes[0][1].pid}, which {how}"
    return found


def _first_to_end(job: Job, ranks: Sequence[Rank]) -> Rank | None:
    """In a job too short to have been followed, it is the one that the launcher did not end."""
    ended = [rank for rank in ranks if not rank.alive]
    first = min(ended, key=lambda rank: rank.ended_at, default=None)
    # MPICH kills the others once a rank's socket closes, and they may be gone before it is.
    at_once = (first.ended_at if first else 0) + _AT_ONCE_SECONDS
    by_own_cause = [
        rank
        for rank in ended
        if rank.ending in OWN_ENDINGS or (rank.observed(Exit) and 0 < rank.ended_at < at_once)
    ]
    if first and first.died and not first.ending and not job.out_of_memory and by_own_cause:
        return min(by_own_cause, key=lambda rank: rank.ended_at)
    if not first or first.ended_at:
        return first
    unasked = [rank for rank in ended if not rank.was_asked_to_end]
    if len(unasked) == 1 and (len(ended) > 1 or unasked[0].world_size == 1):
        return unasked[0]
    return next(filter(None, (outlived_by(rank, unasked) for rank in job.ranks)), None)


def _left_abruptly(rank: Rank, job: Job) -> Finding | None:
    """Where all ranks leave so, nobody is to blame."""
    others_ended = any(other.died and other.ending != "itself" for other in job.ranks)
    if rank.phase != "running" or not others_ended or any(r.crash for r in leaders(job.ranks)):
        return None
    advice = "The launcher then ended the others. End with MPI_Finalize, or with MPI_Abort."
    return departure_finding(rank, "early-exit", "error", advice)


def lost_rank(job: Job, complete: bool) -> Finding | None:
    """The rank that ended first, if it did so unasked and without a word."""
    ranks = leaders(job.ranks)
    first = _first_to_end(job, ranks)
    if not first or not first.died or first.crash or any(rank.aborted for rank in ranks):
        return None
    if first.ending == "itself":
        return _left_abruptly(first, job)
    if first.was_asked_to_end:
        return None
    if not complete and not (first.ending or job.out_of_memory):
        return None  # the launcher may have killed it for one that we never saw
    latest = first.latest_call
    role = "in" if latest and latest.state == "running" else "after"
    pending = f"; {counted(len(first.requests), 'request')} pending" if first.requests else ""
    locations = [Location(role, latest.site, describe_call(latest) + pending)] if latest else []
    how = f"by {first.ending}" if first.ending else "without warning, as SIGKILL does"
    advice = (
        _ENDINGS.get(first.ending or "", "")
        if first.ending
        else ("That is the way of the out-of-memory killer, a batch system, or a sanitizer.")
    )
    if job.out_of_memory and not first.ending:
        how = "as the kernel ran out of memory"
        advice = "Ask for more memory, or put fewer ranks on a node."
    message = f"rank {first.rank} was killed {how}"
    return Finding("crash", "error", message, [first.rank], locations, advice)


def _overrun_finding(rank: Rank, overrun: Overrun) -> Finding:
    first, last = overrun.size + overrun.first, overrun.size + overrun.last
    span = f"byte {first} was" if first == last else f"bytes {first} to {last} were"
    text = overrun.content.rstrip(b"\0").decode("latin-1")
    is_text = len(text) > 1 and text.isascii() and text.isprintable()
    content = f'the text "{text}"' if is_text else overrun.content[:16].hex(" ")
    detail = (
        f"a block of {counted(overrun.size, 'byte')}; {span} written, with {content};"
        f" seen {_NOTICED[overrun.noticed]}"
    )
    locations = [Location("allocated", overrun.allocated, detail)]
    if overrun.noticed == "free":
        locations.append(Location("freed", overrun.freed))
    inner = next((f for f in overrun.allocated.stack if f.owner != "runtime"), None)
    whose = "one of MPI's heap blocks" if inner and inner.owner == "mpi" else "a heap block"
    advice = "Check the size of the allocation against what is stored in it."
    if is_text or overrun.content == b"\0":
        advice += " A string needs one more byte for its end."
    message = f"something wrote past the end of {whose}"
    return Finding("corruption", "error", message, [rank.rank], locations, advice)


def overrun_findings(ranks: Sequence[Rank]) -> Iterator[Finding]:
    return (_overrun_finding(rank, overrun) for rank in ranks for overrun in rank.overruns)
