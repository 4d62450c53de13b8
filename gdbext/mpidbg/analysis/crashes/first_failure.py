"""Tells the rank that failed first from those that failed only because it had."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from ...model import Crash, Job, Rank, Site
from ...model.observations import Abort, Exit, FatalError, UncaughtException

_ANSWER_SECONDS = 0.001  # no launcher ends the other ranks sooner after an abort
_AT_ONCE_SECONDS = 0.001  # a later exit() may be the answer to the launcher's SIGTERM
_CLOCK_SECONDS = 0.1  # by which two nodes may differ
_OWN_ENDINGS = "SIGXCPU", "SIGXFSZ", "SIGQUIT"  # which never follow from another rank's end


def _has_own_cause(rank: Rank) -> bool:
    """Another rank's end cannot truncate a message, nor make the program's own code fault."""
    if crash := rank.crash:
        owners = [frame.owner for frame in crash.site.stack if frame.owner != "runtime"]
        return crash.is_fault and owners[:1] != ["mpi"]
    fatal = rank.observed(FatalError)
    return bool(fatal and fatal.may_be_truncation) or rank.ending in _OWN_ENDINGS


def _site_of_failure(rank: Rank) -> Site | None:
    if rank.crash:
        return rank.crash.site
    for kind in FatalError, UncaughtException, Abort, Exit:
        if seen := rank.observed(kind):
            return seen.site
    return None


def _outlived_by(rank: Rank, ended: Sequence[Rank]) -> Rank | None:
    """A rank among `ended` that was already gone when this one failed."""
    if not rank.failed_at:
        return None
    for other in ended:
        if other.host == rank.host:
            was_gone = 0 < rank.outlived == other.pid
        else:
            was_gone = 0 < other.ended_at < rank.failed_at - _CLOCK_SECONDS
        if was_gone and other.phase != "finalized":
            return other
    return None


def _survivors(ranks: Iterable[Rank], ended: Sequence[Rank]) -> Iterator[Rank]:
    """Those that outlived one of `ended`. Only three of these need asking for each."""
    ended = [rank for rank in ended if rank.phase != "finalized"]
    by_pid = {(rank.host, rank.pid): rank for rank in ended}
    in_order = sorted((rank for rank in ended if rank.ended_at > 0), key=lambda r: r.ended_at)
    earliest = in_order[:1] + [rank for rank in in_order if rank.host != in_order[0].host][:1]
    for rank in ranks:
        neighbour = by_pid.get((rank.host, rank.outlived))
        if _outlived_by(rank, [neighbour, *earliest] if neighbour else earliest):
            yield rank


def _answers_an_abort(rank: Rank, first: Rank | None) -> bool:
    """Whether it failed late enough to be reacting to the launcher's SIGTERM."""
    if not first or rank.crash or rank.observed(FatalError):
        return False
    delay = _ANSWER_SECONDS if rank.host == first.host else _CLOCK_SECONDS
    return rank.failed_at > first.failed_at + delay


def _was_ended_silently(rank: Rank) -> bool:
    """By its MPI, which may only have heard that the job is over."""
    fatal = rank.observed(FatalError)
    return bool(fatal and fatal.is_own_abort and not (fatal.message or rank.crash))


def without_secondary_failures(ranks: Sequence[Rank]) -> list[Rank]:
    """A rank that failed later, but on the same line as the first, has shared its cause."""
    if any(rank.crash or (rank.aborted and not _was_ended_silently(rank)) for rank in ranks):
        ranks = [rank for rank in ranks if not _was_ended_silently(rank)]
    failed = [rank for rank in ranks if rank.failed_at]
    # A crashed rank is kept as it was read, while it still lived.
    ended = [rank for rank in ranks if rank.crash or not rank.alive]
    first = min((r for r in failed if r.aborted), key=lambda r: r.failed_at, default=None)
    answering = (rank for rank in failed if _answers_an_abort(rank, first))
    later = {r.rank for r in (*_survivors(failed, ended), *answering) if not _has_own_cause(r)}
    if not later:
        return list(ranks)
    places = {rank.rank: site.place for rank in ranks if (site := _site_of_failure(rank))}
    causes = {place for number, place in places.items() if number not in later}
    return [rank for rank in ranks if rank.rank not in later or places.get(rank.rank) in causes]


def crashes_of(ranks: Sequence[Rank]) -> list[tuple[Rank, Crash]]:
    """The earliest first. MPI's own abort() after an error is no crash."""
    crashes = [
        (rank, rank.crash)
        for rank in ranks
        if rank.crash and not (rank.aborted and rank.crash.signal == "SIGABRT")
    ]
    return sorted(crashes, key=lambda pair: pair[1].time)


def _first_to_end(job: Job, ranks: Sequence[Rank]) -> Rank | None:
    """Where the order of the ends is unknown, the one rank that the launcher did not end."""
    ended = [rank for rank in ranks if not rank.alive]
    first = min(ended, key=lambda rank: rank.ended_at, default=None)
    # Where its socket could not be watched, the ranks that Hydra kills may be gone before it is.
    at_once = (first.ended_at if first else 0) + _AT_ONCE_SECONDS
    by_own_cause = [
        rank
        for rank in ended
        if rank.ending in _OWN_ENDINGS or (rank.observed(Exit) and 0 < rank.ended_at < at_once)
    ]
    if first and first.died and not first.ending and not job.out_of_memory and by_own_cause:
        return min(by_own_cause, key=lambda rank: rank.ended_at)
    if not first or first.ended_at:
        return first
    unasked = [rank for rank in ended if not rank.was_asked_to_end]
    if len(unasked) == 1 and (len(ended) > 1 or unasked[0].world_size == 1):
        return unasked[0]
    survivor = next(_survivors(job.ranks, unasked), None)
    return _outlived_by(survivor, unasked) if survivor else None


def _is_lost(first: Rank, job: Job, primary: Sequence[Rank], is_complete: bool) -> bool:
    """Whether the rank that ended first did so unasked and without a crash report."""
    if not first.died or first.crash or any(rank.aborted for rank in primary):
        return False
    if first.ending == "itself":  # where all ranks leave by _exit(), nobody is to blame
        others_ended = any(other.died and other.ending != "itself" for other in job.ranks)
        is_cause = others_ended and not any(rank.crash for rank in primary)
        return is_cause and first.phase == "running"
    # The launcher may have killed it because of a rank that we never saw.
    return not first.was_asked_to_end and bool(is_complete or first.ending or job.out_of_memory)


def lost_ranks(job: Job, primary: Sequence[Rank], is_complete: bool) -> list[Rank]:
    """The one whose end ended the job; or all that may be it, if their order is unknown."""
    first = _first_to_end(job, primary)
    if first and _is_lost(first, job, primary, is_complete):
        return [first]
    killed = [rank for rank in job.ranks if rank.died]
    unfinished = (rank for rank in job.ranks if rank.phase != "finalized")
    has_reason = any(r.crash or r.aborted or r.exited or r.ending for r in unfinished)
    is_ordered = len(killed) < 2 or all(rank.ended_at for rank in killed)
    return [] if is_ordered or has_reason or not is_complete or crashes_of(primary) else killed
