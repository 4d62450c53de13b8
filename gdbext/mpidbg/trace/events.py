"""One event of a trace, and what it says in words."""

from __future__ import annotations

import struct
from typing import NamedTuple, Union

from ..model.contract import CONSTANTS
from ..phrases import counted, describe_step
from .rank_file import Mark, RankTrace, Shape

Number = Union[int, float]

_PEER, _TAG, _AMOUNT, _CHECKSUM, _LOCATOR, _SUM, _SPREAD = (
    CONSTANTS[f"WORD_{name}"] for name in "PEER TAG AMOUNT CHECKSUM LOCATOR SUM SPREAD".split()
)
_MODULUS = CONSTANTS["TRACE_MODULUS"]
_CODES = {("reals", 8): "d", ("reals", 4): "f", ("integers", 8): "q", ("integers", 4): "i"}
_NOUNS = {"d": "double", "f": "float", "q": "integer", "i": "integer"}


def _double(bits: int) -> float:
    number: float = struct.unpack("<d", struct.pack("<Q", bits % (1 << 64)))[0]
    return number


class Event(NamedTuple):
    trace: RankTrace
    position: int  # among the rank's events
    call_number: int  # of the latest call, which may be this event
    shape: Shape | None  # None where the trace has ended
    call: Shape  # of that call
    words: tuple[int, ...]

    @property
    def own(self) -> Shape:
        """Its shape, or at the end that of the last call."""
        return self.shape or self.call

    @property
    def peer_word(self) -> int:
        return self.words[_PEER]

    @property
    def peer(self) -> int | None:
        """In MPI_COMM_WORLD."""
        rank = self.words[_PEER] - CONSTANTS["PARTY_RANK_0"]
        return rank if rank >= 0 else None

    @property
    def tag_word(self) -> int:
        return self.words[_TAG]

    @property
    def amount(self) -> int:
        return self.words[_AMOUNT]

    @property
    def source(self) -> int:
        """Of a wildcard's message, in its communicator."""
        return self.words[CONSTANTS["MATCH_SOURCE"]]

    @property
    def data(self) -> tuple[int, ...]:
        return self.words[_CHECKSUM:]

    @property
    def _code(self) -> str:
        return _CODES.get((self.own.content, self.own.width), "B")

    @property
    def is_whole(self) -> bool:
        """Its data was small enough to be kept as it is."""
        return self.amount <= CONSTANTS["TRACE_PLAIN_BYTES"]

    @property
    def values(self) -> list[Number]:
        """Its numbers or bytes, or else just their sum. None for many bytes."""
        if not self.own.marks & Mark.DATA or (self._code == "B" and not self.is_whole):
            return []
        if not self.is_whole:
            return [_double(self.words[_SUM] << CONSTANTS["TRACE_SUM_SHIFT"])]
        count = self.amount // struct.calcsize(self._code)
        return [*struct.unpack_from(f"<{count}{self._code}", struct.pack("<4Q", *self.data))]

    def number_text(self, number: Number) -> str:
        """With no more digits than it has."""
        if not self.is_whole:
            return f"{number:.10g}"
        if self._code == "f":
            packed = struct.pack("f", number)
            texts = (f"{number:.{digits}g}" for digits in range(1, 9))
            return next((t for t in texts if _as_float(t) == packed), f"{number:.9g}")
        return repr(number).removesuffix(".0")

    def data_text(self) -> str:
        """Bytes are never shown, since they may be a secret."""
        if self._code == "B" or not self.own.marks & Mark.DATA:
            return counted(self.amount, "byte")
        count = counted(self.amount // self.own.width, _NOUNS[self._code])
        values = ", ".join(map(self.number_text, self.values))
        return f"{count}: {values}" if self.is_whole else f"{count} with the sum {values}"

    def text(self) -> str:
        shape = self.shape
        if not shape:
            return "the trace ends"
        if shape.step == "idle":
            return f"{counted(self.amount, 'poll')} found nothing"
        if shape.step == "pick":
            return f"{shape.call} completes request {self.amount} of its array"
        tag = 0 if shape.marks & Mark.JOINS else self.tag_word
        head = describe_step(shape.step, shape.call, self.peer_word, tag)
        if shape.op != "none":
            head += (
                f", MPI_{shape.op.upper()}" if shape.op != "user" else ", an operation of its own"
            )
        return f"{head}, {self.data_text()}" if self.amount else head


def _as_float(text: str) -> bytes:
    try:
        return struct.pack("f", float(text))
    except OverflowError:
        return b""


def changed_unit(a: Event, b: Event) -> int | None:
    """Of two summaries. If just one unit has changed, the checksums tell which."""
    change = (b.words[_CHECKSUM] - a.words[_CHECKSUM]) % _MODULUS
    if not change:
        return None
    place = (b.words[_LOCATOR] - a.words[_LOCATOR]) * pow(change, -1, _MODULUS) % _MODULUS
    return place if place * max(a.own.width, 4) < a.amount else None
