"""Holds each rank's collectives on a communicator against the other ranks'."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import chain
from operator import attrgetter

from ...model import BlindSpot, CallCounter, Comm, Finding, Rank, variants
from ...model.calls import traits_of
from ...model.observations import ReturnedError
from ...rankset import fold
from ..counts.sketch import PRIME
from .folded_steps import FoldedSteps, likeliest
from .steps import Step, conflict, counted_step, proven_conflict, step_of, summed
from .wording import Counted, Side, grouped, is_unbalanced, mismatch, unbalanced_lines, unpaired

_MOST_GROUPS = 8  # of ranks whose steps differ,
_MOST_SEARCHES = 200  # and of the steps of one that are looked for in another
_MOST_LATEST = 32  # of a rank's counters, whose last calls are looked for in its neighbours
_LAST = attrgetter("last")


def _amounts(counters: Iterable[CallCounter], sign: int = 1) -> Iterator[tuple[Step, int, int]]:
    return ((counted_step(t), sign * t.ordinal_sum, sign * t.times) for t in counters)


@lru_cache(maxsize=16)  # the ranks mostly have the same
def _total(amounts: tuple[tuple[Step, int, int], ...]) -> Hashable:
    return frozenset(summed(amounts).items())


class Group:
    """The collectives of one communicator, window or file."""

    def __init__(self) -> None:
        self.comm: Comm | None = None
        self.counters: dict[int, list[CallCounter]] = {}
        self.started: dict[int, int] = {}
        self.settled: dict[int, float] = {}  # MPI may yet refuse a rank's later ordinals
        self.points: dict[int, dict[int, CallCounter]] = {}  # by ordinal and rank
        self.uncertain = False
        self.mismatch: Finding | None = None

    @property
    def size(self) -> int:
        return next((counters[0].comm_size for counters in self.counters.values()), 0)

    def is_whole(self, rank: int) -> bool:
        """Whether the rank's counters hold all of its calls."""
        counters = self.counters.get(rank)
        return bool(counters and not (counters[0].end and counters[0].end.folded))

    def note(self, rank: int, ordinal: int, counter: CallCounter) -> None:
        if ordinal <= self.settled.get(rank, math.inf):
            self.points.setdefault(ordinal, {}).setdefault(rank, counter)

    def _rival(self, rank: int, counter: CallCounter, ordinal: int) -> CallCounter | None:
        """What the rank called at one of that counter's ordinals, if that is sure to conflict."""
        end = self.counters[rank][0].end
        if not end or not end.folded < ordinal <= end.horizon:
            return None
        step = step_of(counter)
        around = [one for one in self.counters[rank] if one.first <= ordinal <= one.last]
        if not around or not all(conflict(step, step_of(one)) for one in around):
            return None
        return max(
            around, key=lambda one: (one.call == counter.call, one.site.place == counter.site.place)
        )

    def _note_rivals(self) -> None:
        """Looks for a step that other ranks lack in the middle of their loops."""
        by_steps = fold((r, frozenset(map(step_of, own))) for r, own in self.counters.items())
        groups = sorted(by_steps.items(), key=lambda pair: len(pair[1]))
        groups = groups[: _MOST_GROUPS - 1] + groups[_MOST_GROUPS - 1 :][-1:]
        for _, (rank, *_) in groups:
            for steps, others in groups if len(groups) > 1 else ():
                end = self.counters[others[0]][0].end
                lacking = [
                    counter
                    for counter in self.counters[rank]
                    if end
                    and end.folded < counter.first <= end.horizon
                    and others[0] not in self.points.get(counter.first, ())
                    and step_of(counter) not in steps
                ]
                lacking.sort(key=lambda counter: counter.first)
                found = (t for t in lacking[:_MOST_SEARCHES] if self._rival(others[0], t, t.first))
                if counter := next(found, None):
                    for other in others:
                        if rival := self._rival(other, counter, counter.first):
                            self.note(other, counter.first, rival)

    def _note_shifts(self) -> None:
        """One call too many shifts all later ones, so that no rank ever lacks a step.

        Ranks in motion are read at different ordinals. But the latest of a rare step then comes
        where the rank that was read just before or after has made none.
        """
        ranks = list(self.counters)
        for rank, other in chain(zip(ranks, ranks[1:]), zip(ranks[1:], ranks)):
            by_age = sorted(self.counters[rank], key=_LAST)
            for counter in by_age[-_MOST_LATEST:]:
                is_known = other in self.points.get(counter.last, ())
                if not is_known and (rival := self._rival(other, counter, counter.last)):
                    self.note(other, counter.last, rival)

    def compare_points(self) -> Finding | None:
        """Compares the calls whose ordinals are known on several ranks."""
        self._note_rivals()
        self._note_shifts()
        for ordinal, known in sorted(self.points.items()):
            steps = fold((rank, step_of(counter)) for rank, counter in known.items())
            usual = max(
                steps,
                key=lambda s: (
                    s.bytes is not None,
                    s.bytes == 0 and s.signature != "",
                    len(steps[s]),
                ),
            )
            odd = {step: problem for step in steps if (problem := conflict(usual, step))}
            if odd:
                sides = [Side(steps[s], known[steps[s][0]], s) for s in (*odd, usual)]
                return mismatch(self.comm, next(iter(odd.values())), sides, ordinal)
        return None

    def compare_totals(self) -> Finding | None:
        """Compares the sums of all calls, among the ranks that have made equally many."""
        whole = ((rank, count) for rank, count in self.started.items() if self.is_whole(rank))
        for ranks in fold(whole).values():
            sums = ((r, _total(tuple(_amounts(self.counters[r])))) for r in ranks)
            *odd, usual = sorted(fold(sums).values(), key=len)
            for ours in odd:
                mine, theirs = self.counters[ours[0]], self.counters[usual[0]]
                differences = summed([*_amounts(mine), *_amounts(theirs, -1)])
                if proof := proven_conflict(differences):
                    step, rival, problem = proof
                    own = [counter for counter in mine if counted_step(counter) == step]
                    rivals = [counter for counter in theirs if counted_step(counter) == rival]
                    one, other = likeliest(own or mine, rivals or theirs, differences[step])
                    sides = [Side(ours, one, step_of(one)), Side(usual, other, step_of(other))]
                    return mismatch(self.comm, problem, sides)
        return None

    def _unbalanced(self, counters: Sequence[Counted], is_whole: bool) -> Finding:
        finding = unbalanced_lines(self.comm, counters)
        if self.comm and is_whole and (pair := unpaired(self.comm, [t for _, t in counters])):
            ranks, detail = pair
            first, *others = finding.locations
            return replace(finding, ranks=ranks, locations=[first._replace(detail=detail), *others])
        return finding

    def compare_balances(self, consistent: bool) -> Finding | None:
        """Where counts vary, the very same calls of all members must balance."""
        every = (counter for counters in self.counters.values() for counter in counters)
        families = {traits_of(counter.call).family for counter in every if counter.balance}
        for family in sorted(families):
            own = [
                (rank, counter)
                for rank, counters in self.counters.items()
                for counter in counters
                if traits_of(counter.call).family == family
            ]
            if any(counter.unsized for _, counter in own):
                continue
            for same in self._same_calls(own) if consistent else ():
                if is_unbalanced(same):
                    return self._unbalanced(same, True)
            settled = ((r, t) for r, t in own if t.first <= self.settled.get(r, math.inf))
            for same in grouped(settled, lambda counter: counter.first):
                if len(same) == self.size and sum(t.first_balance for _, t in same) % 2**64:
                    return self._unbalanced(same, all(t.times == 1 for _, t in same))
        return None

    def _same_calls(self, counters: Sequence[Counted]) -> Iterator[list[Counted]]:
        rest: list[Counted] = []
        for same in grouped(counters, lambda counter: counter.ordinal_sum):
            if len(same) == self.size:
                yield same
            else:
                rest += same
        sums: dict[int, int] = {}
        for rank, counter in rest:
            sums[rank] = (sums.get(rank, 0) + counter.ordinal_sum) % PRIME
        if len(sums) == self.size and len(set(sums.values())) == 1:
            yield rest

    def compare_lengths(self, unknown: set[int]) -> Finding | None:
        """Compares the numbers of calls, which must be equal once the job has ended."""
        members = [*self.comm.world_ranks(), *self.comm.world_ranks(True)] if self.comm else []
        counts = {
            r: self.started.get(r, 0) for r in members if r in self.started or r not in unknown
        }
        counts = counts or self.started
        fewest, most = min(counts.values(), default=0), max(counts.values(), default=0)
        ahead = [rank for rank, count in counts.items() if count == most and rank in self.counters]
        later = [t for t in self.counters[ahead[0]] if t.last > fewest] if ahead else []
        if not later:
            return None
        counter = min(later, key=lambda counter: counter.last)
        behind = [rank for rank, count in counts.items() if count == fewest]
        return mismatch(
            self.comm, variants.ABSENCE, [Side(ahead, counter, step_of(counter))], 0, behind
        )


class Collectives:
    def __init__(
        self, ranks: Sequence[Rank], uncertain: set[int], consistent: bool, finished: bool
    ) -> None:
        self.groups: dict[int, Group] = {}
        self.blind_spots: list[BlindSpot] = []
        # Such a rank may have joined collectives of which it has no counter.
        self.forgetful = {
            r.rank for r in ranks for line in r.folded_lines if line.kind == "collective"
        }
        self._others: list[Finding] = []
        for rank in ranks:
            self._add(rank)
        for rank in (rank for rank in ranks if rank.rank in self.forgetful):
            for comm in *rank.comms, *rank.freed_comms:
                if comm.identity in self.groups:
                    self.groups[comm.identity].started.setdefault(rank.rank, comm.collectives)
        for identity, group in self.groups.items():
            group.uncertain = bool({0, identity} & uncertain)
            if not group.uncertain and group.counters:
                group.mismatch = (
                    group.compare_points()
                    or (group.compare_totals() if consistent else None)
                    or group.compare_balances(consistent)
                    or (group.compare_lengths(self.forgetful) if finished else None)
                )
        if consistent and self.forgetful and 0 not in uncertain:
            self._compare_folded(ranks, uncertain, finished)

    def _group(self, identity: int) -> Group:
        return self.groups.get(identity) or self.groups.setdefault(identity, Group())

    def _add(self, rank: Rank) -> None:
        # A program that has had a call refused may be in the middle of another such.
        may_be_refused = rank.alive and not rank.quiet and rank.observed(ReturnedError)
        for counter in rank.counters:
            if counter.kind == "collective" and counter.times > 0:
                group, end = self._group(counter.identity), counter.end
                group.comm = group.comm or counter.comm
                group.counters.setdefault(rank.rank, []).append(counter)
                so_far = group.started.get(rank.rank, 0)
                group.started[rank.rank] = end.latest if end else so_far + counter.times
                if end and may_be_refused:
                    group.settled[rank.rank] = end.horizon - 1
                group.note(rank.rank, counter.first, counter)
                group.note(rank.rank, counter.last, counter)
        for comm in rank.comms:
            if comm.collectives and comm.identity:
                self._group(comm.identity).started.setdefault(rank.rank, comm.collectives)
        calls = [call.arguments for thread in rank.threads for call in thread.history]
        for arguments in calls + [request.arguments for request in rank.requests]:
            if arguments.counter and arguments.comm and arguments.counter.times > 0:
                self._group(arguments.comm.identity).note(
                    rank.rank, arguments.ordinal, arguments.counter
                )

    def _compare_folded(self, ranks: Sequence[Rank], uncertain: set[int], finished: bool) -> None:
        partial = [
            (rank, counter)
            for group in self.groups.values()
            if sum(map(group.is_whole, group.counters)) < group.size
            for rank, counters in group.counters.items()
            for counter in counters
        ]
        folded = FoldedSteps(ranks, partial)
        self.blind_spots += folded.blind_spots
        for identity, finding in folded.mismatches(finished):
            if identity not in uncertain:
                group = self._group(identity)
                group.mismatch = group.mismatch or finding
        if not uncertain and not any(self.mismatches()):
            self._others += folded.imbalances()

    def mismatches(self) -> Iterator[Finding]:
        yield from filter(None, (group.mismatch for group in self.groups.values()))
        yield from self._others
