"""Holds each rank's collectives on a communicator against the other ranks'."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ..calls import traits_of
from ..model import Comm, Finding, Location, Observation, Rank, Site, Tally
from ..phrases import counted
from ..rankset import fold, name_ranks
from .signatures import describe_signature, first_difference, is_packed

_MOST_SIDES = 4
_ADVICE = "All ranks of a communicator must make the same collective calls in the same order."
_SIZES = "All ranks must pass the same count and datatype, and a count is that of one rank's block."
_TYPES = "Each block must be received as the datatype that it was sent as."
_PAIRS = "What each rank sends must equal the count that its receiver gives for it."


class Step(NamedTuple):
    """What all ranks must agree on in one collective."""

    call: str
    root: int
    op: str | None
    signature: str
    bytes: int | None


def _step(tally: Tally, size: int | None) -> Step:
    known = None if tally.unsized or is_packed(tally.signature) else size
    return Step(traits_of(tally.call).family, tally.peer, tally.op, tally.signature, known)


def _counted_step(tally: Tally) -> Step:
    """Where counts vary, a rank without data has no signature. So theirs cannot be added up."""
    return _step(tally if tally.bytes != 0 else tally._replace(signature=""), tally.bytes)


def _conflict(one: Step, other: Step) -> str | None:
    if one.call != other.call:
        return "make different calls"
    if one.root != other.root:
        return f"give {one.call} different roots"
    if one.op != other.op:
        return f"give {one.call} different operations"
    if one.bytes is not None and other.bytes is not None and one.bytes != other.bytes:
        return f"give {one.call} different amounts of data"
    offset = first_difference(one.signature, other.signature)
    if offset is not None and offset < max(one.bytes or 1, other.bytes or 1):
        return f"give {one.call} different datatypes"
    return None


class Side(NamedTuple):
    ranks: list[int]
    tally: Tally
    step: Step


def _describe(side: Side, others_have_data: bool) -> str:
    step = side.step
    parts = [describe_signature(step.signature, step.bytes or None)] * bool(
        step.bytes or step.signature
    )
    parts += ["no data"] * (others_have_data and step.bytes == 0)
    parts += [step.op] if step.op else []
    parts += [f"root {step.root}"] * (step.root >= 0)
    return f"{name_ranks(side.ranks)}: {side.tally.call}({', '.join(parts)})"


def _fork(one: Site, other: Site) -> Location | None:
    """Where the first one's path through the program parts from the second's."""
    theirs = {frame.place for frame in other.stack}
    parting = [frame for frame in one.callers if frame.place not in theirs]
    if not parting or one.place == other.place:
        return None
    return Location("reached from", Site(one.stack[one.stack.index(parting[-1]) :]))


class Group:
    """The collectives of one communicator, window or file."""

    def __init__(self) -> None:
        self.comm: Comm | None = None
        self.tallies: dict[int, list[Tally]] = {}
        self.started: dict[int, int] = {}
        self.points: dict[int, dict[int, tuple[Tally, int | None]]] = {}  # by ordinal and rank
        self.doubted = False
        self.mismatch: Finding | None = None

    def note(self, rank: int, ordinal: int, tally: Tally, size: int | None) -> None:
        known = self.points.setdefault(ordinal, {})
        if size is not None or rank not in known:
            known[rank] = tally, size

    def _finding(self, problem: str, sides: Sequence[Side], where: str = "") -> Finding:
        """The odd ones out come first."""
        sides = sorted(sides, key=lambda side: len(side.ranks))[:_MOST_SIDES]
        has_data = "amounts" in problem and any(side.step.bytes for side in sides)
        locations = [Location("called", s.tally.site, _describe(s, has_data)) for s in sides]
        if len(sides) > 1 and (fork := _fork(sides[0].tally.site, sides[-1].tally.site)):
            locations.insert(1, fork)
        name = self.comm.name if self.comm else "a communicator"
        advice = _SIZES if re.search("amounts|datatypes", problem) else _ADVICE
        if "datatypes" in problem and not any(side.step.bytes for side in sides):
            advice = _TYPES
        return Finding(
            "collective-mismatch",
            "error",
            f"ranks {problem} {where or 'on'} {name}",
            sorted({rank for side in sides for rank in side.ranks}),
            locations,
            advice,
        )

    def compare_points(self) -> Finding | None:
        """The calls whose place in the order is known on several ranks."""
        for ordinal, known in sorted(self.points.items()):
            steps = fold((rank, _step(*point)) for rank, point in known.items())
            usual = max(
                steps,
                key=lambda s: (
                    s.bytes is not None,
                    s.bytes == 0 and s.signature != "",
                    len(steps[s]),
                ),
            )
            odd = {step: problem for step in steps if (problem := _conflict(usual, step))}
            if odd:
                sides = [Side(steps[s], known[steps[s][0]][0], s) for s in (*odd, usual)]
                return self._finding(
                    next(iter(odd.values())), sides, f"in collective #{ordinal} on"
                )
        return None

    def _side(self, ranks: list[int], tally: Tally) -> Side:
        return Side(ranks, tally, _step(tally, tally.bytes))

    def _compare_pair(self, ours: list[int], theirs: list[int]) -> Finding | None:
        """Two groups of ranks that have made equally many calls."""
        mine, usual = self.tallies[ours[0]], self.tallies[theirs[0]]
        extra, lacking = _steps(mine) - _steps(usual), _steps(usual) - _steps(mine)
        for step in extra:
            problems = {other: _conflict(step, other) for other in lacking}
            if all(problems.values()):
                other = max(problems, key=lambda other: other.call == step.call)
                odd = min((t for t in mine if _counted_step(t) == step), key=lambda t: t.times)
                rivals = [t for t in usual if _counted_step(t) == other]
                rival = max(
                    rivals,
                    key=lambda t: (t.first <= odd.first <= t.last, t.site.place == odd.site.place),
                )
                sides = [self._side(ours, odd), self._side(theirs, rival)]
                return self._finding(problems[other] or "", sides)
        for field, problem in (
            ("ordinal_sum", "call collectives in different orders"),
            (
                "size_sum",
                "give a collective different amounts of data",
            ),
        ):
            sums = [_sums(tallies, field) for tallies in (mine, usual)]
            for call in (
                call for call in sums[0] if None not in (sums[0][call], sums[1].get(call))
            ):
                if sums[0][call] != sums[1][call]:
                    pair = (
                        _most_unlike(a, b, call, field) for a, b in ((mine, usual), (usual, mine))
                    )
                    return self._finding(problem, list(map(self._side, (ours, theirs), pair)))
        return None

    def compare_totals(self) -> Finding | None:
        """All calls ever made, among the ranks that have made equally many."""
        for ranks in fold(self.started.items()).values():
            ranks = [rank for rank in ranks if rank in self.tallies]  # noqa: PLW2901
            alike = sorted(fold((r, _digest(self.tallies[r])) for r in ranks).values(), key=len)
            for ours in alike[:-1]:
                if finding := self._compare_pair(ours, alike[-1]):
                    return finding
            if ranks and len(ranks) == self.tallies[ranks[0]][0].comm_size:
                return self._compare_balances()
        return None

    def _compare_balances(self) -> Finding | None:
        calls: dict[str, list[tuple[int, Tally]]] = {}
        for rank, tallies in self.tallies.items():
            for tally in tallies:
                calls.setdefault(traits_of(tally.call).family, []).append((rank, tally))
        for call, pairs in calls.items():
            if sum(t.balance for _, t in pairs) % 2**64 and not any(t.unsized for _, t in pairs):
                sites = fold((i, tally.site.place) for i, (_, tally) in enumerate(pairs))
                places = sorted(
                    sites.values(), key=lambda at: sum(pairs[i][1].balance for i in at) % 2**64 == 0
                )
                sides = [
                    self._side([pairs[i][0] for i in at], pairs[at[0]][1]) for at in places[:2]
                ]
                finding = self._finding(f"give {call} amounts of data that do not pair up", sides)
                finding.advice = _PAIRS
                if self.comm and (unpaired := _unpaired(self.comm, [t for _, t in pairs])):
                    finding.ranks, detail = unpaired
                    finding.locations[0] = finding.locations[0]._replace(detail=detail)
                return finding
        return None

    def compare_lengths(self, unknown: set[int]) -> Finding | None:
        """For a job that has ended, so that every rank should have made every call."""
        members = [*self.comm.world_ranks(), *self.comm.world_ranks(True)] if self.comm else []
        counts = {
            r: self.started.get(r, 0) for r in members if r in self.started or r not in unknown
        }
        counts = counts or self.started
        fewest, most = min(counts.values(), default=0), max(counts.values(), default=0)
        ahead = [rank for rank, count in counts.items() if count == most and rank in self.tallies]
        if fewest == most or not ahead:
            return None
        later = (tally for tally in self.tallies[ahead[0]] if tally.last > fewest)
        side = self._side(ahead, min(later, key=lambda tally: tally.last))
        behind = name_ranks(rank for rank, count in counts.items() if count == fewest)
        return self._finding(f"call a collective that {behind} never joined", [side])


def _signed(value: int) -> int:
    return (value + 2**63) % 2**64 - 2**63


def _unpaired(comm: Comm, tallies: Sequence[Tally]) -> tuple[list[int], str] | None:
    """The sender and receiver that disagree, and by how much, if they are the only two."""
    surplus, by_pair, check = (_signed(sum(sums)) for sums in zip(*(t.surplus for t in tallies)))
    pair = by_pair // (surplus or 1)
    members = list(comm.world_ranks())
    sender, receiver = divmod(pair, len(members) + 1)
    if not (surplus and 0 <= sender < len(members)):
        return None
    if (by_pair, check) != (surplus * pair, _signed(surplus * (2 * pair + 1) ** 5)):
        return None
    sends, more = f"rank {members[sender]} sends", "more" if surplus > 0 else "less"
    if receiver == len(members):
        return [members[sender]], f"{sends} {more} than its entry in the receive counts"
    in_all = ", over all calls" * (sum(tally.times for tally in tallies) > len(members))
    detail = f"{sends} {counted(abs(surplus), 'byte')} {more} than rank {members[receiver]} expects"
    return sorted({members[sender], members[receiver]}), detail + in_all


def _steps(tallies: Iterable[Tally]) -> Counter[Step]:
    counts: Counter[Step] = Counter()
    for tally in tallies:
        counts[_counted_step(tally)] += tally.times
    return counts


def _sums(tallies: Iterable[Tally], field: str) -> dict[tuple[object, ...], int | None]:
    sums: dict[tuple[object, ...], int | None] = {}
    for tally in tallies:
        call = _step(tally, 0)[:3]
        so_far = sums.get(call, 0)
        unknown = so_far is None or (field == "size_sum" and _step(tally, 0).bytes is None)
        sums[call] = None if unknown else ((so_far or 0) + getattr(tally, field)) % 2**64
    return sums


def _most_unlike(mine: list[Tally], theirs: list[Tally], call: object, field: str) -> Tally:
    matched = {getattr(tally, field) for tally in theirs}
    candidates = (tally for tally in mine if _step(tally, 0)[:3] == call)
    return min(candidates, key=lambda tally: (getattr(tally, field) in matched, tally.first))


def _digest(tallies: Iterable[Tally]) -> frozenset[object]:
    return frozenset((_counted_step(t), t.times, t.ordinal_sum, t.size_sum) for t in tallies)


class Collectives:
    def __init__(self, ranks: Sequence[Rank], consistent: bool, finished: bool) -> None:
        self.groups: dict[int, Group] = {}
        self.sharing: set[int] = set()  # ranks whose tallies do not tell all communicators apart
        for rank in ranks:
            self._add(rank)
        everything_doubted = 0 in self.groups and self.groups.pop(0).doubted
        for group in self.groups.values():
            group.doubted |= everything_doubted
            if not group.doubted and group.tallies:
                group.mismatch = group.compare_points()
                if consistent and not group.mismatch:
                    group.mismatch = group.compare_totals()
                if finished and not group.mismatch:
                    group.mismatch = group.compare_lengths(self.sharing)

    def _group(self, identity: int) -> Group:
        return self.groups.get(identity) or self.groups.setdefault(identity, Group())

    def _add(self, rank: Rank) -> None:
        for tally in rank.tallies:
            if tally.kind == "doubted_collectives":
                self._group(tally.identity).doubted = True
            elif tally.kind == "collective" and not tally.identity:
                self.sharing.add(rank.rank)
            elif tally.kind == "collective" and tally.times:
                group = self._group(tally.identity)
                group.comm = group.comm or tally.comm
                group.tallies.setdefault(rank.rank, []).append(tally)
                group.started[rank.rank] = group.started.get(rank.rank, 0) + tally.times
                group.note(rank.rank, tally.first, tally, tally.bytes)
                group.note(rank.rank, tally.last, tally, tally.last_bytes)
        for comm in rank.comms:
            if comm.collectives and comm.identity:
                self._group(comm.identity).started.setdefault(rank.rank, comm.collectives)
        calls = (call.arguments for thread in rank.threads for call in thread.history)
        for arguments in (*calls, *(request.arguments for request in rank.requests)):
            entry, on = arguments.tally, arguments.comm
            if entry and entry.kind == "collective" and on and on.identity:
                self._group(on.identity).note(rank.rank, arguments.ordinal, entry, entry.bytes)

    def mismatches(self) -> Iterator[Finding]:
        return filter(None, (group.mismatch for group in self.groups.values()))


def _own_disagreement(seen: Observation) -> tuple[str, str] | None:
    if seen.kind == "shares":
        detail = f"its own block has {seen.offset} bytes, and each of the others {seen.bytes}"
        return "counts", detail
    send, receive = seen.posted.arguments.send, seen.posted.arguments.recv
    if seen.kind == "share_types" and send and send.datatype and receive and receive.datatype:
        offset = first_difference(send.datatype.signature, receive.datatype.signature)
        if offset is not None and offset < seen.bytes:
            return "datatypes", f"sends {send.datatype.name}, and receives {receive.datatype.name}"
    return None


def unequal_shares(ranks: Iterable[Rank]) -> Iterator[Finding]:
    """A rank whose own two blocks disagree."""
    for rank in ranks:
        for seen in rank.observations:
            if problem := _own_disagreement(seen):
                yield Finding(
                    "collective-mismatch",
                    "error",
                    f"the send and receive {problem[0]} of {seen.posted.call} do not match",
                    [rank.rank],
                    [Location("called", seen.site, problem[1])],
                    _SIZES if seen.kind == "shares" else _TYPES,
                    seen.times,
                )
