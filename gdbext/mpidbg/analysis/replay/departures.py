"""A replay that cannot follow its trace."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ...model import Finding, Location, Observation, kinds, roles, variants
from ...model.contract import names_of
from ...model.observations import select
from ...phrases import counted, describe_step
from ...rankset import fold, name_ranks
from ..detectors import Stage, detector
from ..facts import Facts

_ADVICE = (
    "A replay needs the same input, and a program that makes the same MPI calls. To see why this"
    " run differs, give it a --trace of its own, and compare the two with `mpidbg diff`."
)


@dataclass(frozen=True)
class Departed(Observation):
    """The words are as in the shim's contract/trace.h, and `symbol` is the trace's call."""

    departure: int = 0
    step: int = 0
    own_step: int = 0
    number: int = 0
    peer: int = 0
    tag: int = 0
    amount: int = 0
    own_peer: int = 0
    own_tag: int = 0


def _detail(seen: Departed) -> str:
    step, own_step = (names_of("step").get(one, "call") for one in (seen.step, seen.own_step))
    expected = describe_step(step, seen.symbol, seen.peer, seen.tag)
    if step == "pick":
        expected = f"{seen.symbol} completes request {seen.amount} of its array"
    own = describe_step(own_step, seen.posted.call, seen.own_peer, seen.own_tag)
    if names_of("departure").get(seen.departure) == "polls":
        own = f"it goes on polling with {own}"
    return f"now: {own}; in the trace: {expected}"


def departure_finding(observation: Observation, ranks: Sequence[int], size: int) -> Finding:
    (seen,) = select([observation], Departed)
    if names_of("departure").get(seen.departure) == "ranks":
        traced = f"has {counted(seen.amount, 'rank')}" if seen.amount else "has no such job"
        message = f"this job has {counted(size, 'rank')}, but the trace {traced}"
        advice = "Replay it with the command that made it."
        return Finding.of(kinds.DIVERGENCE, message, ranks, [], advice, variant=variants.REPLAY)
    return Finding.of(
        kinds.DIVERGENCE,
        f"the run departs from its trace at call {seen.number:,} of rank {ranks[0]}",
        ranks,
        [Location(roles.CALLED, seen.site, _detail(seen))],
        _ADVICE,
        variant=variants.REPLAY,
    )


@detector(Stage.MISUSE)
def departures(facts: Facts) -> Iterator[Finding]:
    """A rank stops where it departs, so none inherits another's. The earliest stands for all."""
    found = {rank.rank: seen for rank in facts.ranks if (seen := rank.observed(Departed))}
    if found:
        first = min(found, key=lambda rank: (found[rank].number, rank))
        alike = [r for r, seen in found.items() if seen.site.place == found[first].site.place]
        ranks = [first, *(rank for rank in alike if rank != first)]
        yield departure_finding(found[first], ranks, facts.hang.waiting.size)
        return
    waits = [wait for wait in facts.hang.stuck_waits if wait.kind == "replay"]
    if waits and facts.hang.is_deadlocked:
        calls = {wait.call.site.place: wait.call for wait in waits}
        yield Finding.of(
            kinds.DIVERGENCE,
            "the replay waits for a message or a request that does not come as it did in the trace",
            (wait.rank for wait in waits),
            [
                Location(
                    roles.WAITS, calls[place].site, f"{name_ranks(ranks)}, in {calls[place].name}"
                )
                for place, ranks in fold((w.rank, w.call.site.place) for w in waits).items()
            ],
            _ADVICE,
            variant=variants.REPLAY,
        )
