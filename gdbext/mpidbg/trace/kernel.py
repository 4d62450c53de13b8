"""The C loops of this folder, which are compiled on first use, and their structs."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Iterator, Mapping
from ctypes import c_double, c_size_t, c_uint8, c_uint32, c_uint64, c_void_p
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ..model.calls import traits_of
from ..model.contract import CONSTANTS
from ..paths import SHIM_SOURCES
from ..read.native import load_library
from .events import Event
from .rank_file import Mark, RankTrace, Shape

WORDS = CONSTANTS["WORD_COUNT"]
POINTS = 128
TAGS = 1021  # tags that are equal modulo this share a channel
_EVENTS_AT_ONCE = 4096
_ORDERS = "", "everyone", "from_root", "to_root", "barrier"


def _fields(type_: type, names: str) -> tuple[tuple[str, type], ...]:
    return tuple((name, type_) for name in names.split())


class RoleStruct(ctypes.Structure):
    _fields_ = (
        *_fields(c_uint32, "behaviour place comm_size"),
        *_fields(c_uint8, "step marks content width order is_sum is_ignored"),
    )


class EventStruct(ctypes.Structure):
    _fields_ = (
        *_fields(c_uint64, "position call"),
        *_fields(c_uint32, "shape call_shape"),
        ("words", c_uint64 * WORDS),
    )


class CursorStruct(ctypes.Structure):
    _fields_ = (("decoder", c_uint64 * 5), *_fields(c_uint64, "roles position call call_shape"))


class PartingStruct(ctypes.Structure):
    _fields_ = (*_fields(EventStruct, "a b first_a first_b"), ("distance", c_double))


class SeriesStruct(ctypes.Structure):
    _fields_ = (
        *_fields(c_uint64, "count strays seen_at is_unlike has_jumped stride"),
        *_fields(c_uint64, "has_agreed is_residue has_kept_order is_reordered"),
        *_fields(c_double, "error growth"),
        ("scales", c_double * 8),
        ("points", c_double * POINTS),
    )


class FollowingStruct(ctypes.Structure):
    _fields_ = (
        ("tolerances", c_double * 2),
        *_fields(c_uint64, "is_exact clock"),
        ("noise", c_double),
        *_fields(EventStruct, "a b noisy_a noisy_b"),
        ("noisy_iteration", c_uint64),
    )


class PlayerStruct(ctypes.Structure):
    _fields_ = (("cursor", c_void_p), *_fields(c_uint64, "stop wildcards state"))


class ClaimStruct(ctypes.Structure):
    _fields_ = (("roles", c_void_p * 2), ("words", c_uint64 * WORDS * 2), ("is_origin", c_uint64))


class ContestStruct(ctypes.Structure):
    _fields_ = (("event", EventStruct), *_fields(c_uint64, "rank wildcard rivals nth"))


@cache
def library() -> ctypes.CDLL:
    here = Path(__file__).parent
    sources = sorted(here.glob("*.[ch]"))
    sources += [SHIM_SOURCES / "trace/coding.h", SHIM_SOURCES / "contract/trace.h"]
    loaded = load_library("traces", sources, ["-iquote", str(SHIM_SOURCES)])
    pointer, cursor = c_void_p, ctypes.POINTER(CursorStruct)
    for name, result, parameters in (
        ("open_cursor", None, (cursor, pointer, c_size_t, pointer, pointer, c_uint32)),
        ("read_events", c_size_t, (cursor, c_uint64, pointer, c_size_t)),
        ("count_events", c_uint64, (cursor, c_uint64, ctypes.c_int64)),
        ("compare", ctypes.c_int, (cursor, cursor, c_double, pointer)),
        ("follow", c_uint32, (cursor, cursor, pointer, pointer)),
        ("find_origins", ctypes.c_bool, (pointer, c_uint64, pointer)),
        ("find_contests", ctypes.c_bool, (pointer, c_uint64, pointer, pointer)),
    ):
        function = getattr(loaded, name)
        function.restype, function.argtypes = result, parameters
    return loaded


class Role(NamedTuple):
    """As in struct role."""

    behaviour: int
    place: int = 0
    is_ignored: bool = False


def _order(shape: Shape) -> int:
    """As in enum order."""
    traits = traits_of(shape.call)
    if not shape.marks & Mark.JOINS:
        return 0
    is_barrier = traits.needs_everyone and traits.blocks and not traits.flow
    return _ORDERS.index("barrier" if is_barrier else traits.flow)


def role_struct(shape: Shape, role: Role) -> RoleStruct:
    step, content = (
        CONSTANTS[f"STEP_{shape.step.upper()}"],
        CONSTANTS[f"CONTENT_{shape.content.upper()}"],
    )
    return RoleStruct(
        *(role.behaviour, role.place, shape.comm_size),
        *(step, shape.marks, content, shape.width, _order(shape), shape.op == "sum"),
        role.is_ignored,
    )


class Cursor:
    """A place in one rank's events. The loops stop only at shapes that have a behaviour."""

    def __init__(self, trace: RankTrace, role_of: Callable[[Shape], Role]) -> None:
        self.trace = trace
        count = len(trace.shapes)
        roles = (role_struct(shape, role_of(shape)) for shape in trace.shapes)
        self.roles = (RoleStruct * count)(*roles)
        self._memories = (c_uint64 * ((WORDS + 1) * count))()
        self.state = CursorStruct()
        library().open_cursor(
            self.state, trace.address, trace.good_bytes, self._memories, self.roles, count
        )

    def event(self, raw: EventStruct) -> Event:
        shapes = self.trace.shapes
        shape = shapes[raw.shape] if raw.shape else None
        return Event(
            self.trace, raw.position, raw.call, shape, shapes[raw.call_shape], tuple(raw.words)
        )

    def ignore(self, is_ignored: Callable[[Shape], bool]) -> None:
        for role, shape in zip(self.roles, self.trace.shapes):
            role.is_ignored |= is_ignored(shape)


def players_of(
    ranks: Mapping[int, RankTrace],
) -> tuple[ctypes.Array[PlayerStruct], dict[int, Cursor]]:
    """For causality.c, with the cursors that they point at. They never stop."""
    players = (PlayerStruct * next(iter(ranks.values())).size)()
    cursors = {rank: Cursor(trace, lambda _: Role(1)) for rank, trace in ranks.items()}
    for rank, cursor in cursors.items():
        players[rank] = PlayerStruct(ctypes.addressof(cursor.state), (1 << 64) - 1)
    return players, cursors


def _choosing(trace: RankTrace, is_wanted: Callable[[Shape], object]) -> Cursor:
    return Cursor(trace, lambda shape: Role(int(bool(is_wanted(shape)))))


def events_of(
    trace: RankTrace, is_wanted: Callable[[Shape], object], first: int = 0
) -> Iterator[Event]:
    """From that position on."""
    cursor, room = _choosing(trace, is_wanted), (EventStruct * _EVENTS_AT_ONCE)()
    while count := library().read_events(cursor.state, max(first, 0), room, len(room)):
        yield from map(cursor.event, room[:count])


def count_events(
    trace: RankTrace, is_wanted: Callable[[Shape], object], last: int = 1 << 63, peer: int = -1
) -> int:
    """Up to that position, and only those with that word for their peer."""
    cursor = _choosing(trace, is_wanted)
    count: int = library().count_events(cursor.state, last, peer)
    return count
