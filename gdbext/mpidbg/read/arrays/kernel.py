"""Loads kernel.c, and declares what it has."""

from __future__ import annotations

import ctypes
from functools import cache
from pathlib import Path
from typing import Any

from ...errors import MpidbgError
from ...model.array_layout import ElementType
from ..native import load_library

_SOURCE = Path(__file__).with_name("kernel.c")
# Without the C library, one build serves every node of its kind.
_OPTIONS = "-fno-stack-protector -nostdlib -lgcc".split()


class AxisStruct(ctypes.Structure):
    _fields_ = tuple((name, ctypes.c_int64) for name in ("length", "stride", "step"))


class SummaryStruct(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_ubyte * 16) for name in ("integer_sum", "least", "greatest")),
        *((name, ctypes.c_longdouble * 2) for name in ("sum", "lost")),
        *((name, ctypes.c_int64) for name in ("least_at", "greatest_at")),
        *((name, ctypes.c_int64 * 2) for name in ("nans", "infinities")),
    )


@cache
def library() -> ctypes.CDLL:
    loaded = load_library("arrays", [_SOURCE], _OPTIONS)
    pointer = ctypes.c_void_p
    loaded.walk.argtypes = *[pointer] * 3, ctypes.c_int64, pointer, ctypes.c_int, ctypes.c_bool
    loaded.walk.restype = None
    return loaded


def visitor(verb: str, element: ElementType) -> Any:
    name = f"{verb}_{element.kind}{element.size}{'q' if element.is_quad else ''}"
    if not hasattr(library(), name):
        raise MpidbgError(f"its elements are of a kind of number that is not known ({name[5:]})")
    return getattr(library(), name)
