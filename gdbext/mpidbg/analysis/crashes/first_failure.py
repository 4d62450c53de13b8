"""Tells the ranks that failed only because another one had."""

from __future__ import annotations

from collections.abc import Sequence

from ...model import Rank, Site
from ...model.observations import Abort, Exit, FatalError, UncaughtException

_ANSWER_SECONDS = 0.001  # no launcher ends the other ranks sooner after an abort
_CLOCK_SECONDS = 0.1  # by which two nodes may differ
OWN_ENDINGS = "SIGXCPU", "SIGXFSZ", "SIGQUIT"  # which never follow from another rank's end


def _has_own_cause(rank: Rank) -> bool:
    """No other rank's end makes a message too long, or the program's own code fault."""
    if crash := rank.crash:
        owners = [frame.owner for frame in crash.site.stack if frame.owner != "runtime"]
        return crash.is_fault and owners[:1] != ["mpi"]
    fatal = rank.observed(FatalError)
    return bool(fatal and fatal.may_be_truncation) or rank.ending in OWN_ENDINGS


def _site_of_failure(rank: Rank) -> Site | None:
    if rank.crash:
        return rank.crash.site
    for kind in FatalError, UncaughtException, Abort, Exit:
        if seen := rank.observed(kind):
            return seen.site
    return None


def outlived_by(rank: Rank, ended: Sequence[Rank]) -> Rank | None:
    """One of those that was gone when this rank failed."""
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


def _answers_an_abort(rank: Rank, first: Rank | None) -> bool:
    """As a handler of the launcher's SIGTERM does, perhaps before the first rank is gone."""
    if not first or rank.crash or rank.observed(FatalError):
        return False
    delay = _ANSWER_SECONDS if rank.host == first.host else _CLOCK_SECONDS
    return rank.failed_at > first.failed_at + delay


def leaders(ranks: Sequence[Rank]) -> list[Rank]:
    """All but the followers. A rank that failed on a leader's own line has shared its cause."""
    failed = [rank for rank in ranks if rank.failed_at]
    # A crashed rank is kept as it was read, while it still lived.
    ended = [rank for rank in ranks if rank.crash or not rank.alive]
    first = min((r for r in failed if r.aborted), key=lambda r: r.failed_at, default=None)
    later = {
        rank.rank
        for rank in failed
        if (outlived_by(rank, ended) or _answers_an_abort(rank, first)) and not _has_own_cause(rank)
    }
    if not later:
        return list(ranks)
    places = {rank.rank: site.place for rank in ranks if (site := _site_of_failure(rank))}
    causes = {place for number, place in places.items() if number not in later}
    return [rank for rank in ranks if rank.rank not in later or places.get(rank.rank) in causes]
