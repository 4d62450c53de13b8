"""How a process died, and what it ran on."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from .code import NOWHERE, Site


class StackVariable(NamedTuple):
    """A local one, which takes room on the stack."""

    name: str
    size: int
    function: str
    file: str
    line: int  # of its declaration
    text: str | None  # that line
    is_pointer: bool = False  # to memory from alloca(), whose size is an estimate


class Damage(NamedTuple):
    """A return address or saved frame pointer that the shim found overwritten."""

    site: Site  # its last frame is the one that kept the word
    word: int
    is_frame_pointer: bool
    call_number: int | None  # of the MPI call that first showed it; None if only the crash did


@dataclass
class Crash:
    """A fatal signal, or an error that Fortran's runtime ends the process for. Where a handler
    passed a signal on, this is still the original one."""

    signal: str  # such as SIGSEGV; empty for a runtime error, whose exit status is `code`
    code: int = 0  # si_code
    site: Site = NOWHERE  # from the instruction outwards
    tid: int = 0
    time: float = 0  # seconds since 1970; 0 if unknown
    address: int | None = None  # that could not be used
    sender: int | None = None  # the pid, for a signal that was sent and is no fault
    message: str = ""  # what libc or the Fortran runtime printed before it gave up
    instruction: str = ""
    registers: dict[str, int] = field(default_factory=dict)  # with pc and sp
    locals: dict[str, str] = field(default_factory=dict)  # of `site.where`, as gdb prints them
    # Of the innermost Python frame of the user's own. They become `locals` if that is `site.where`.
    python_locals: dict[str, str] = field(default_factory=dict)
    source: dict[int, str] = field(default_factory=dict)  # the lines around it
    # What lies at `address`:
    permissions: str = ""  # empty if nothing is mapped there
    mapped_file: str = ""
    distance: int = 0  # to the nearest mapping
    is_below_all: bool = False  # mappings
    # The thread's stack:
    stack_end: int = 0  # the lowest address that it has
    stack_limit: int | None = None
    frame_sizes: list[int] = field(default_factory=list)  # of `site.real_frames`
    around_sp: list[int] = field(default_factory=list)  # the word under sp, and the one at it
    variables: list[StackVariable] = field(default_factory=list)  # the largest, largest first
    damage: Damage | None = None

    @property
    def is_fault(self) -> bool:
        """An instruction caused it."""
        return bool(self.signal) and self.sender is None


class Overrun(NamedTuple):
    """Of a heap block into its red zone."""

    allocated: Site
    size: int
    first: int  # the first and last bytes that were written, counted from the end of the block
    last: int
    content: bytes
    noticed: str  # "free", "end", "crash", or "write" if a fence stopped it at its first byte
    site: Site = NOWHERE  # of that free or write


@dataclass
class Setting:
    """What may differ between two runs or two machines."""

    host: str = ""
    command: list[str] = field(default_factory=list)
    kernel: str = ""
    cpu: str = ""
    cpu_features: str = ""
    randomised: bool | None = None  # addresses
    mpi: str = ""  # its whole version text
    limits: dict[str, str] = field(default_factory=dict)
    libraries: dict[str, str] = field(default_factory=dict)  # build ids, by path
    environment: dict[str, str | None] = field(default_factory=dict)  # None where withheld
