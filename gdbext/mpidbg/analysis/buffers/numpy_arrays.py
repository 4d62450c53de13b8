"""Holds numpy arrays against their datatypes, and against the arrays at the other end."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import product
from typing import NamedTuple

from ...model import CallCounter, Finding, Location, Rank, kinds, roles
from ...model.calls import kind_of, traits_of
from ...model.contract import CONSTANTS
from ...model.declared import Type, TypeKind, View, array_of
from ...model.observations import GivenArray
from ..messages.channels import Route, route_of_send
from ..messages.traffic import Pattern, covering, pattern_of
from .variables import mismatch, one_for_each_call


def _types(kind: TypeKind, stem: str, codes: str, sizes: Iterable[int]) -> dict[str, Type]:
    return {code: Type(kind, f"{stem}{8 * size}", size) for code, size in zip(codes, sizes)}


# By numpy's character for each. Bytes, strings and records are left alone.
_DTYPES = {
    "?": Type("logical", "bool", 1),
    **_types("signed", "int", "hilq", (2, 4, 8, 8)),
    **_types("unsigned", "uint", "HILQ", (2, 4, 8, 8)),
    **_types("real", "float", "fdg", (4, 8, 16)),
    **{
        code: Type(
            "array", f"complex{16 * size}", 2 * size, Type("real", f"complex{16 * size}", size)
        )
        for code, size in zip("FDG", (4, 8, 16))
    },
}
_ORDERS = {CONSTANTS["ORDER_ROWS"]: "row-major", CONSTANTS["ORDER_COLUMNS"]: "column-major"}


class _End(NamedTuple):
    """The first array that a line sends or receives."""

    rank: int
    given: GivenArray
    shape: tuple[int, ...]


def _in_collectives(ends: list[_End]) -> Iterator[tuple[_End, _End]]:
    calls: dict[tuple[int, int], list[_End]] = defaultdict(list)
    for end in ends:
        arguments = end.given.posted.arguments
        if kind_of(end.given.posted.call) == "collective" and arguments.comm and arguments.ordinal:
            calls[arguments.comm.identity, arguments.ordinal].append(end)
    for call in (call for key, call in calls.items() if key[0]):
        sent = {(e.given.orders, e.given.type_code): e for e in call if e.given.role == "send"}
        yield from product(sent.values(), (end for end in call if end.given.role == "recv"))


def _in_messages(ends: list[_End], ranks: Sequence[Rank]) -> Iterator[tuple[_End, _End]]:
    """Where the first message of one line is the first of another."""
    sends = {
        (route, end.given.posted.arguments.ordinal): end
        for end in ends
        if end.given.role == "send"
        if (route := route_of_send(end.rank, end.given.posted.arguments))
    }
    receives = {(e.rank, e.given.site.place): e for e in ends if e.given.role == "recv"}
    counters: dict[Hashable, list[CallCounter]] = defaultdict(list)
    for rank in ranks if sends else ():
        for counter in (one for one in rank.counters if one.kind == "recv" and one.times):
            counters[rank.rank, counter.site.place].append(counter)
    for line, received in receives.items():
        pattern = pattern_of(received.given.posted.arguments)
        own = [one for one in counters[line] if pattern in covering(_pattern(one))]
        if len(own) == 1 and not (own[0].end and (own[0].end.base or own[0].end.unordered)):
            route = Route(own[0].peer, received.rank, own[0].identity, own[0].tag)
            if sent := sends.get((route, own[0].first)):
                yield sent, received


def _pattern(counter: CallCounter) -> Pattern:
    return counter.identity, counter.peer, counter.tag


def _shape(given: GivenArray) -> tuple[int, ...]:
    return tuple(memoryview(given.shape[: len(given.shape) // 8 * 8]).cast("q"))


def _type_of(given: GivenArray) -> Type | None:
    element = _DTYPES.get(chr(given.type_code % 256))
    if not element or not element.size or not given.site.caller_of_mpi:
        return None
    return array_of(element, element.size * math.prod(_shape(given)))


def _is_whole(end: _End) -> bool:
    """Whether it has several axes, and the call takes all of it as one block."""
    buffer, type_ = end.given.buffer, _type_of(end.given)
    if end.given.orders not in _ORDERS or traits_of(end.given.posted.call).has_blocks:
        return False
    return bool(buffer and type_ and buffer.is_dense and buffer.bytes == type_.size)


def _is_transposed(sent: _End, received: _End) -> bool:
    differ = sent.given.orders != received.given.orders and sent.shape == received.shape
    return differ and _is_whole(sent) and _is_whole(received)


def _of_orders(sent: _End, received: _End) -> Finding:
    theirs, ours = _ORDERS[sent.given.orders], _ORDERS[received.given.orders]
    shape = " x ".join(map(str, sent.shape))
    return Finding.of(
        kinds.VARIABLE_MISMATCH,
        f"a {theirs} array is received into a {ours} one",
        [sent.rank, received.rank],
        [
            Location(roles.RECEIVED, received.given.site, f"{shape}, {ours}"),
            Location(roles.SENT, sent.given.site, f"{shape}, {theirs}"),
        ],
        "MPI copies the elements as they lie in memory. Send np.ascontiguousarray(a), or give both"
        " arrays one order.",
        # A square array arrives as its transpose, which may be wanted, or be the same.
        severity="note" if sent.shape == sent.shape[::-1] else "error",
    )


def array_findings(ranks: Sequence[Rank]) -> Iterator[Finding]:
    ends = [
        _End(rank.rank, given, _shape(given))
        for rank in ranks
        for given in rank.all_observed(GivenArray)
    ]
    misread: set[Hashable] = set()
    for sent, received in *_in_collectives(ends), *_in_messages(ends, ranks):
        if sent.given.type_code != received.given.type_code:
            misread |= {sent.given.site.place, received.given.site.place}
        elif _is_transposed(sent, received):
            yield _of_orders(sent, received)
    mismatches = (
        mismatch(
            end.given,
            [View("the array", type_, 0, "numpy", is_certain=True)],
            end.rank,
            end.given.site.place in misread,
        )
        for end in ends
        if end.given.is_listed and (type_ := _type_of(end.given))
    )
    yield from one_for_each_call(filter(None, mismatches))
