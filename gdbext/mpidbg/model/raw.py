"""The shim's records as `mpidbg dump` shows them: by the names in its headers, not interpreted."""

from __future__ import annotations

from typing import NamedTuple, Union


class Text(NamedTuple):
    """It comes from the program or its surroundings, and may hold anything."""

    content: str


class Array(NamedTuple):
    items: dict[int | str, Value]  # by index, or by the name that an enum gives the index


# A plain string is a name, such as an enumerator's. Records and arrays leave out what is zero.
Value = Union[int, str, Text, Array, "Record"]
Record = dict[str, Value]
