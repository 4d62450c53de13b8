"""MPI's predefined datatypes, and the signatures that the shim spells with them."""

from __future__ import annotations

import re
from functools import cache
from typing import Literal, NamedTuple

Number = Literal["real", "integer", "unsigned", "logical", "byte", "packed"]


class Element(NamedTuple):
    number: Number
    numbers: int = 1  # of equal size, in one element
    is_complex: bool = False
    has_index: bool = False  # an int follows, as in MPI_DOUBLE_INT
    is_small: bool = False  # a character or a truth value, whose sign programs do not care about


def _each(names: str, element: Element) -> dict[str, Element]:
    return {f"MPI_{name}": element for name in names.split()}


# Aliases come last: a handle keeps the first name that it is given.
ELEMENTS = {
    **_each("CHAR SIGNED_CHAR WCHAR INT8_T CHARACTER", Element("integer", is_small=True)),
    **_each("UNSIGNED_CHAR UINT8_T", Element("unsigned", is_small=True)),
    **_each(
        "SHORT INT LONG LONG_LONG INT16_T INT32_T INT64_T AINT COUNT OFFSET"
        " INTEGER INTEGER1 INTEGER2 INTEGER4 INTEGER8 INTEGER16",
        Element("integer"),
    ),
    **_each(
        "UNSIGNED_SHORT UNSIGNED UNSIGNED_LONG UNSIGNED_LONG_LONG UINT16_T UINT32_T UINT64_T",
        Element("unsigned"),
    ),
    **_each(
        "FLOAT DOUBLE LONG_DOUBLE REAL DOUBLE_PRECISION REAL2 REAL4 REAL8 REAL16", Element("real")
    ),
    **_each(
        "C_BOOL CXX_BOOL LOGICAL LOGICAL1 LOGICAL2 LOGICAL4 LOGICAL8",
        Element("logical", is_small=True),
    ),
    **_each(
        "C_FLOAT_COMPLEX C_DOUBLE_COMPLEX C_LONG_DOUBLE_COMPLEX CXX_FLOAT_COMPLEX"
        " CXX_DOUBLE_COMPLEX CXX_LONG_DOUBLE_COMPLEX COMPLEX DOUBLE_COMPLEX COMPLEX4 COMPLEX8"
        " COMPLEX16 COMPLEX32",
        Element("real", 2, is_complex=True),
    ),
    **_each("BYTE", Element("byte")),
    **_each("PACKED", Element("packed")),
    **_each("FLOAT_INT DOUBLE_INT LONG_DOUBLE_INT", Element("real", has_index=True)),
    **_each("LONG_INT SHORT_INT", Element("integer", has_index=True)),
    **_each("2INT 2INTEGER", Element("integer", 2)),
    **_each("2REAL 2DOUBLE_PRECISION", Element("real", 2)),
    **_each("2COMPLEX 2DOUBLE_COMPLEX", Element("real", 4, is_complex=True)),
    **_each("LONG_LONG_INT", Element("integer")),
    **_each("C_COMPLEX", Element("real", 2, is_complex=True)),
}


class Part(NamedTuple):
    """A stretch of a signature."""

    name: str
    element: Element
    size: int  # of one element, in bytes
    times: int


_PART = re.compile(r"(MPI_\w+)/([1-9]\d{0,3})\*([1-9]\d{0,17})")


@cache
def parts_of(signature: str) -> tuple[Part, ...]:
    """Of one period, which the shim spells as NAME/SIZE*COUNT for each. Empty if it is unknown."""
    found = _PART.findall(signature)
    if not all(name in ELEMENTS for name, _, _ in found):
        return ()
    return tuple(Part(name, ELEMENTS[name], int(size), int(n)) for name, size, n in found)
