"""Asks gdb where the local variables lie in the frames of some instructions."""

from __future__ import annotations

import re
import subprocess
from collections.abc import Sequence

from ..errors import MpidbgError
from ..model import Variable
from .lines import ask_gdb

# gdb has other words for a variable that moves, or whose frame has another base than its end.
_FIXED = re.compile(
    r"^Symbol (\w+) is a complex DWARF expression:\n +0: DW_OP_fbreg (-\d+)\n, length (\d+)\.$",
    re.MULTILINE,
)


def local_variables(path: str, offsets: Sequence[int]) -> dict[int, list[Variable]]:
    commands = (c for offset in offsets for c in (r"echo @@\n", f"info scope *{offset:#x}"))
    try:
        answers = ask_gdb(path, [f"-ex={command}" for command in commands]).split("@@\n")[1:]
    except (MpidbgError, OSError, subprocess.TimeoutExpired):
        return {}
    return {
        offset: [
            Variable(name, int(start), int(size)) for name, start, size in _FIXED.findall(text)
        ]
        for offset, text in zip(offsets, answers)
    }
