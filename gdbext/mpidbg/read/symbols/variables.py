"""Asks gdb where the local variables lie in the frames of some instructions."""

from __future__ import annotations

import re
import subprocess
from collections.abc import Sequence

from ...errors import MpidbgError
from ...model import Variable
from .elf import Elf
from .lines import ask_script
from .unwind_info import UnwindInfo

_REGISTER = 8  # bytes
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


def _level(producer: str) -> str:
    """Of optimisation. A compiler that does not list its options may have used any."""
    return ["0", *re.findall(r" -O(\w*)", producer)][-1] if " -g" in producer else "2"


def _qualified(variable: Variable, is_inner: bool, producer: str, elf: Elf) -> Variable:
    """By the rules of GCC's defer_stack_allocation(), which picks those that may share a place."""
    is_optimised = _level(producer) not in ("0", "g")
    is_alone = (
        not re.search(" -f(stack-protector|sanitize=|hardened)", producer)
        and (_level(producer) in ("0", "g", "1", "") and not is_inner)
    ) or " -fstack-reuse=none" in producer
    may_be_another = is_optimised and (is_inner or elf.may_be_folded)
    return variable._replace(
        may_be_another=may_be_another,
        may_be_lent=may_be_another or not is_alone,
        lends_rarely=bool(re.match(r"GNU C\d", producer)),
    )


def local_variables(elf: Elf, offsets: Sequence[int]) -> dict[int, list[Variable]]:
    """Those of the function's other blocks come without a name."""
    question = [(offset, *_surroundings(elf, offset)) for offset in offsets]
    try:
        answers = ask_script("look_up_scopes.py", elf.path, question)
    except (MpidbgError, ValueError, OSError, subprocess.TimeoutExpired):
        return {}
    found, unwinding = {}, UnwindInfo(elf)
    for offset, own, others, inner, producer in answers:
        found[offset] = [
            *(_qualified(v, v.name in inner, producer or "", elf) for v in _variables(own)),
            *sorted({v._replace(name="") for v in _variables(others)}),
            *(Variable("", slot, _REGISTER) for slot in unwinding.saved_slots(offset)),
        ]
    return found
