"""From records to findings. Nothing here reads a file or a process."""

from __future__ import annotations

import contextlib
import gc
from collections.abc import Iterable, Iterator

from ..model import Finding, Job, Rank
from ..model.calls import kind_of
from ..model.observations import UncaughtException
from .buffers.misuse import buffer_findings
from .collectives.compare import Collectives
from .collectives.wording import unequal_shares
from .counts.uncertain import Doubts
from .coverage.gaps import gap_spots, hides_calls
from .coverage.limits import absence_spots, motion_spots, watch_notes
from .coverage.summary import blind_spot_notes, coverage_of
from .crashes.departures import exits, mpi_errors
from .crashes.findings import crash_findings, lost_rank, overrun_findings
from .folding import fold_findings
from .hangs.hang import Hang
from .hangs.waits import WaitGraph, as_finalizing
from .messages.leftovers import request_leaks, unreceived_messages
from .messages.traffic import Traffic
from .messages.truncation import truncations
from .messages.types import TypeCheck
from .ompi.corruption import damage_findings, queue_notes
from .pickling import explain_pickling

_HEAP_BREAKERS = "buffer-free", "buffer-overrun", "truncation"
_BETWEEN_RANKS = "deadlock", "early-exit", "collective-mismatch", "unreceived-message"
_SEVERITIES = "error", "warning", "note"


def _is_complete(job: Job) -> bool:
    size = max((rank.world_size for rank in job.ranks), default=0)
    return sorted(rank.rank for rank in job.ranks) == list(range(size)) and not any(
        rank.phase == "unrecorded" or hides_calls(rank) for rank in job.ranks
    )


def _is_about_to_die(rank: Rank) -> bool:
    """Of its crash, unless its handler hangs, or has called MPI_Finalize."""
    finalizes = any(t.call and kind_of(t.call.name) == "finalize" for t in rank.threads)
    return bool(rank.crash) and rank.alive and not (rank.crashed or finalizes)


def _unexplained(findings: Iterable[Finding], causes: list[Finding]) -> list[Finding]:
    """Those whose line has no error yet, which they would only be the echo of."""
    places = {where.site.place for f in causes if f.severity == "error" for where in f.locations}
    return [
        found for found in fold_findings(findings) if found.locations[0].site.place not in places
    ]


def _fold_under_cause(crash: Finding, causes: list[Finding]) -> bool:
    own = [where for where in crash.locations if where.role != "meanwhile"]
    for cause in causes:
        places = {where.site.place for where in cause.locations}
        is_related = any(where.site.place in places for where in own) or (
            crash.variant == "heap-corruption" and cause.kind in _HEAP_BREAKERS
        )
        is_misuse = cause.severity == "error" and cause.kind != "corruption"
        if is_related and is_misuse and set(crash.ranks) <= set(cause.ranks):
            cause.locations += [where for where in own if where.role == "crashed"]
            return True
    return False


@contextlib.contextmanager
def _without_collection() -> Iterator[None]:
    """Python's collector would walk a large job's millions of records again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_without_collection()
def analyse(job: Job) -> None:
    """Fills in the job's findings, the root cause first, and adds to its notes."""
    ranks = job.ranks
    checking = any(rank.level != "record" for rank in ranks)
    consistent = job.consistent and _is_complete(job)
    finished = consistent and all(
        r.phase == "finalized" and not r.observed(UncaughtException) for r in ranks
    )
    doubts = Doubts(ranks)
    traffic = Traffic(ranks, doubts, consistent)
    types = TypeCheck(traffic)
    seen_whole = [rank for rank in ranks if not hides_calls(rank)]
    collectives = Collectives(seen_whole, doubts.collectives, consistent, finished)
    hang = Hang(WaitGraph(ranks, traffic, collectives), traffic, consistent)
    job.deadlocked = hang.is_deadlocked and not any(map(_is_about_to_die, ranks))
    if job.deadlocked and (leaving := as_finalizing(ranks)):
        hang = Hang(WaitGraph(leaving, traffic, collectives), traffic, consistent)
    job.picture = hang.picture

    found = buffer_findings(ranks) + fold_findings(overrun_findings(ranks)) + damage_findings(job)
    mismatches = fold_findings(collectives.mismatches()) if checking or job.deadlocked else []
    # Wrong counts are the cause of an overrun on their line.
    overruns = {f.locations[0].site.place for f in found if f.kind == "buffer-overrun"}
    causes = [
        f for f in mismatches if f.variant == "pairs" and f.locations[0].site.place in overruns
    ]
    found = causes + found + [f for f in mismatches if f not in causes]
    found += _unexplained(unequal_shares(ranks), mismatches)
    too_long = fold_findings(truncations(ranks, traffic, consistent and checking))
    found += too_long
    if checking and len(seen_whole) == len(ranks):
        found += _unexplained(types.findings(), too_long)
    null_buffers = [finding for finding in found if finding.variant == "null"]
    errors = [] if job.interrupted else _unexplained(mpi_errors(ranks, found), null_buffers)
    found += errors
    lost = None if job.interrupted else lost_rank(job, _is_complete(job))
    crashes = ([lost] if lost else []) + crash_findings(job)
    found += [crash for crash in crashes if not _fold_under_cause(crash, found)]
    if not crashes and not any(rank.aborted for rank in ranks):
        fatal_truncations = [finding for finding in too_long if finding.severity == "error"]
        stuck = hang.findings(mismatches + fatal_truncations + errors)
        found += stuck or ([] if job.interrupted else fold_findings(exits(ranks)))
    if checking and finished:
        found += _unexplained(unreceived_messages(traffic), found)
    if checking:
        finalized = (
            r for r in ranks if r.phase == "finalized" and not r.observed(UncaughtException)
        )
        found += _unexplained((leak for rank in finalized for leak in request_leaks(rank)), found)
    if job.stalled_for is not None and not job.deadlocked and not crashes:
        found += filter(None, [hang.stall(job.stalled_for, job.interrupted or job.is_ending)])
    for finding in found:
        if finding.kind in _BETWEEN_RANKS and finding.variant != "python-exception":
            explain_pickling(finding)
    job.findings = sorted(found, key=lambda finding: _SEVERITIES.index(finding.severity))
    spots = [*job.blind_spots, *gap_spots(ranks), *absence_spots(ranks), *doubts.blind_spots()]
    spots += traffic.blind_spots + types.blind_spots + collectives.blind_spots
    spots += motion_spots(job)
    job.coverage = coverage_of(ranks, spots)
    job.notes += blind_spot_notes(ranks, spots)
    job.notes += watch_notes(ranks) + queue_notes(job)
