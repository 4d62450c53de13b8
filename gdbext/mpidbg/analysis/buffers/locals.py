"""Holds buffers on the stack against the local variables that they start in.

An optimiser may put a temporary, which no debug information lists, in the place of a variable that
is not in use yet. It then leaves room for the larger of the two. So a buffer that reaches whatever
comes next in the frame is an overrun for certain, and one that ends in unused bytes needs more.
"""

from __future__ import annotations

import re

from ...model import Operand, Variable
from ...model.calls import traits_of
from ...model.observations import LocalBuffer, OutOfBounds

_LARGEST_PADDING = 23  # bytes: 15 to align a variable, and 8 to align the frame


class OversizedLocal(OutOfBounds):
    """A receive into a local variable that only a shorter message fits."""


def _end_of(seen: LocalBuffer, around: list[Variable]) -> int:
    end = seen.start
    for other in sorted(seen.variables, key=lambda v: v.start):  # EQUIVALENCE joins them
        if other.start < end or other in around:
            end = max(end, other.start + other.size)
    return end


def _words(seen: LocalBuffer) -> set[str]:
    """The words of the statement that the buffer's function is at, if the source is at hand."""
    holder = seen.site.real_frames[seen.frame_depth : seen.frame_depth + 1]
    text = " ".join(frame.text or "" for real in holder for frame in real)
    return set(re.findall(r"\w+", text.lower()))


def _is_meant(variable: Variable, seen: LocalBuffer, operand: Operand, room: int) -> bool:
    """Whether a buffer that ends in the `room` after a variable is that variable."""
    if not variable.may_be_lent:
        return True
    if words := _words(seen):
        # The binary cannot tell, but no place is lent in a statement that uses its variable.
        is_as_written = not variable.may_be_another or str(operand.elements) in words
        return variable.name.lower() in words and is_as_written
    # The frame has just the padding that alignment asks for, and so no sign of a temporary.
    return variable.lends_rarely and not variable.may_be_another and room <= _LARGEST_PADDING


def local_overrun(seen: LocalBuffer) -> OutOfBounds | None:
    """The buffer as an overrun, if it is one."""
    around = [v for v in seen.variables if v.start <= seen.start < v.start + v.size]
    end = _end_of(seen, around)
    arguments = seen.posted.arguments
    operand = (arguments.recv if seen.role == "recv" else arguments.send) or arguments.main
    if seen.end <= end:
        return None
    following = min((v.start for v in seen.variables if v.start >= end), default=0)
    candidates = [
        v
        for v in around
        if v.name and (seen.end > following or _is_meant(v, seen, operand, following - end))
    ]
    if not candidates:
        return None
    # Of several that take turns in one place, any is too small.
    variable = max(candidates, key=lambda v: (v.name.lower() in _words(seen), v.size))
    may_fit = (
        seen.role == "recv"
        and traits_of(seen.posted.call).receives
        and (seen.end - seen.start) // max(operand.elements or 1, 1) <= variable.size
    )
    kind = OversizedLocal if may_fit else OutOfBounds
    return kind(
        seen.site,
        seen.posted,
        seen.role,
        symbol=variable.name,
        start=seen.start - variable.start,
        end=seen.end - variable.start,
        object_bytes=variable.size,
    )
