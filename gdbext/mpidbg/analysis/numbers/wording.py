"""The lines that findings about numbers share."""

from __future__ import annotations

import math
import re
from itertools import takewhile

from ...model import Location, roles
from ...model.numbers import Arithmetic, OddNumber, show_real
from ...phrases import describe_peer

_VECTOR_PREFIX = re.compile(r"^_ZGV[^_]*_")  # of libmvec's names
_FORMS = {
    "add": "{} + {}",
    "subtract": "{} - {}",
    "multiply": "{} * {}",
    "divide": "{} / {}",
    "fused": "{} * {} and {}, in one step",
    "root": "the square root of {}",
    "convert": "converting {}",
    "round": "rounding {}",
    "compare": "comparing {} with {}",
    "truncate": "converting {} to an integer",
}


def library_function(seen: OddNumber) -> str | None:
    """What the user's line called, if the instruction lies within that."""
    where = seen.site.where
    inner = list(takewhile(lambda frame: frame is not where, seen.site))
    if not where or not inner or inner[0].offset == where.offset:
        return None
    # A library's entry point may have left by a jump, and its other functions have no names.
    name = _VECTOR_PREFIX.sub("", where.callee or inner[-1].function or "")
    return "a library" if seen.site.is_python or not name else f"{name}()"


def formula(arithmetic: Arithmetic, nan: str = "nan") -> str | None:
    form = _FORMS.get(arithmetic.operator, "")
    if not form or form.count("{}") != len(arithmetic.operands):
        return None
    shown = (nan if math.isnan(x) else show_real(x, arithmetic.width) for x in arithmetic.operands)
    return form.format(*shown)


def with_variables(text: str, seen: OddNumber, nan: str = "nan") -> str:
    shown = ", ".join(f"{name} = {nan if x == 'nan' else x}" for name, x in seen.variables)
    return f"{text}; {shown}" if shown else text


def carried(seen: OddNumber, more: str = "") -> Location:
    """The call whose buffer held it."""
    if "printed" in seen.clues:
        return Location(roles.PRINTED, seen.posted.site, more)
    arguments = seen.posted.arguments
    operand = (arguments.send if seen.role == "send" else None) or arguments.recv
    parts = []
    if operand and operand.bytes and operand.bytes > seen.width and seen.element >= 0:
        parts.append(f"element {seen.element:,} of {operand.bytes // seen.width:,}")
    if operand and operand.peer is not None:
        parts.append(f"{'to' if seen.role == 'send' else 'from'} {describe_peer(operand.peer)}")
    if arguments.op:
        parts.append(f"{'in' if seen.role == 'send' else 'the result of'} {arguments.op}")
    role = roles.SENT if seen.role == "send" else roles.RECEIVED
    return Location(role, seen.posted.site, "; ".join(filter(None, [", ".join(parts), more])))
