"""The types that a program declares, and the variables through which it sees a buffer."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, NamedTuple

# "whole" is an integer whose sign is the compiler's choice, as an enum's is. "opaque" may hold
# anything: a union, a bit field, or a type that the debug information does not describe.
TypeKind = Literal[
    "signed", "unsigned", "whole", "logical", "real", "char", "pointer", "array", "struct", "opaque"
]
NUMBERS = "signed", "unsigned", "whole", "logical", "real"


class Member(NamedTuple):
    name: str
    offset: int
    type: Type


@dataclass(frozen=True, eq=False)
class Type:
    kind: TypeKind
    name: str
    size: int | None = None  # None if only the running program knows
    # Of an array, whose axes count as one. Of a pointer, the numbers that it leads to, if it does.
    element: Type | None = None
    members: tuple[Member, ...] = ()  # by offset


VOID = Type("opaque", "void")


def array_of(element: Type, size: int | None) -> Type:
    """The name stays the element's."""
    inner = element.element if element.kind == "array" and element.element else element
    return Type("array", element.name, size, inner)


class Part(NamedTuple):
    """Of a variable: itself, an element or a member."""

    type: Type
    start: int
    member: str = ""

    @property
    def end(self) -> int | None:
        return None if self.type.size is None else self.start + self.type.size


class View(NamedTuple):
    """What one variable says that a buffer's memory holds. Offsets count from its address."""

    name: str
    type: Type  # for a pointer, an array of what it points at
    start: int
    # "container" is a std::vector or a Fortran descriptor, all of whose memory has its type.
    # "numpy" is an array of Python's, which has view() for a cast.
    # "lost" is a pointer that the optimiser has dropped, which may or may not lead there.
    way: Literal["variable", "container", "numpy", "pointer", "lost"]
    level: int = 0  # of its function, inlined or not: the lower, the nearer to the call
    end: int | None = None  # of a variable, with any that share its bytes
    is_certain: bool = False  # that it is the buffer; any other can only speak for the call

    def parts_at(self, offset: int) -> list[Part]:
        """Those that hold a byte, outermost first. In padding, the last is a struct."""
        parts, inner = [], Part(self.type, self.start)
        while inner.start <= offset and (inner.end is None or offset < inner.end):
            parts.append(inner)
            type_, within = inner.type, offset - inner.start
            if type_.kind == "array" and type_.element:
                skipped = within - within % type_.element.size if type_.element.size else 0
                inner = Part(type_.element, inner.start + skipped)
            elif before := [member for member in type_.members if member.offset <= within]:
                inner = Part(before[-1].type, inner.start + before[-1].offset, before[-1].name)
            else:
                break
        return parts


class Views(NamedTuple):
    """All that is known of the buffers of one line."""

    first: tuple[View, ...] = ()
    later: tuple[View, ...] = ()  # of the one that reached farthest into the frame, if another
