"""Reads what contract/numbers.h describes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ...errors import DamagedError
from ...model import Site
from ...model.contract import names_of
from ...model.numbers import Arithmetic, FrameCopy, Trapping, real_of
from ..state.file import State
from .names import enum_name


def _bits(enum: str, word: int) -> frozenset[str]:
    return frozenset(name for bit, name in names_of(enum).items() if word & bit)


def _words(data: bytes) -> tuple[int, ...]:
    return tuple(memoryview(data).cast("Q"))


def _arithmetic(state: State, block: int) -> Arithmetic:
    raw = next(state.array(block, "arithmetic", 1))
    if raw.width not in (4, 8):
        raise DamagedError(f"an operation claims numbers of {raw.width} bytes")
    pieces = (raw.start_address, raw.start), (raw.end_address, raw.end)
    # The return address has the number between the two. A callee keeps no vector register.
    vectors = (raw.pc, *_words(raw.vectors)) if not raw.depth else ()
    return Arithmetic(
        enum_name("operator", raw.operation),
        raw.width,
        tuple(real_of(bits, raw.width) for bits in _words(raw.operands)[: raw.operand_count]),
        FrameCopy(
            raw.depth,
            raw.pc,
            raw.frame_end,
            (*_words(raw.registers), *vectors),
            tuple(piece for piece in pieces if piece[0]),
        ),
    )


def number_details(state: State, details: dict[str, Any]) -> dict[str, Any]:
    """The fields of an OddNumber, from those of its struct."""
    return {
        **details,
        "arithmetic": _arithmetic(state, details["arithmetic"]) if details["arithmetic"] else None,
        "oddity": enum_name("oddity", details["oddity"]),
        "clues": _bits("clue", details["clues"]),
        "width": max(details["width"], 1),
    }


def read_trapping(state: State, site: Callable[[int], Site]) -> Trapping:
    raw = state.trapping
    return Trapping(
        _bits("seeks", raw.seeks),
        bool(raw.can_trap),
        raw.traps,
        raw.nanoseconds / 1e9,
        raw.pauses,
        raw.lapses,
        site(raw.flood_site) if raw.flood_site else None,
    )
