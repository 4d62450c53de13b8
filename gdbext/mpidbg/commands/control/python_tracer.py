"""gdb's side of cshim/watch/python_trace.h, for one rank."""

from __future__ import annotations

import contextlib
import ctypes
import os
import random
import signal
import struct
from collections.abc import Sequence
from typing import Any, NamedTuple

from ...errors import MpidbgError
from ...model.contract import CONSTANTS, layout
from ...read.cpython.frames import Interpreter, interpreter_in
from ...read.cpython.source import Span
from ...read.memory.space import LiveSpace

MOST_LINES = CONSTANTS["PYTHON_LINES"]
_RECORD = layout("python_trace")
_TGKILL = {"x86_64": 234, "aarch64": 131}


class Step(NamedTuple):
    tid: int = 0
    depth: int = 0  # in frames
    leaves: Span = Span(0)
    goes_into: bool = False


class Tracer:
    def __init__(self, pid: int) -> None:
        self.pid, self._space = pid, LiveSpace(pid)
        found = interpreter_in(self._space)
        if not found:
            raise MpidbgError("it does not run Python")
        self._image = found.image
        shims = (one for one in self._space.images() if "libmpidbg" in one.module.path)
        shim = next(shims, None)
        symbol = shim and shim.elf and shim.elf.variables().get("mpidbg_python_trace")
        if not (shim and symbol):
            raise MpidbgError("to stop at a line of Python, start the job with `mpidbg run`")
        self._address = shim.bias + symbol.address
        functions = found.trace_functions().values()
        if any(function and not self._is_ours(function) for function in functions):
            raise MpidbgError("its Python lines are already traced, by pdb, coverage or the like")

    def _is_ours(self, function: int) -> bool:
        region = self._space.region_at(function)
        return bool(region and "libmpidbg" in region.path)

    def interpreter(self) -> Interpreter:
        """As it is now."""
        return Interpreter(self._space, self._image)

    def absolute(self, path: str) -> str:
        return os.path.join(os.path.realpath(f"/proc/{self.pid}/cwd"), path)

    def read(self) -> Any:
        return _RECORD.unpack(self._space.read(self._address, _RECORD.size))

    def _write(self, field: str, *numbers: int) -> None:
        """Not through gdb, which would have to switch to the rank."""
        with open(f"/proc/{self.pid}/mem", "r+b", buffering=0) as memory:
            data = struct.pack(f"<{len(numbers)}i", *numbers)
            os.pwrite(memory.fileno(), data, self._address + _RECORD.offsets[field])

    def reply(self, is_other_file: bool) -> None:
        self._write("reply", CONSTANTS["REPLY_OTHER_FILE" if is_other_file else "REPLY_HEARD"])

    def set_step(self, step: Step) -> None:
        first, last = step.leaves
        self._write("step_thread", step.tid, step.depth, first, max(first, last), step.goes_into)

    def publish(self, spans: Sequence[Span]) -> None:
        """With the step that is set. If there is neither, the shim stops tracing."""
        with contextlib.suppress(MpidbgError, OSError):  # it has ended
            is_wanted = bool(spans or self.read().step_thread)
            self._write("first_lines", *(span.first for span in spans))
            self._write("last_lines", *(span.last for span in spans))
            self._write("line_count", len(spans))
            # Not a count, since the shim may remember one of an earlier gdb.
            self._write("generation", random.randrange(1, 1 << 31) if is_wanted else 0)
            functions = self.interpreter().trace_functions() if is_wanted else {}
            if not all(functions.values()):
                number = _TGKILL[os.uname().machine]
                ctypes.CDLL(None).syscall(number, self.pid, self.pid, int(signal.SIGURG))
