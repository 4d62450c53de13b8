"""Compact records, as `dataclass(slots=True)` gives from Python 3.10 on."""

from __future__ import annotations

from typing import Any, TypeVar, cast

Record = TypeVar("Record")


def slotted(record: type[Record]) -> type[Record]:
    """For a dataclass of which a job has millions. A script can still add attributes to one."""
    names = tuple(cast(Any, record).__dataclass_fields__)
    dropped = {*names, "__dict__", "__weakref__"}
    body = {name: value for name, value in vars(record).items() if name not in dropped}
    body["__slots__"] = (*names, "__dict__")
    return cast("type[Record]", type(record.__name__, record.__bases__, body))
