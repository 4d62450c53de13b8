"""Asks gdb where the local variables lie in the frames of some instructions."""

from __future__ import annotations

import json
import re
import subprocess
from collections.abc import Sequence

from ..errors import MpidbgError
from ..model import Variable
from ..paths import PACKAGE
from .elf import Elf
from .lines import ask_gdb

_FARTHEST = 1 << 17  # bytes of code
# gdb has other words for a variable that moves, or whose frame has another base than its end.
_FIXED = re.compile(
    r"^Symbol (\w+) is a complex DWARF expression:\n +0: DW_OP_fbreg (-\d+)\n, length (\d+)\.$",
    re.MULTILINE,
)


def _variables(scopes: str) -> list[Variable]:
    return [Variable(name, int(start), int(size)) for name, start, size in _FIXED.findall(scopes)]


def _surroundings(elf: Elf, offset: int) -> tuple[int, int]:
    low, size, _ = elf.function_at(offset) or (offset, 0, "")
    return max(low, offset - _FARTHEST), min(low + size, offset + _FARTHEST)


def local_variables(elf: Elf, offsets: Sequence[int]) -> dict[int, list[Variable]]:
    """Those of the function's other blocks come without a name. An optimiser gives them the same
    places, and may merge their calls with this one."""
    question = json.dumps([(offset, *_surroundings(elf, offset)) for offset in offsets])
    script = str(PACKAGE / "commands/look_up_scopes.py")
    try:
        answers = ask_gdb(elf.path, ["-x", script], question).split("@@\n")[1:]
    except (MpidbgError, OSError, subprocess.TimeoutExpired):
        return {}
    return {
        offset: [*_variables(own), *sorted({v._replace(name="") for v in _variables(others)})]
        for offset, own, others in zip(offsets, answers[::2], answers[1::2])
    }
