"""What the shim itself has seen go wrong, before it is put into words and folded over ranks.

Each kind in the shim's contract/observations.h has a class of the same name, with the fields of its
struct. The reader does not know these classes: `select` makes them on request. So a class that only
one analysis needs may be declared there.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Literal, TypeVar

from .calls import buffer_position
from .code import Site
from .contract import names_of
from .declared import Views
from .mpi import Buffer, Datatype, Request, Run


@dataclass(frozen=True)
class Observation:
    """What all kinds have in common."""

    site: Site  # where it was seen
    posted: Request  # the call or request that it is about
    role: Literal["send", "recv"] = "send"  # which of its buffers
    times: int = 1
    symbol: str = ""  # a name in the code
    message: str = ""  # MPI's or the program's, which may hold a secret
    current: Request | None = None  # what has collided with `posted`
    current_role: Literal["send", "recv"] = "send"


@dataclass(frozen=True)
class RawObservation(Observation):
    """One of any kind, as it is read from a rank and sent between nodes."""

    kind: str = ""
    details: Mapping[str, Any] = field(default_factory=dict)


Kind = TypeVar("Kind", bound=Observation)


@cache
def kind_name(class_name: str) -> str:
    """As the contract spells it: `out_of_scope` for OutOfScope."""
    return re.sub("(?<=.)(?=[A-Z])", "_", class_name).lower()


def select(observations: Iterable[Observation], *kinds: type[Kind]) -> list[Kind]:
    """Those of exactly these kinds, in their order."""
    by_name = {kind_name(kind.__name__): kind for kind in kinds}
    selected = []
    for seen in observations:
        if isinstance(seen, RawObservation) and seen.kind in by_name:
            common = {name: getattr(seen, name) for name in Observation.__dataclass_fields__}
            selected.append(by_name[seen.kind](**common, **seen.details))
        elif isinstance(seen, kinds) and type(seen) in kinds:
            selected.append(seen)
    return selected


@dataclass(frozen=True)
class Freed(Observation):
    offset: int = 0  # of the buffer in the block
    block_bytes: int = 0


class Reallocated(Freed):
    pass


class Unmapped(Observation):
    pass


class Dangling(Observation):
    """A persistent request was started after its buffer was freed."""


@dataclass(frozen=True)
class OutOfScope(Observation):
    frame_depth: int = -1  # of the frame that returned, in the site of the post


@dataclass(frozen=True)
class Overlap(Observation):
    offset: int = 0  # of a shared byte in the pending buffer


class Aliased(Observation):
    """Two buffers of one call overlap."""


class Changed(Observation):
    """A send's buffer changed at some time before it completed."""


@dataclass(frozen=True)
class Accessed(Observation):
    """An instruction read or wrote a buffer in flight."""

    offset: int = 0  # of the byte in the buffer


class Written(Accessed):
    pass


class Read(Accessed):
    pass


class NullBuffer(Observation):
    pass


@dataclass(frozen=True)
class OutOfBounds(Observation):
    """The bounds count from the start of the heap block, stack frame or variable `symbol`."""

    start: int = 0
    end: int = 0
    object_bytes: int = 0


class Oversized(OutOfBounds):
    """A receive that is out of bounds only if its message is long enough."""


@dataclass(frozen=True)
class Fitted(Observation):
    """An oversized receive has completed within its memory."""

    message_bytes: int = 0


@dataclass(frozen=True)
class Overflowed(Observation):
    """An oversized receive has written past its memory."""

    message_bytes: int = 0


@dataclass(frozen=True)
class WildDatatype(Observation):
    offset: int = 0  # of a byte that is not there, from the buffer's address


class Given(Observation):
    """The first buffer of a line, which is no fault by itself."""

    @property
    def buffer(self) -> Buffer | None:
        arguments = self.posted.arguments
        data = arguments.send if self.role == "send" else arguments.recv
        if not (data and data.address and data.elements and data.datatype and data.datatype.runs):
            return None
        return Buffer(self.role, data.address, data.elements, data.datatype)


@dataclass(frozen=True)
class GivenBuffer(Given):
    """snapshot/resolve.py turns its frames and pointers into `variables`."""

    low: int = 0
    high: int = 0
    later_start: int = 0
    later_end: int = 0
    home: int = 0
    frames: bytes = b""
    frame_count: int = 0
    pointers: bytes = b""
    pointer_count: int = 0
    output: int = 0  # these four are only of a GivenOutput
    position: int = 0
    is_filled: int = 0
    is_fortran: int = 0
    variables: Views | None = None

    @property
    def argument(self) -> int | None:
        """Its position among the call's."""
        return buffer_position(self.posted.call, self.role)

    @property
    def home_name(self) -> str:
        return str(names_of("home").get(self.home, "unknown"))

    @property
    def later(self) -> Buffer | None:
        """As bytes."""
        size = self.later_end - self.later_start
        as_bytes = Datatype(1, 1, (Run(0, 1),), "MPI_BYTE")
        return Buffer(self.role, self.later_start, size, as_bytes) if size > 0 else None


@dataclass(frozen=True)
class GivenArray(Given):
    """Of numpy's."""

    shape: bytes = b""
    axes: int = 0
    type_code: int = 0
    orders: int = 0
    is_listed: int = 0


@dataclass(frozen=True)
class UnequalBlocks(Observation):
    own_bytes: int = 0
    other_bytes: int = 0


@dataclass(frozen=True)
class UnequalTypes(Observation):
    own_bytes: int = 0


@dataclass(frozen=True)
class WrongThread(Observation):
    """A thread other than the main one has called MPI. `site` asked for the thread level."""

    required: int = 0
    provided: int = 0
    of_session: int = 0


class ConcurrentCalls(WrongThread):
    """A thread has called MPI while another was in it."""


@dataclass(frozen=True)
class MpiError(Observation):
    code: int = 0
    may_be_truncation: int = 0
    is_own_abort: int = 0  # MPI ended the rank past any handler, and `code` is an exit status

    @property
    def summary(self) -> str:
        return self.message.partition("\n")[0].partition(", error stack")[0]


class FatalError(MpiError):
    pass


class ReturnedError(MpiError):
    pass


class Truncated(Observation):
    """A receive has returned that error."""


class LateCall(Observation):
    """A call after MPI_Finalize has not returned."""


@dataclass(frozen=True)
class Abort(Observation):
    code: int = 0


@dataclass(frozen=True)
class Exit(Observation):
    status: int = 0


@dataclass(frozen=True)
class UncaughtException(Observation):
    variables: tuple[tuple[str, str], ...] = ()  # of the user's innermost frame, as text

    @property
    def with_variables(self) -> str:
        """Its message, and the first few of them. Those on its line lead."""
        words = re.findall(r"\w+", (self.site.where.text or "") if self.site.where else "")
        ordered = sorted(self.variables, key=lambda variable: variable[0] not in words)
        shown = ", ".join(f"{name} = {value}" for name, value in ordered[:8])
        return f"{self.message}; {shown}" if shown else self.message


@dataclass(frozen=True)
class LostClass(Observation):
    """An object of Open MPI's no longer points at its class, which `symbol` names."""

    address: int = 0
    class_word: int = 0
