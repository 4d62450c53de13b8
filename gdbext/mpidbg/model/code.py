"""Places in the program."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Literal, NamedTuple

Owner = Literal["user", "library", "mpi", "python", "runtime"]

EDITED = "(file changed since the build) "  # before the text of a frame


class Module(NamedTuple):
    """A program or library that a process has loaded."""

    path: str
    build_id: str = ""  # of what the process loaded, if known
    is_python: bool = False


class Address(NamedTuple):
    module: Module | None
    offset: int
    exact: bool = False  # otherwise a return address, which lies after the call

    @property
    def instruction(self) -> int:
        return self.offset if self.exact else max(self.offset - 1, 0)


class PythonFrame(NamedTuple):
    file: str
    function: str
    line: int


class Frame(NamedTuple):
    function: str | None
    file: str | None = None
    line: int | None = None
    module: str | None = None  # None for a Python frame
    offset: int = 0  # in the module
    owner: Owner = "user"
    text: str | None = None  # the whole statement on that line, for the user's own frames
    callee: str | None = None  # what it called in another file, which may since have left by a jump

    @property
    def place(self) -> tuple[object, ...]:
        """Equal for frames that a reader would call the same place."""
        return (self.file, self.line) if self.line else (self.module, self.offset)


class Site:
    """A stack, innermost frame first. A reader's is empty until snapshot/resolve.py fills it."""

    def __init__(self, stack: Sequence[Frame] = ()) -> None:
        self.stack = tuple(stack)

    def fill(self, stack: Iterable[Frame]) -> None:
        """Gives it other frames, and forgets what was worked out from the earlier ones."""
        vars(self).clear()
        self.stack = tuple(stack)

    def __iter__(self) -> Iterator[Frame]:
        return iter(self.stack)

    def __getitem__(self, depth: int) -> Frame:
        return self.stack[depth]

    def __len__(self) -> int:
        return len(self.stack)

    def __bool__(self) -> bool:
        return True  # a site without frames is still not None

    def __reduce__(self) -> tuple[object, ...]:
        return Site, (self.stack,)

    @cached_property
    def where(self) -> Frame | None:
        """The frame to show: the innermost of the user's own, or else the nearest thing to it."""
        own = [frame for frame in self.stack if frame.owner == "user"]
        outside_mpi = [frame for frame in self.stack if frame.owner in ("user", "library")]
        choices = (
            [frame for frame in own if frame.line],
            [frame for frame in own if frame.function],
            [frame for frame in outside_mpi if frame.function],
            own,
            outside_mpi,
            self.stack,
        )
        return next((frames[0] for frames in choices if frames), None)

    @cached_property
    def place(self) -> tuple[object, ...]:
        return self.where.place if self.where else ()

    @property
    def real_frames(self) -> list[list[Frame]]:
        """The native frames as the shim counts them: each with those inlined into it."""
        groups: list[list[Frame]] = []
        for frame in (frame for frame in self.stack if frame.module):
            first = groups[-1][0] if groups else frame
            # A recursion has the same address again and again.
            if frame == first or (frame.module, frame.offset) != (first.module, first.offset):
                groups.append([])
            groups[-1].append(frame)
        return groups

    @property
    def caller_of_mpi(self) -> Frame | None:
        """If that is the user's own code."""
        first = next((frame for frame in self.stack if frame.owner != "mpi"), None)
        return first if first and first.owner == "user" else None

    @property
    def is_python(self) -> bool:
        return any(frame.module is None and frame.line for frame in self.stack)

    @property
    def callers(self) -> list[Frame]:
        """The user's frames beyond `where`."""
        beyond = self.stack[self.stack.index(self.where) + 1 :] if self.where else ()
        return [frame for frame in beyond if frame.owner == "user" and frame.line]


NOWHERE = Site()
