"""What the shim has seen of NaNs, infinities and unset values. See contract/numbers.h."""

from __future__ import annotations

import struct
from dataclasses import dataclass
from typing import Literal, NamedTuple

from .code import Site
from .observations import Observation

Oddity = Literal["none", "infinity", "marked", "default", "unset", "tainted"]


def real_of(bits: int, width: int) -> float:
    data = (bits % (1 << 8 * width)).to_bytes(width, "little")
    return float(struct.unpack("<d" if width == 8 else "<f", data)[0])


def show_real(value: float, width: int) -> str:
    """With the fewest digits that give it back."""
    for digits in range(1, 18):
        text = f"{value:.{digits}g}"
        if abs(float(text) - value) <= abs(value) * (0 if width == 8 else 2**-24):
            return repr(float(text)).removesuffix(".0")
    return repr(value)


class Trapping(NamedTuple):
    """How a rank's floating-point traps have fared."""

    seeks: frozenset[str] = frozenset()  # "nans", "uninitialized" or both
    can_trap: bool = False
    traps: int = 0
    seconds: float = 0
    pauses: int = 0
    lapses: int = 0
    flood_site: Site | None = None


class FrameCopy(NamedTuple):
    """A frame at one moment."""

    depth: int
    pc: int
    end: int
    registers: tuple[int, ...]  # by DWARF's numbers, from 0
    memory: tuple[tuple[int, bytes], ...]  # pieces of the stack, with their addresses

    def read(self, address: int, size: int) -> bytes | None:
        for start, data in self.memory:
            if start <= address <= start + len(data) - size:
                return data[address - start : address - start + size]
        return None


class Arithmetic(NamedTuple):
    """One execution of an instruction."""

    operator: str
    width: int
    operands: tuple[float, ...]
    frame: FrameCopy


@dataclass(frozen=True)
class OddNumber(Observation):
    nanoseconds: int = 0
    element: int = -1  # in the message
    offset: int = -1  # of an unset value in its heap block
    block_bytes: int = 0
    mark: int = 0  # of its operation or allocation, equal on all ranks
    arithmetic: Arithmetic | None = None
    oddity: Oddity = "none"
    clues: frozenset[str] = frozenset()
    width: int = 8
    variables: tuple[tuple[str, str], ...] = ()  # of its line, once they have been looked up


class NumberEscaped(OddNumber):
    """A rank's own NaN or infinity has reached MPI or the output."""


class NumberMade(OddNumber):
    """One that may have been dropped."""


class NumberCarried(OddNumber):
    """One in a message, which is no fault by itself."""


class UnsetUsed(OddNumber):
    pass
