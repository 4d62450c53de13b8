"""Turns the contract's numbers into the model's names."""

from __future__ import annotations

from functools import cache
from typing import Any

from ...errors import DamagedError
from ...model.contract import names_of
from ...model.mpi import USER_OP


@cache
def enum_name(enum: str, value: int) -> Any:
    if value not in names_of(enum):
        raise DamagedError(f"{value} is no {enum.replace('_', ' ')}")
    return names_of(enum)[value]


@cache
def op_name(code: int) -> str | None:
    name = enum_name("op", code)
    return {"none": None, "user": USER_OP}.get(name, f"MPI_{name.upper()}")
