"""Reads what a process left when it crashed or overran a block, from its file or from its core."""

from __future__ import annotations

import contextlib
import signal
import struct
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from ...errors import DamagedError, UnreadableError
from ...model import Crash, Overrun, Site
from ...model.code import PythonFrame
from ...model.contract import CONSTANTS, layout, names_of
from ...model.crash import Damage
from ..memory.core import MACHINES, Core
from ..memory.space import LiveSpace, Space
from ..state.file import StateFile, c_string, decode_text, signal_name
from ..symbols import Symbols

_LARGEST_FILE = 1 << 26
_UNLIMITED = (1 << 64) - 1
_SI_KERNEL = 0x80
_SIGNAL_FRAME_BYTES = 1 << 14
_CRASHES = "SIGSEGV SIGBUS SIGFPE SIGILL SIGABRT SIGTRAP SIGSYS".split()
_ARM = [*(f"x{number}" for number in range(31)), "sp", "pc"]
_IN_CONTEXT = {"x86_64": "r8 r9 r10 r11 r12 r13 r14 r15 rdi rsi rbp rbx rdx rax rcx sp pc".split()}
_IN_CORE = {
    "x86_64": "r15 r14 r13 r12 rbp rbx r11 r10 r9 r8 rax rcx rdx rsi rdi - pc - - sp".split()
}


class RawFrame(NamedTuple):
    pc: int
    exact: bool  # otherwise a return address
    sp: int = 0


class Incident(NamedTuple):
    """A record of the shim's, with the address space that it speaks of."""

    raw: Any
    origin: Any
    space: Space


class Fault(NamedTuple):
    """A crash before it is given lines."""

    info: bytes
    tid: int
    registers: dict[str, int]
    space: Space
    raw: Any = None  # the shim's record, which a core may lack

    @property
    def place(self) -> tuple[int, int]:
        return self.registers["pc"], self.registers["sp"]

    @property
    def is_exit(self) -> bool:
        """Fortran's runtime ends the process, and there is no signal."""
        return not any(self.info[:4])


def _unpack(record: str, data: bytes) -> tuple[Any, Any]:
    if len(data) < layout(record).size:
        raise DamagedError("it is cut off")
    raw = layout(record).unpack(data)
    origin = layout("origin").unpack(raw.origin)
    if (origin.magic, origin.layout) != (CONSTANTS["MAGIC"], CONSTANTS["LAYOUT"]):
        raise DamagedError("it is overwritten, or from another version of mpidbg")
    return raw, origin


@lru_cache(maxsize=1024)
def read_incident(path: Path) -> Incident:
    record = "overrun" if path.suffix == ".overrun" else "crash"
    data = StateFile(path).read(0, min(path.stat().st_size, _LARGEST_FILE))
    raw, origin = _unpack(record, data)
    return Incident(raw, origin, LiveSpace(origin.pid, data[layout(record).size :]))


def _registers(names: dict[str, list[str]], machine: str, data: bytes) -> dict[str, int]:
    order = names.get(machine, _ARM)
    values = struct.unpack_from(f"<{len(order)}Q", data.ljust(8 * len(order), b"\0"))
    return {name: value for name, value in zip(order, values) if name != "-"}


def fault_of(incident: Incident) -> Fault:
    raw = incident.raw
    registers = _registers(_IN_CONTEXT, MACHINES.get(raw.machine, ""), raw.registers)
    return Fault(raw.info, incident.origin.tid, registers, incident.space, raw)


def _shims_record(core: Core) -> Incident | None:
    magic = struct.pack("<Q", CONSTANTS["MAGIC"])
    for region in core.regions:
        if "libmpidbg" in region.path and "w" in region.permissions:
            with contextlib.suppress(DamagedError):
                data = core.read(region.start, min(region.end - region.start, _LARGEST_FILE))
                return Incident(*_unpack("crash", magic + data.partition(magic)[2]), core)
    return None


def _original_info(core: Core, number: int, sp: int) -> bytes | None:
    """A handler that raised the signal again has left the first one's frame under the stack."""
    stack = core.region_at(sp)
    start = max(stack.start, sp - _SIGNAL_FRAME_BYTES) // 8 * 8 if stack else sp
    with contextlib.suppress(UnreadableError):
        data = core.read(start, sp - start)
        for at in reversed(range(0, len(data) - 32, 8)):
            signo, errno, code = struct.unpack_from("<iii", data, at)
            if (signo, errno) == (number, 0) and code in (*range(1, 9), _SI_KERNEL):
                return data[at : at + 32]
    return None


def fault_in(core: Core) -> Fault | None:
    if incident := _shims_record(core):
        return fault_of(incident)
    info = core.signal_info.ljust(32, b"\0")
    number, code, sender = struct.unpack_from("<i4xi4xi", info)
    if signal_name(number) not in _CRASHES:
        return None
    registers = _registers(_IN_CORE, core.machine, core.threads[0].registers)
    if code <= 0 and sender == core.pid and number != signal.SIGABRT:
        info = _original_info(core, number, registers["sp"]) or info
    return Fault(info, core.threads[0].tid, registers, core)


def _trace(data: bytes, exact: bool) -> list[RawFrame]:
    raw = layout("trace").unpack(data)
    pairs = zip(memoryview(raw.pcs).cast("Q")[: raw.depth], memoryview(raw.sps).cast("Q"))
    return [RawFrame(pc, exact and not depth, sp) for depth, (pc, sp) in enumerate(pairs)]


def _python_frames(raw: Any) -> tuple[PythonFrame, ...]:
    def text(head: bytes, data: bytes) -> str:
        size, unit = layout("text").unpack(head)
        return decode_text(data[:size], unit)

    places = list(layout("python_place").unpack_all(raw.python))[: raw.python_depth]
    return tuple(
        PythonFrame(text(one.file_head, one.file), text(one.function_head, one.function), one.line)
        for one in places
    )


def site_of(
    frames: Sequence[RawFrame], space: Space, symbols: Symbols, python: tuple[PythonFrame, ...] = ()
) -> Site:
    return symbols.site(tuple(space.locate(frame[0], frame[1]) for frame in frames), python)


def _flaw(damage: bytes) -> str:
    return str(names_of("flaw").get(layout("damage").unpack(damage).flaw, "none"))


def _best_stack(fault: Fault, by_gdb: Sequence[RawFrame]) -> Sequence[RawFrame]:
    """gdb sees deeper, but only if it found its way through the handlers."""
    pc, sp = fault.place
    own = _trace(fault.raw.trace, not fault.is_exit) if fault.raw else []
    start = next((i for i, frame in enumerate(by_gdb) if (frame.pc, frame.sp) == (pc, sp)), None)
    theirs = by_gdb[start:] if start is not None else []
    if fault.raw and _flaw(fault.raw.damage) in ("no_code", "frame_pointer"):
        theirs = []  # it guesses its way on, and finds return addresses of long ago
    agrees = [frame.pc for frame in theirs[: len(own)]] == [frame.pc for frame in own]
    return (theirs if agrees else own) or own or [RawFrame(pc, True, sp)]


def _add_surroundings(crash: Crash, fault: Fault, frames: Sequence[RawFrame], pid: int) -> None:
    space, address = fault.space, crash.address or 0
    if region := space.region_at(address):
        crash.permissions, crash.mapped_file = region.permissions, region.file or ""
    else:
        gaps = (max(r.start - address, address - r.end) for r in space.regions)
        crash.distance = min(gaps, default=0)
        crash.is_below_all = all(address < region.start for region in space.regions)
    sps = [frame.sp for frame in frames]
    crash.frame_sizes = [max(outer - sp, 0) if sp else 0 for sp, outer in zip(sps, sps[1:])]
    # From the outside in, since a huge frame can end in some other mapping.
    homes = (space.region_at(sp) for sp in reversed(sps))
    if stack := next((home for home in homes if home and "w" in home.permissions), None):
        crash.stack_end, crash.stack_limit = stack.start, stack.end - stack.start
        if fault.tid == pid:  # the first thread's grows as it is used
            limit = fault.raw.stack_limit if fault.raw else _UNLIMITED
            crash.stack_limit = None if limit == _UNLIMITED else limit
    with contextlib.suppress(UnreadableError):
        crash.around_sp = list(struct.unpack("<QQ", space.read(fault.place[1] - 8, 16)))


def _is_on_own_stack(sp: int, fault: Fault) -> bool:
    """Rather than a coroutine's, whose first frame may hold anything."""
    home = fault.space.region_at(sp)
    return bool(home and sp < fault.raw.stack_top <= home.end)


def _damage_in(data: bytes, fault: Fault, crash: Crash, symbols: Symbols) -> Damage | None:
    raw = layout("damage").unpack(data)
    flaw = _flaw(data)
    frames = _trace(raw.trace, not raw.call and not fault.is_exit)
    if flaw == "none" or not frames:
        return None
    target = fault.space.region_at(raw.word)
    if flaw == "no_table" and (not target or "x" in target.permissions):
        return None  # code, which may have been generated and dropped again
    has_led_here = crash.is_fault and (
        raw.word == fault.place[0]
        or (raw.word in crash.around_sp[1:] and fault.place[1] > frames[0].sp)
    )
    if not (_is_on_own_stack(frames[-1].sp, fault) or (raw.call and has_led_here)):
        return None
    site = site_of(frames, fault.space, symbols)
    symbols.resolve()
    # The tables of assembly code can be wrong, and libc's first frame may have none.
    keeper = site.real_frames[-1][-1] if site.real_frames else None
    if not keeper or keeper.owner not in ("user", "library"):
        return None
    is_compiled = keeper.line and not (keeper.file or "").endswith((".s", ".S"))
    if not is_compiled and not (raw.call and keeper.owner == "user"):
        return None
    return Damage(site, raw.word, flaw == "frame_pointer", raw.call or None)


def crash_of(fault: Fault, pid: int, by_gdb: Sequence[RawFrame], symbols: Symbols) -> Crash:
    number, code, address = struct.unpack_from("<i4xi4xQ", fault.info)
    frames = _best_stack(fault, by_gdb)
    raw = fault.raw
    crash = Crash(
        signal="" if fault.is_exit else signal_name(number),
        code=code,
        site=site_of(frames, fault.space, symbols, _python_frames(raw) if raw else ()),
        tid=fault.tid,
        time=layout("origin").unpack(raw.origin).nanoseconds / 1e9 if raw else 0,
        address=address if number and 0 < code < _SI_KERNEL else None,
        sender=address & 0x7FFFFFFF if number and code <= 0 else None,
        message=c_string(raw.message).strip() if raw and number in (0, signal.SIGABRT) else "",
        registers=fault.registers,
    )
    _add_surroundings(crash, fault, frames, pid)
    for data in (raw.earlier_damage, raw.damage) if raw else ():
        crash.damage = crash.damage or _damage_in(data, fault, crash, symbols)
    return crash


def overrun_of(incident: Incident, symbols: Symbols) -> Overrun:
    raw = incident.raw
    noticed = names_of("occasion").get(raw.occasion, "end")

    def site(data: bytes, exact: bool) -> Site:
        stack = layout("whole_stack").unpack(data)
        return site_of(_trace(stack.trace, exact), incident.space, symbols, _python_frames(stack))

    allocated, where = site(raw.allocated, False), site(raw.noticed, noticed == "write")
    if noticed == "write":
        past = max(raw.offset - raw.bytes, 0)
        return Overrun(allocated, raw.bytes, past, past, b"", noticed, where)
    changed = [at for at, byte in enumerate(raw.padding) if byte != raw.intact] or [0]
    content = raw.padding[changed[0] : changed[-1] + 1]
    return Overrun(allocated, raw.bytes, changed[0], changed[-1], content, noticed, where)
