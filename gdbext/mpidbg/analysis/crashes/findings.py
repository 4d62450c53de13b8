"""Findings for ranks that crashed or were killed."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ...model import Call, Crash, Finding, Job, Location, Rank, kinds, roles, variants
from ...phrases import counted, describe_call
from ...rankset import fold, name_ranks
from ..causes import Cause, Outcome, on_its_ranks
from ..detectors import Stage, detector
from ..facts import Facts
from ..hangs.activity import activity_of, current_site
from .arguments import beneath_the_line
from .departures import departure_finding
from .faults import diagnose

_MOST_GROUPS = 6
_MOST_VALUES = 4
_LONGEST_VALUE = 40
_AS_BY_SIGKILL = "without warning, as SIGKILL does"
_BY_THE_KERNEL = "as the kernel ran out of memory"
_KILLERS = "That is the way of the out-of-memory killer, a batch system, or a sanitizer."
_ENDINGS = {
    "SIGPIPE": "It wrote to a pipe or socket that nobody reads.",
    "SIGXCPU": "It reached its limit of CPU time: see `ulimit -t`.",
    "SIGXFSZ": "It reached the limit of a file's size: see `ulimit -f`.",
}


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
    locations = [Location(roles.CRASHED, crash.site, detail), *related]
    has_line = crash.site.where and crash.site.where.owner in ("user", "library")
    if not has_line and rank.latest_call:
        locations.append(Location(roles.AFTER, rank.latest_call.site, "its last MPI call"))
    when = {"finalized": " after MPI_Finalize", "starting": " before MPI_Init was through"}.get(
        rank.phase, ""
    )
    message = f"crash{when}: {what}"
    return Finding.of(kinds.CRASH, message, [rank.rank], locations, advice, variant=variant)


def _others(ranks: Sequence[Rank]) -> list[Location]:
    living = {r.rank: r for r in ranks if r.alive and not r.crash and r.phase != "finalized"}
    groups = fold((number, activity_of(rank)) for number, rank in living.items())
    return [
        Location(
            roles.MEANWHILE, current_site(living[numbers[0]]), f"{name_ranks(numbers)}: {what}"
        )
        for (_, _, what), numbers in list(groups.items())[:_MOST_GROUPS]
        if current_site(living[numbers[0]]).stack
    ]


def _crash_findings(facts: Facts) -> Iterator[Finding]:
    """The first to fail leads, and shows what the other ranks were doing."""
    job, (first, first_crash) = facts.job, facts.crashes[0]
    for rank, crash in facts.crashes:
        finding = _crash_finding(rank, crash)
        if rank is first:
            finding = replace(finding, locations=finding.locations + _others(job.ranks))
        if rank is first and len(facts.crashes) > 1 and first_crash.time:
            finding = replace(finding, message=f"{finding.message}; rank {rank.rank} failed first")
        if job.survived:
            how = "the rank started" if job.is_ranks_child else "the command outlived"
            message = f"{finding.message}, in process {first.pid}, which {how}"
            finding = replace(finding, severity="note", message=message)
        yield finding


def _last_seen(rank: Rank, latest: Call) -> Location:
    role = roles.IN if latest.state == "running" else roles.AFTER
    pending = f"; {counted(len(rank.requests), 'request')} pending" if rank.requests else ""
    return Location(role, latest.site, describe_call(latest) + pending)


def _lost_finding(rank: Rank, job: Job) -> Finding:
    if rank.ending == "itself":
        advice = "The launcher then ended the others. End with MPI_Finalize, or with MPI_Abort."
        return departure_finding(rank, kinds.EARLY_EXIT, advice)
    if rank.ending:
        how, advice = f"by {rank.ending}", _ENDINGS.get(rank.ending, "")
    elif job.out_of_memory:
        how, advice = _BY_THE_KERNEL, ""  # see explain_memory()
    else:
        how, advice = _AS_BY_SIGKILL, _KILLERS
    return Finding.of(
        kinds.CRASH,
        f"rank {rank.rank} was killed {how}",
        [rank.rank],
        [_last_seen(rank, rank.latest_call)] if rank.latest_call else [],
        advice,
        variant=variants.KILLED,
        subject=rank.rank,
    )


def _killed_finding(ranks: Sequence[Rank], job: Job) -> Finding:
    """The smallest group leads, since the launcher's victims tend to wait in one place."""
    seen = {rank.rank: _last_seen(rank, rank.latest_call) for rank in ranks if rank.latest_call}
    groups = fold((number, (where.role, where.site.place)) for number, where in seen.items())
    locations = [
        seen[numbers[0]]._replace(detail=name_ranks(numbers))
        for numbers in sorted(groups.values(), key=len)[:_MOST_GROUPS]
    ]
    numbers = [rank.rank for rank in ranks]
    kind, how = (
        (kinds.OUT_OF_MEMORY, _BY_THE_KERNEL)
        if job.out_of_memory
        else (kinds.CRASH, _AS_BY_SIGKILL)
    )
    advice = "Once one rank is gone, the launcher kills the others."
    return Finding.of(
        kind,
        f"{name_ranks(numbers)} were killed {how}; which was first is not known",
        numbers,
        locations,
        advice if job.out_of_memory else f"{_KILLERS} {advice}",
        variant=variants.KILLED,
    )


def _on_its_ranks_and_a_line(cause: Finding, crash: Finding) -> bool:
    return on_its_ranks(cause, crash) and not set(crash.places).isdisjoint(cause.places)


def _on_its_ranks_in_mpi(cause: Finding, crash: Finding) -> bool:
    stacks = (where.site.stack for where in crash.locations if where.role == roles.CRASHED)
    return on_its_ranks(cause, crash) and any(f.owner == "mpi" for stack in stacks for f in stack)


@detector(
    Stage.CRASH,
    Cause(
        [kinds.BUFFER_FREE, kinds.BUFFER_OVERRUN, kinds.TRUNCATION],
        of=[variants.HEAP_CORRUPTION],
        when=on_its_ranks,
        outcome=Outcome.FOLD,
    ),
    Cause(but=[kinds.CORRUPTION], when=_on_its_ranks_and_a_line, outcome=Outcome.FOLD),
    Cause([kinds.THREAD_LEVEL], when=_on_its_ranks_in_mpi, outcome=Outcome.FOLD),
    # Damage was done by an unknown line, so the crash has news of its own.
    Cause([kinds.CORRUPTION], when=_on_its_ranks_and_a_line, outcome=Outcome.LINK),
    Cause(
        [kinds.CORRUPTION],
        but=[variants.OPEN_MPI],
        of=[variants.HEAP_CORRUPTION],
        when=on_its_ranks,
        outcome=Outcome.LINK,
    ),
)
def crashes(facts: Facts) -> Iterator[Finding]:
    if len(facts.lost) == 1:
        yield _lost_finding(facts.lost[0], facts.job)
    elif facts.lost:
        yield _killed_finding(facts.lost, facts.job)
    if facts.crashes:
        yield from _crash_findings(facts)
