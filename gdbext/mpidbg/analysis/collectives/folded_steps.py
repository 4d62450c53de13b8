"""Compares the collectives whose counters some rank has folded, through their sketch."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ...model import BlindSpot, CallCounter, Finding, Rank, variants
from ...model.calls import traits_of
from ..counts.sketch import CAPACITY, PRIME, Amount, Key, Sketch, key_of
from .steps import counted_step, proven_conflict, summed
from .wording import Counted, Side, grouped, is_unbalanced, mismatch, unbalanced_lines


def likeliest(
    own: Sequence[CallCounter], rivals: Sequence[CallCounter], amount: Amount
) -> tuple[CallCounter, CallCounter]:
    """Picks the two calls that met, given two steps that did and their difference."""
    exact = amount.weight, PRIME - amount.weight
    pairs = [
        (one, other)
        for one in sorted(own, key=lambda t: (t.ordinal_sum not in exact, t.times))[:20]
        for other in sorted(rivals, key=lambda t: (t.ordinal_sum not in exact, t.times))[:20]
    ]
    return max(
        pairs,
        key=lambda pair: (
            sum(counter.ordinal_sum in exact for counter in pair),
            max(counter.first for counter in pair) <= min(counter.last for counter in pair),
            pair[0].site.place == pair[1].site.place,
        ),
    )


def _words(counter: CallCounter) -> tuple[int, ...]:
    """The words of a sketch's key, as the shim's sketch_collectives() packs them."""
    step = counter.family << 40 | (counter.tag or 0) << 32 | counter.peer % 2**32
    size = counter.last_bytes
    return counter.identity, step, size + 1, counter.signature_hash if size else 0


class FoldedSteps:
    def __init__(self, ranks: Sequence[Rank], partial: Sequence[Counted]) -> None:
        """`partial` has the live counters of communicators that are not whole on all members."""
        lines = [(r.rank, t) for r in ranks for t in r.folded_lines if t.kind == "collective"]
        self._counters = [*partial, *lines]
        self._calls = {(counter.family, counter.tag): counter for _, counter in self._counters}
        self._signatures = {t.signature_hash: t.signature for _, t in self._counters}
        live: dict[Key, Amount] = {}
        for rank, counter in partial:
            if not counter.end or counter.end.next_member == rank:
                continue
            for sign, pair in (
                (1, (rank, counter.end.next_member)),
                (-1, (counter.end.previous_member, rank)),
            ):
                key = key_of(*pair, *_words(counter))
                weight, times = live.get(key, (0, 0))
                live[key] = Amount(
                    weight + sign * counter.ordinal_sum, times + sign * counter.times
                )
        found = Sketch(ranks, "steps").decode(live)
        self.blind_spots: list[BlindSpot] = []
        if found is None:
            reason = (
                f"ranks described over {CAPACITY:,} collectives with different datatypes,"
                " so the older ones are not compared"
            )
            folders = sorted({rank for rank, _ in lines})
            self.blind_spots.append(BlindSpot(["collectives"], reason, folders))
        # By identity and the two ranks.
        self._edges: dict[tuple[int, int, int], list[tuple[CallCounter, Amount]]] = {}
        self._is_complete = found is not None
        for key, amount in (found or {}).items():
            if stand_in := self._counter_of(key):
                edge = key.words[0], key.source, key.target
                self._edges.setdefault(edge, []).append((stand_in, amount))
            else:
                # Only damage leaves a key without a line.
                self._edges, self._is_complete = {}, False
                break

    def _counter_of(self, key: Key) -> CallCounter | None:
        """A stand-in that has the key's step, and no source line."""
        identity, step, size, signature = key.words
        like = self._calls.get((step >> 40, step >> 32 & 0xFF))
        return like and CallCounter(
            "collective",
            identity,
            (step + 2**31) % 2**32 - 2**31,
            like.tag,
            call=like.call,
            signature=self._signatures.get(signature, ""),
            least_bytes=size - 1,
            most_bytes=size - 1,
            op=like.op,
            unsized=not size,
        )

    def _candidates(self, rank: int, sought: CallCounter) -> list[CallCounter]:
        """The rank's counters and lines that may have counted such a call."""
        step = counted_step(sought)
        found = [
            counter
            for number, counter in self._counters
            if number == rank
            and counter.identity in (sought.identity, 0)
            and (traits_of(counter.call).family, counter.op) == (step.call, step.op)
            and counter.peer in (sought.peer, -1)
            and counter.least_bytes <= sought.most_bytes <= counter.most_bytes
            and (not step.signature or counter.signature in (step.signature, ""))
        ]
        return found or [sought]

    def mismatches(self, finished: bool) -> Iterator[tuple[int, Finding]]:
        """Yields each with the identity of its communicator."""
        for (identity, one, other), entries in self._edges.items():
            counters = {counted_step(counter): counter for counter, _ in entries}
            differences = summed((counted_step(counter), *amount) for counter, amount in entries)
            lead = sum(amount.times for _, amount in entries)
            if not lead and (proof := proven_conflict(differences)):
                step, rival, problem = proof
                pair = likeliest(
                    self._candidates(one, counters[step]),
                    self._candidates(other, counters[rival]),
                    differences[step],
                )
                sides = [Side([one], pair[0], step), Side([other], pair[1], rival)]
                yield identity, mismatch(pair[0].comm or pair[1].comm, problem, sides)
            elif lead and finished and differences:
                ahead, behind = (one, other) if lead > 0 else (other, one)
                step = max(differences, key=lambda step: differences[step].times * lead)
                counter = min(self._candidates(ahead, counters[step]), key=lambda t: t.times)
                sides = [Side([ahead], counter, step)]
                yield identity, mismatch(counter.comm, variants.ABSENCE, sides, 0, [behind])

    def imbalances(self) -> Iterator[Finding]:
        """If all members have made all calls, those with varying counts must balance together."""
        is_level = not any(sum(a.times for _, a in entries) for entries in self._edges.values())
        families = grouped(self._counters, lambda counter: counter.family)
        for family in families if self._is_complete and is_level else ():
            if is_unbalanced(family) and not any(counter.unsized for _, counter in family):
                yield unbalanced_lines(None, family)
