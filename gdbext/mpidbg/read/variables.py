"""Asks gdb where the local variables lie in the frames of some instructions."""

from __future__ import annotations

import re
import subprocess
from collections.abc import Sequence

from ..errors import MpidbgError
from ..model import Variable
from .elf import Elf
from .lines import ask_script

_FARTHEST = 1 << 17  # bytes of code
# gdb has other words for a variable that moves, or whose frame has another base than its end.
_FIXED = re.compile(
    r"^Symbol (\w+) is a complex DWARF expression:\n +0: DW_OP_fbreg (-\d+)\n"
    r"(?: +\d+: DW_OP_plus_uconst (\d+)\n)?, length (\d+)\.$",
    re.MULTILINE,
)


def _variables(scopes: str) -> list[Variable]:
    return [
        Variable(name, int(start) + int(further or 0), int(size))
        for name, start, further, size in _FIXED.findall(scopes)
    ]


def _surroundings(elf: Elf, offset: int) -> tuple[int, int]:
    low, size, _ = elf.function_at(offset) or (offset, 0, "")
    return max(low, offset - _FARTHEST), min(low + size, offset + _FARTHEST)


def _is_optimised(producer: str) -> bool:
    return " -g" not in producer or ["0", *re.findall(r" -O(\w*)", producer)][-1] not in ("0", "g")


def local_variables(elf: Elf, offsets: Sequence[int]) -> dict[int, list[Variable]]:
    """Those of the function's other blocks come without a name."""
    question = [(offset, *_surroundings(elf, offset)) for offset in offsets]
    try:
        answers = ask_script("look_up_scopes.py", elf.path, question)
    except (MpidbgError, ValueError, OSError, subprocess.TimeoutExpired):
        return {}
    found = {}
    for offset, own, others, inner, producer in answers:
        may_merge = _is_optimised(producer or "")
        found[offset] = [
            v._replace(may_be_another=may_merge and (v.name in inner or elf.may_be_folded))
            for v in _variables(own)
        ] + sorted({v._replace(name="") for v in _variables(others)})
    return found
