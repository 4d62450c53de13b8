"""Reads communicators and datatypes, each by its id."""

from __future__ import annotations

import math
import struct
from collections.abc import Callable, Iterator, Mapping
from typing import Any
from weakref import WeakKeyDictionary

from ...errors import DamagedError
from ...model import (
    Comm,
    Datatype,
    Run,
    Site,
)
from ...model.contract import layout
from ...model.elements import ELEMENTS, parts_of
from ...model.mpi import Field, Grid
from ..state.file import State, c_string
from .names import enum_name

MOST_RANKS = 1 << 24
_MOST_FIELDS = 256

# By record. Each rank has dozens, and what their records point to never changes.
_predefined: WeakKeyDictionary[State, dict[Any, Datatype]] = WeakKeyDictionary()


def _grid(data: bytes, size: int) -> Grid | None:
    raw = layout("grid").unpack(data)
    lengths = tuple(length for (length,) in struct.iter_unpack("<i", raw.lengths))[: raw.axes]
    if not lengths or min(lengths) < 1 or math.prod(lengths) != size:
        return None
    return Grid(lengths, tuple(bool(raw.periodic >> axis & 1) for axis in range(len(lengths))))


def _comm(state: State, site: Callable[[int], Site], raw: Any) -> Comm:
    groups: tuple[list[range], list[range]] = [], []
    for run in state.array(raw.members, "members", min(raw.member_runs, MOST_RANKS)):
        step = run.step or -1  # only processes of another world repeat, and they are negative
        groups[bool(run.remote)].append(range(run.first, run.first + step * run.count, step))
    sizes = [sum(map(len, group)) for group in groups]
    if sizes != [raw.size, raw.remote_size] or max(sizes) > MOST_RANKS:
        raise DamagedError("a communicator's members do not add up")
    return Comm(
        kind=enum_name("comm_kind", raw.kind),
        identity=raw.identity,
        members=tuple(groups[0]),
        remote_members=tuple(groups[1]),
        rank=raw.rank,
        given_name=c_string(raw.name),
        call=state.call_name(raw.call) if raw.call else "",
        site=site(raw.site),
        handle=raw.handle,
        fortran=raw.fortran,
        freed=bool(raw.freed),
        collectives=raw.collectives,
        open_access=raw.open_access,
        folded_tags=range(raw.first_folded_tag, raw.last_folded_tag + 1),
        grid=_grid(raw.grid, raw.size),
        object=raw.object,
    )


def read_comms(state: State, site: Callable[[int], Site]) -> dict[int, Comm]:
    comms = {}
    for index, raw in state.records("comms"):
        try:
            if raw.kind:
                comms[raw.id] = _comm(state, site, raw)
        except DamagedError:
            # A running rank may have freed it since, and reused the room of its members.
            if state.record("comms", index).sequence == raw.sequence:
                raise
    return comms


def _fields(state: State, raw: Any, by_handle: Mapping[int, Datatype]) -> Iterator[Field]:
    for field in state.array(raw.fields, "field", min(raw.field_count, _MOST_FIELDS)):
        element = by_handle.get(field.element)
        if element and element.given_name in ELEMENTS:
            yield Field(field.offset, field.bytes, element.given_name, element.size)


def _datatype(
    state: State,
    site: Callable[[int], Site],
    index: int,
    raw: Any,
    predefined: Mapping[int, Datatype],
) -> Datatype:
    fields = tuple(_fields(state, raw, predefined)) if raw.fields else ()
    runs = tuple(Run(*run[:4]) for run in state.array(raw.runs, "run", raw.run_count))
    signature = state.signature(raw.signature)[1]
    # Only a derived one can have been freed since, and its blocks overwritten.
    latest = state.record("datatypes", index) if raw.constructor[0] else raw
    known = raw.runs and latest.sequence == raw.sequence
    signature = signature if latest.sequence == raw.sequence else ""
    parts = parts_of(signature)
    return Datatype(
        size=raw.size,
        extent=raw.extent,
        runs=runs if known else None,
        given_name=c_string(raw.name),
        constructor=c_string(raw.constructor),
        element=parts[0].name if len(parts) == 1 else None,
        signature=signature,
        site=site(raw.site),
        handle=raw.handle,
        fortran=raw.fortran,
        freed=bool(raw.freed),
        ascending=not raw.shuffled,
        scattered=bool(raw.scattered),
        fields=fields if known else (),
        made=site(raw.made),
    )


def read_datatypes(state: State, site: Callable[[int], Site]) -> dict[int, Datatype]:
    known, datatypes = _predefined.setdefault(state, {}), {}
    by_handle: dict[int, Datatype] = {}  # the predefined ones, which come first
    for index, raw in state.records("datatypes"):
        if raw.id:
            datatypes[raw.id] = known.get(raw) or _datatype(state, site, index, raw, by_handle)
            if raw.name.startswith(b"MPI_") and not (raw.constructor[0] or raw.site):
                known[raw] = by_handle[raw.handle] = datatypes[raw.id]
    return datatypes
