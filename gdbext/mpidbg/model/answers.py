"""What ranks answer when they are asked for a value, in a form that keeps all of it apart."""

from __future__ import annotations

from typing import NamedTuple


class Answer(NamedTuple):
    """To a gdb command, whose text may leave out most of a value."""

    text: str
    digest: bytes = b""  # of all of the value, if that could be had
    is_partial: bool = False  # something was left out, and there is no digest of it
    place: str = ""  # of its variables, such as "in solve()"
    is_far: bool = False  # that is not where the search for them began

    def without_place(self) -> Answer:
        return self._replace(place="", is_far=False)


class Part(NamedTuple):
    """Of a value."""

    label: str  # such as [3] or .x; empty for a stretch of elements
    digest: bytes
    text: str | None  # None if it has parts itself


class Difference(NamedTuple):
    """The first one between two values."""

    place: str
    ranks: list[int]
    text: str
    usual_ranks: list[int]
    usual_text: str


class WideFloat(float):
    """One with more digits than a double has, which count when it is compared with another."""

    digits: str

    def __repr__(self) -> str:
        return self.digits

    def __eq__(self, other: object) -> bool:
        return isinstance(other, WideFloat) and self.digits == other.digits

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash(self.digits)


class Characters(str):
    """The string in an array of characters that holds more after its end."""

    rest: str

    def __repr__(self) -> str:
        return repr(f"{self}\0{self.rest}")

    def __eq__(self, other: object) -> bool:
        is_rest_equal = not isinstance(other, Characters) or self.rest == other.rest
        return str.__eq__(self, other) is True and is_rest_equal

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = str.__hash__
