"""Holds buffers on the stack against the local variables that they start in."""

from __future__ import annotations

import re

from ..calls import kind_of
from ..model import Observation


def local_overrun(seen: Observation) -> Observation | None:
    """A `local` observation as an overrun, if it is one."""
    around = [v for v in seen.variables if v.start <= seen.offset < v.start + v.size]
    end = seen.offset
    for other in sorted(seen.variables, key=lambda v: v.start):  # EQUIVALENCE joins them
        if other.start < end or other in around:
            end = max(end, other.start + other.size)
    if seen.reach <= end:
        return None
    # A compiler may lend a variable's place to a temporary, but not on a line that uses it.
    holder = seen.site.real_frames[seen.bytes : seen.bytes + 1]
    words = re.findall(r"\w+", " ".join(frame.text or "" for real in holder for frame in real))
    named = {word.lower() for word in words}
    variable = next((v for v in around if v.name.lower() in named), None)
    operand = seen.posted.arguments.recv if seen.role == "recv" else seen.posted.arguments.send
    reaches_another = any(end <= v.start < seen.reach for v in seen.variables)
    is_as_written = operand and str(operand.elements) in words
    if not variable or (variable.may_be_another and not (reaches_another or is_as_written)):
        return None
    may_fit = (
        seen.role == "recv"
        and kind_of(seen.posted.call) in ("recv", "sendrecv", "matched_recv")
        and operand
        and (seen.reach - seen.offset) // max(operand.elements or 1, 1) <= variable.size
    )
    return seen._replace(
        kind="oversized_local" if may_fit else "overrun",
        offset=seen.offset - variable.start,
        reach=seen.reach - variable.start,
        bytes=variable.size,
        text=variable.name,
        times=1,
    )
