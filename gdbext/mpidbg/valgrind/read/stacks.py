"""Works out whose each frame of a valgrind stack is.

A frame's own names settle only some. The rest follows from where it stands: what MPI calls is
MPI's, and what libc calls is libc's, unless it plainly lies in the program, as a callback does.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from itertools import dropwhile

from ...model import Frame, Owner, Site
from ...read.symbols.names import plain_name
from ...read.symbols.owners import binary_at, frame_owner, module_owner
from .. import names as names

_FIRST_LIBRARY = 0x4000000  # valgrind maps nothing but the executable below this
_NEAR_MAIN = 0x8000  # for an executable that lies higher: on 32 bits, and since valgrind 3.25
_LONGEST_NAME = 2000


def _owner_by_name(frame: Frame) -> Owner:
    by_module = module_owner(frame.module) if frame.module else "user"
    if names.is_valgrind(frame):
        return "runtime"
    if by_module in ("mpi", "python", "runtime"):
        return by_module
    if names.is_mpi(frame) or names.is_driver(frame) or names.is_support(frame):
        return "mpi"
    owner = frame_owner(frame.module, frame.file, frame.function)
    if owner == "mpi":  # named like a call of the standard, which it is not
        return "user"
    in_executable = 0 < frame.offset < _FIRST_LIBRARY
    if names.is_library(frame) and not in_executable:
        return "library"
    if names.is_python(frame) and not frame.module:
        return "python"
    if owner == "user" and names.is_runtime(frame) and not (in_executable and frame.line):
        return "runtime"
    # Code that was unloaded before the report, or a line that was cut short.
    is_unplaced = not (frame.file or frame.module or (in_executable and frame.function))
    return "runtime" if is_unplaced else owner


@lru_cache(maxsize=1 << 16)
def make_frame(
    address: int, function: str | None, file: str | None, line: int | None, module: str | None
) -> Frame:
    """Its offset is the address, since a log does not say where a module was loaded."""
    spelled = None if function in (None, "", "???") else str(function)[:_LONGEST_NAME]
    frame = Frame(spelled and (plain_name(spelled) or spelled), file, line, module, address)
    name = frame.function and frame.function.partition("@")[0]
    return frame._replace(function=name or None, owner=_owner_by_name(frame))


def _in_program(frame: Frame, stack: Sequence[Frame]) -> bool:
    return 0 < frame.offset < _FIRST_LIBRARY or any(
        (frame.file and frame.file == main.file)
        or (frame.module and frame.module == main.module)
        or abs(frame.offset - main.offset) < _NEAR_MAIN
        for main in stack
        if names.is_main(main)
    )


def _in_users_file(frame: Frame) -> bool:
    return bool(frame.module and binary_at(frame.module) and module_owner(frame.module) == "user")


def _without_lookalikes(stack: Sequence[Frame]) -> list[Frame]:
    """Where the program reaches a frame without any call to MPI, MPI's name on it means little."""
    start = max((i + 1 for i, frame in enumerate(stack) if names.is_entry(frame)), default=0)
    suspects = [frame for frame in stack[start:] if frame.owner == "mpi"]
    owner: Owner = "mpi"
    if any(map(names.is_main, stack)):
        if all(_in_program(frame, stack) or _in_users_file(frame) for frame in suspects):
            owner = "user"
        elif all(map(names.is_support, suspects)):
            owner = "library"
    outer = (f._replace(owner=owner) if f.owner == "mpi" else f for f in stack[start:])
    return [*stack[:start], *outer]


def _above_mpi(stack: list[Frame]) -> list[Frame]:
    """A program enters MPI by one of its calls. Until then, callers of MPI's code are MPI's too."""
    last = max((i for i, frame in enumerate(stack) if frame.owner == "mpi"), default=None)
    if last is None or any(map(names.is_main, stack)):
        return stack
    inner = stack[last]
    if names.is_entry(inner):
        return stack
    is_static = _in_program(inner, stack)
    return stack[:last] + [
        frame._replace(owner="mpi")
        if frame.owner in ("user", "library")
        and (is_static or not _in_program(frame, stack))
        and not (frame.module and frame.owner == "user")
        else frame
        for frame in stack[last:]
    ]


def _beneath_others(stack: list[Frame]) -> list[Frame]:
    result: list[Frame] = []
    host: Frame | None = None  # the nearest caller whose callees are its own
    for frame in reversed(stack):
        owner = frame.owner
        is_unknown = not (frame.function or frame.module)
        if owner == "mpi":
            host = frame
        elif owner == "runtime" and not is_unknown:
            if names.is_starter(frame):
                host = host if host and host.owner == "mpi" else None
            elif not host and any(caller.owner == "user" for caller in result):
                host = frame
        elif host and owner != "python":
            if not is_unknown and _in_program(frame, stack) and not _in_program(host, stack):
                host = None
            elif host.owner == "mpi" or not frame.module:
                owner = host.owner
        result.append(frame if owner == frame.owner else frame._replace(owner=owner))
    return result[::-1]


@lru_cache(maxsize=1 << 12)
def make_site(stack: tuple[Frame, ...], cut: bool = False) -> Site:
    frames = _beneath_others(_above_mpi(_without_lookalikes(stack)))
    if cut and not any(_in_program(f, stack) or names.is_entry(f) for f in stack):
        # The frames that are missing might have shown these to be MPI's.
        frames = [f if f.owner == "mpi" else f._replace(owner="runtime") for f in frames]
    return Site(frames)


def lone_site(frame: Frame, beside: Site) -> Site:
    """For a function that is named without its callers, as the owner of a local variable is."""
    for other in beside.stack:
        if frame.function and other.function == frame.function:
            known = frame._replace(owner=other.owner)
            return Site([known if frame.line or frame.module else other])
    callers = dropwhile(lambda other: other.owner == "runtime", beside.stack)
    return Site(_beneath_others([frame, *callers])[:1])
