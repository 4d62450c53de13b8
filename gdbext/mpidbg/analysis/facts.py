"""What several detectors need to know of a job, worked out once."""

from __future__ import annotations

from ..model import Job, Rank
from ..model.observations import UncaughtException
from .collectives.compare import Collectives
from .counts.uncertain import UncertainCounts
from .coverage.gaps import hides_calls
from .crashes.first_failure import crashes_of, lost_ranks, without_secondary_failures
from .hangs.hang import Hang
from .hangs.waits import WaitGraph, as_finalizing, is_finalizing
from .messages.traffic import Traffic


def _is_about_to_die(rank: Rank) -> bool:
    """A crashed rank soon dies, unless its handler hangs or has called MPI_Finalize."""
    return bool(rank.crash) and rank.alive and not (rank.crashed or is_finalizing(rank))


class Facts:
    def __init__(self, job: Job) -> None:
        self.job = job
        self.ranks = ranks = job.ranks
        self.checking = any(rank.level != "record" for rank in ranks)
        self.finalized = [
            r for r in ranks if r.phase == "finalized" and not r.observed(UncaughtException)
        ]

        # How far the ranks' counts can be held against each other.
        fully_recorded = [rank for rank in ranks if not hides_calls(rank)]
        self.has_all_calls = len(fully_recorded) == len(ranks)
        size = max((rank.world_size for rank in ranks), default=0)
        is_complete = (
            self.has_all_calls
            and sorted(rank.rank for rank in ranks) == list(range(size))
            and all(rank.phase != "unrecorded" for rank in ranks)
        )
        self.consistent = job.consistent and is_complete  # they are all there, and of one moment
        self.finished = self.consistent and len(self.finalized) == len(ranks)
        self.uncertain = UncertainCounts(ranks)
        self.traffic = Traffic(ranks, self.uncertain, self.consistent)
        self.collectives = Collectives(
            fully_recorded, self.uncertain.collectives, self.consistent, self.finished
        )

        self.hang = self._hang_of(ranks)
        self.deadlocked = self.hang.is_deadlocked and not any(map(_is_about_to_die, ranks))
        if self.deadlocked and (leaving := as_finalizing(ranks)):
            self.hang = self._hang_of(leaving)

        self.primary_ranks = without_secondary_failures(ranks)
        self.crashes = crashes_of(self.primary_ranks)
        self.lost = [] if job.interrupted else lost_ranks(job, self.primary_ranks, is_complete)
        self.has_crashed = bool(self.crashes or self.lost)
        self.has_aborted = any(rank.aborted for rank in ranks)

    def _hang_of(self, ranks: list[Rank]) -> Hang:
        return Hang(WaitGraph(ranks, self.traffic, self.collectives), self.consistent)

    @property
    def has_failed(self) -> bool:
        """After a crash or an abort, it is no news that the other ranks wait or are gone."""
        return self.has_crashed or self.has_aborted
