"""The judge of races, which is in C beside this file: see state.h."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from ...errors import MpidbgError
from ...model.contract import layout
from ...model.races import LogPiece
from ...paths import SHIM_SOURCES
from ..native import load_library

MOST_RANKS = 1024  # each has a clock of all the others

_FOLDER = Path(__file__).parent
_OF_THE_SHIM = """
    contract/*.h base/shim.h base/state_file.h base/memory.[ch] base/map.[ch] base/range_index.[ch]
    base/ranges.h types/layout.[ch] types/footprint.[ch] types/excerpt.[ch]
""".split()
SOURCES = [
    *sorted(_FOLDER.glob("*.[ch]")),
    *(path for pattern in _OF_THE_SHIM for path in sorted(SHIM_SOURCES.glob(pattern))),
]
OPTIONS = "-D_GNU_SOURCE", "-fvisibility=hidden", "-iquote", str(SHIM_SOURCES)


class _Piece(ctypes.Structure):
    _fields_ = ("actions", ctypes.c_char_p), ("first", ctypes.c_uint64), ("count", ctypes.c_int64)


class Summary(NamedTuple):
    lost: int
    unjudged: int
    races: int
    unfinished: int  # further rounds may find more, even without any new action


@cache
def library() -> ctypes.CDLL:
    loaded = load_library("races", SOURCES, OPTIONS, os.confstr("CS_GNU_LIBC_VERSION") or "")
    pointer, number = ctypes.c_void_p, ctypes.c_int32
    prototypes: dict[str, tuple[Any, ...]] = {
        "create": (pointer, number),
        "delete": (None, pointer),
        "round": (ctypes.c_bool, pointer, pointer, ctypes.c_bool),
        "sum_up": (None, pointer, pointer),
        "race": (pointer, pointer, number),
    }
    for name, (result, *parameters) in prototypes.items():
        function = getattr(loaded, f"judge_{name}")
        function.restype, function.argtypes = result, parameters
    return loaded


class Judge:
    """Of one world."""

    def __init__(self, size: int) -> None:
        self._judge = None
        if not 0 < size <= MOST_RANKS:
            raise MpidbgError(f"races are sought only in jobs of up to {MOST_RANKS:,} ranks")
        self.size, self._library = size, library()
        self._judge = self._library.judge_create(size)
        if not self._judge:
            raise MpidbgError("there was no memory for seeking races")

    def __del__(self) -> None:
        if self._judge:
            self._library.judge_delete(self._judge)

    def take_round(self, pieces: Mapping[int, LogPiece], skims: bool = False) -> bool:
        """All of them were read after those of the round before. What it `skims` counts as lost.

        False if it has run out of room. It then has its results, but takes no more rounds.
        """
        given = (_Piece * self.size)(*[_Piece(count=-1)] * self.size)
        for rank in filter(pieces.__contains__, range(self.size)):
            _, first, data = pieces[rank]
            given[rank] = _Piece(data, first, len(data) // layout("action").size)
        return bool(self._library.judge_round(self._judge, given, skims))

    def summary(self) -> Summary:
        numbers = (ctypes.c_uint64 * len(Summary._fields))()
        self._library.judge_sum_up(self._judge, numbers)
        return Summary(*numbers)

    def race(self, position: int) -> Any:
        """A struct mpidbg_race."""
        address = self._library.judge_race(self._judge, position)
        return layout("race").unpack(ctypes.string_at(address, layout("race").size))
