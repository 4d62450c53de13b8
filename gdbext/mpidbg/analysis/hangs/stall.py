"""What is known of a job that does not move, where that falls short of a proof."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Sequence

from ...model import Finding, Location, Rank, Site, kinds, roles
from ...model.threads import busy_threads
from ...rankset import fold, name_ranks, name_threads
from ..detectors import Stage, detector
from ..facts import Facts
from .activity import activity_of, busiest_thread, current_site
from .hang import Hang
from .wording import MOST_GROUPS, WaitWording


def _activities(ranks: Sequence[Rank]) -> list[Location]:
    by_number = {rank.rank: rank for rank in ranks}
    groups = list(fold((rank.rank, activity_of(rank)) for rank in ranks).items())
    return [
        Location(role, current_site(by_number[numbers[0]]), f"{name_ranks(numbers)}: {words}")
        for (role, _, words), numbers in groups[:MOST_GROUPS]
    ]


def _other_threads(busy: Iterable[Rank], waiting: Iterable[Rank]) -> list[Location]:
    """Those at work besides the one that a rank is named by, if they could end the stall."""
    sites: dict[Hashable, Site] = {}
    numbers: dict[Hashable, dict[int, list[int]]] = {}  # by place and rank
    for rank in (*busy, *(rank for rank in waiting if rank.thread_multiple)):
        named = busiest_thread(rank)
        for number, thread in busy_threads(rank).items():
            if thread.stack and not (named and named[1].place == thread.stack.place):
                sites.setdefault(thread.stack.place, thread.stack)
                numbers.setdefault(thread.stack.place, {}).setdefault(rank.rank, []).append(number)
    return [
        Location(roles.OUTSIDE, sites[place], f"{name_ranks(ranks)}: outside MPI, on {threads}")
        for place, by_rank in numbers.items()
        for threads, ranks in fold((r, name_threads(some)) for r, some in by_rank.items()).items()
    ][:MOST_GROUPS]


def _uncertainties(busy: Iterable[Rank], ranks: Iterable[Rank]) -> list[Location]:
    """Why the counts prove nothing about the calls that the busy ranks are in."""
    operations = (operation for rank in busy for operation in rank.operations)
    comms = {o.arguments.comm.identity for o in operations if o.arguments.comm}
    by_comm = {
        counter.identity: counter
        for rank in ranks
        for counter in rank.counters
        if counter.kind in ("doubted_messages", "doubted_collectives", "unsent")
        and counter.identity in comms
    }
    detail = "the calls on {} could not all be counted, so there is no proof"
    return [
        Location(roles.IN_DOUBT, t.site, detail.format(t.comm.name if t.comm else "a communicator"))
        for t in list(by_comm.values())[:MOST_GROUPS]
    ]


def _suspected_cycle(hang: Hang, suspects: set[int]) -> set[int]:
    waiting = hang.waiting
    inner_nodes = set(range(waiting.size, len(waiting.graph.needs))) - {waiting.free}
    return waiting.graph.roots(suspects | inner_nodes) & suspects


@detector(Stage.STALL)
def stall(facts: Facts) -> Iterator[Finding]:
    job, hang, ranks = facts.job, facts.hang, facts.hang.waiting.ranks
    if job.stalled_for is None or facts.deadlocked or facts.has_crashed:
        return
    waits = [w for w in hang.waiting.waits if ranks[w.rank].alive and w.rank not in hang.stuck]
    waits = [wait for wait in waits if wait.kind != "replay"]
    waiting = {wait.rank for wait in waits} | hang.stuck
    awaited = hang.awaited(waits) - waiting
    busy = [rank for rank in ranks.values() if rank.alive and rank.rank not in waiting]
    busy = [rank for rank in busy if rank.rank in awaited] or busy
    locations = [
        *_activities(busy),
        *_other_threads(busy, (rank for rank in ranks.values() if rank.rank in waiting)),
        *WaitWording(hang, facts.traffic).explain(waits),
        *_uncertainties(busy, ranks.values()),
    ]
    if not awaited and (cycle := _suspected_cycle(hang, waiting - hang.stuck)):
        advice = (
            f"Suspected cycle among {name_ranks(cycle)}, unproven:"
            " a thread or a transfer may still move."
        )
    elif job.interrupted or job.is_ending or not job.stalled_for:  # the last is a mere look
        advice = "No deadlock is proven."
    else:
        advice = "No deadlock is proven, so the job runs on."
    seconds = job.stalled_for
    message = f"no progress for {seconds:.0f} s" if seconds >= 1 else "where the ranks stand"
    if locations:
        numbers = [rank.rank for rank in busy] or [node for node in waiting if node in ranks]
        yield Finding.of(kinds.STALL, message, numbers, locations, advice)
