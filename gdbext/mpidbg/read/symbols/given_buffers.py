"""Asks each file on a buffer's stack for its variables, once for all ranks and all readings."""

from __future__ import annotations

import struct
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence

from ...model import Buffer, Owner, Site
from ...model.code import Address, Module
from ...model.contract import layout
from ...model.declared import Views
from ...model.observations import GivenBuffer
from .modules import ModuleSymbols
from .views import Moment, RawFrame

_MOST_SIZES = 16  # of one site's buffers on the heap, which differ from rank to rank


def _records(name: str, data: bytes) -> list[tuple[int, ...]]:
    size = layout(name).size
    return list(struct.iter_unpack(f"<{size // 8}Q", data[: len(data) // size * size]))


def _key(given: GivenBuffer, buffer: Buffer) -> Hashable:
    datatype, later = buffer.datatype, given.later
    return (
        (given.site, given.role, given.home, datatype.signature, datatype.extent, buffer.elements),
        (given.argument, buffer.address - given.low, given.high - given.low),
        later and (later.address - given.low, later.elements),
    )


def _moments(
    given: GivenBuffer, buffer: Buffer, steps: Sequence[tuple[Address, Owner]]
) -> Iterator[tuple[Module, Moment]]:
    raw, frames = _records("frame", given.frames), defaultdict(list)
    ends = [*(sp for _, sp, *_ in raw[1:]), None]
    for depth, ((address, owner), (pc, sp, *saved), end) in enumerate(zip(steps, raw, ends)):
        if address.module and owner == "user":
            frame = RawFrame(depth, address.offset, pc - address.offset, sp, end, tuple(saved))
            frames[address.module].append(frame)
    # A library chooses its own datatypes, so only the bounds of a local variable are the user's.
    caller = next((depth for depth, (_, owner) in enumerate(steps) if owner != "mpi"), None)
    caller = caller if given.site.caller_of_mpi else None
    pointers = _records("pointer", given.pointers)
    for module, own in frames.items():
        if caller is not None or any(frame.end == given.high for frame in own):
            yield (
                module,
                Moment(
                    given.posted.call,
                    buffer,
                    given.argument,
                    given.home_name,
                    range(given.low, given.high),
                    range(raw[0][1], raw[-1][1]),
                    given.later,
                    own,
                    caller,
                    {address: value for address, value, _ in pointers if address},
                    {value: size for _, value, size in pointers},
                ),
            )


class GivenBuffers:
    def __init__(
        self,
        steps_of: Callable[[Site], Sequence[tuple[Address, Owner]]],
        symbols_of: Callable[[Module], ModuleSymbols],
    ) -> None:
        self._steps_of, self._symbols_of = steps_of, symbols_of
        self._known: dict[Hashable, Views] = {}
        self._sizes: Counter[Hashable] = Counter()

    def _is_worth_it(self, given: GivenBuffer) -> bool:
        line = given.site, given.role
        self._sizes[line] += 1
        return given.home_name != "heap" or self._sizes[line] <= _MOST_SIZES

    def views(self, buffers: Sequence[GivenBuffer]) -> list[Views | None]:
        keys: list[Hashable] = []
        questions: dict[Module, list[tuple[Hashable, Moment]]] = defaultdict(list)
        for given in buffers:
            buffer = given.buffer
            keys.append(key := buffer and _key(given, buffer))
            if buffer and key not in self._known and self._is_worth_it(given):
                self._known[key] = Views()
                for module, moment in _moments(given, buffer, self._steps_of(given.site)):
                    questions[module].append((key, moment))
        for module, asked in questions.items():
            answers = self._symbols_of(module).views([moment for _, moment in asked])
            for (key, _), (first, later) in zip(asked, answers):
                self._known[key] = Views(
                    self._known[key].first + first, later or self._known[key].later
                )
        return [self._known.get(key) for key in keys]
