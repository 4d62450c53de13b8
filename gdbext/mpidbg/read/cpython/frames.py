"""Finds the interpreter in a process, and the frames of each of its threads."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from functools import cached_property
from itertools import islice

from ...errors import DamagedError, MpidbgError
from ...model.code import PythonFrame
from ..memory.space import Image, Space
from .heap import ABSENT, Heap
from .lines import line_at
from .objects import namespace

_DEEPEST = 10_000
_MOST_THREADS = 4096
_HAS_SLOTS = 1  # CO_OPTIMIZED: a function, and not the body of a module or class
_TID_IN_PTHREAD = {True: 0x2D0, False: 0xD0}  # glibc's, on x86-64 and on aarch64
# Before Py_Version came, each release is known by a variable that it brought.
_NEW_IN = {10: "PyExc_EncodingWarning", 9: "Py_GenericAliasType", 8: "PyPickleBuffer_Type"}


class Frame:
    def __init__(self, heap: Heap, address: int, depth: int = 0) -> None:
        self.heap, self.address = heap, address
        self.depth = depth  # as the shim counts, from 1 for the outermost
        self._code = self._reference(address + heap.layout.frame_code)
        if heap.type_of(self._code).name != "code":
            raise DamagedError(f"the Python frame at {address:#x} is damaged")
        self.file = heap.text_at(heap.word(self._code + heap.layout.code_file))
        self.function = heap.text_at(heap.word(self._code + heap.layout.code_name))

    def _reference(self, address: int) -> int:
        return int(self.heap.word(address) & ~self.heap.layout.reference_flags)

    def _names(self, field: int) -> list[str]:
        names = () if field == ABSENT else self.heap.tuple_at(self.heap.word(self._code + field))
        return list(map(self.heap.text_at, names))

    @cached_property
    def line(self) -> int:
        heap, layout = self.heap, self.heap.layout
        instruction = self.address + layout.frame_instruction
        if layout.code_bytecode == ABSENT:
            offset = heap.unpack("i", instruction)[0] * layout.instruction_bytes
        else:
            offset = heap.word(instruction) - (self._code + layout.code_bytecode)
        (first,) = heap.unpack("i", self._code + layout.code_first_line)
        table = heap.bytes_at(heap.word(self._code + layout.code_line_table))
        return line_at(layout.minor, table, first, offset)

    @property
    def place(self) -> PythonFrame:
        return PythonFrame(self.file, self.function, self.line)

    @cached_property
    def globals(self) -> dict[str, int]:
        return namespace(self.heap, self.heap.word(self.address + self.heap.layout.frame_globals))

    @cached_property
    def used_names(self) -> list[str]:
        """The globals and attributes that its code mentions."""
        return self._names(self.heap.layout.code_used_names)

    @cached_property
    def locals(self) -> dict[str, int]:
        """The addresses of its variables that are set, arguments first."""
        heap, layout = self.heap, self.heap.layout
        found = {}
        if not heap.unpack("i", self._code + layout.code_flags)[0] & _HAS_SLOTS:
            found = namespace(heap, heap.word(self.address + layout.frame_namespace))
        fields = layout.code_slot_names, layout.code_cell_names, layout.code_free_names
        names = [name for field in fields for name in self._names(field)]
        # Before 3.11, an argument that a closure uses has moved to a second slot.
        slots = {name: at for at, name in enumerate(names)}
        for name, at in slots.items():
            value = self._reference(self.address + layout.frame_slots + 8 * at)
            with contextlib.suppress(DamagedError):
                if value and heap.type_of(value).name == "cell":
                    value = heap.word(value + 16)
            if value and name.isidentifier():
                found[name] = value
        return found

    @property
    def arguments(self) -> list[str]:
        heap, layout = self.heap, self.heap.layout
        (flags,) = heap.unpack("i", self._code + layout.code_flags)
        positional, _, keywords = heap.unpack("iii", self._code + layout.code_arguments)
        starred = bool(flags & 4) + bool(flags & 8)  # *args and **keywords
        return self._names(layout.code_slot_names)[: positional + keywords + starred]


class Interpreter:
    """At one moment: the process must be stopped, and a new one made after it has run."""

    def __init__(self, space: Space, image: Image) -> None:
        assert image.elf
        symbols = {name: image.bias + one.address for name, one in image.elf.variables().items()}
        if "Py_Version" in symbols:
            minor = space.read(symbols["Py_Version"] + 2, 1)[0]
        else:
            minor = next((minor for minor, name in _NEW_IN.items() if name in symbols), 7)
        self.heap, self._runtime = Heap(space, minor), symbols["_PyRuntime"]
        self.image, self._is_x86 = image, image.elf.is_x86
        # Builds without the GIL, and those that trace references, have larger objects.
        with contextlib.suppress(DamagedError):
            if self.heap.type_at(symbols.get("PyCode_Type", 0)).name == "code":
                return
        raise MpidbgError(f"cannot read this build of Python 3.{minor}, such as one without a GIL")

    def _offset(self, field: int) -> int:
        return self.heap.word(self._runtime + field) if self.heap.layout.minor >= 13 else field

    def _tid(self, thread: int) -> int:
        heap, layout = self.heap, self.heap.layout
        if layout.thread_tid != ABSENT:
            return heap.word(thread + layout.thread_tid)
        pthread = heap.word(thread + layout.thread_pthread)
        return int(heap.unpack("i", pthread + _TID_IN_PTHREAD[self._is_x86])[0]) if pthread else 0

    def _innermost(self, thread: int) -> int:
        heap, layout = self.heap, self.heap.layout
        frame = heap.word(thread + layout.thread_frame)
        is_indirect = frame and layout.cframe_frame != ABSENT
        return heap.word(frame + layout.cframe_frame) if is_indirect else frame

    @cached_property
    def threads(self) -> dict[int, int]:
        """The address of the state of each thread that is in Python code, by its tid."""
        heap, layout = self.heap, self.heap.layout
        found: dict[int, int] = {}
        with contextlib.suppress(DamagedError):
            first = heap.word(self._runtime + self._offset(layout.runtime_interpreters))
            for one in heap.chain(first, self._offset(layout.interpreter_next), _MOST_THREADS):
                head = heap.word(one + self._offset(layout.interpreter_threads))
                for thread in heap.chain(head, layout.thread_next, _MOST_THREADS):
                    with contextlib.suppress(DamagedError):
                        if self._innermost(thread):
                            found.setdefault(self._tid(thread), thread)
        return found

    def trace_functions(self) -> dict[int, int]:
        """The address of each thread's, or 0."""
        tracer = self.heap.layout.thread_tracer
        return {tid: self.heap.word(thread + tracer) for tid, thread in self.threads.items()}

    def frames(self, tid: int) -> Iterator[Frame]:
        """Innermost first, for as far as they can be read."""
        heap, layout = self.heap, self.heap.layout
        first = self._innermost(self.threads[tid]) if tid in self.threads else 0
        addresses: list[int] = []
        with contextlib.suppress(DamagedError):
            for address in heap.chain(first, layout.frame_previous, _DEEPEST):
                if layout.frame_owner == ABSENT or (
                    heap.read(address + layout.frame_owner, 1)[0] < layout.first_internal_owner
                ):
                    addresses.append(address)
        with contextlib.suppress(DamagedError):
            for position, address in enumerate(addresses):
                frame = Frame(heap, address, len(addresses) - position)
                # 3.13 calls __init__ from a frame of its own, whose file has that name too.
                if frame.file != "__init__":
                    yield frame

    def traceback(self, address: int) -> list[Frame]:
        """The frames that an exception has left, innermost first."""
        heap, inner = self.heap, self.heap.layout.object_frame
        objects = [heap.word(entry + 24) for entry in heap.chain(address, 16, _DEEPEST)]
        addresses = objects if inner == ABSENT else [heap.word(one + inner) for one in objects]
        return [Frame(heap, one) for one in reversed(addresses)]


def interpreter_in(space: Space) -> Interpreter | None:
    """None if the process has no CPython. Raises MpidbgError for one that cannot be read."""
    has_library = any("python" in os.path.basename(path) for path in space.paths)
    for image in space.images() if has_library else islice(space.images(), 1):
        is_candidate = image.elf and (image.elf.is_executable or "python" in image.module.path)
        if is_candidate and image.elf and "_PyRuntime" in image.elf.variables():
            return Interpreter(space, image)
    return None


def python_stacks(space: Space) -> dict[int, tuple[PythonFrame, ...]]:
    """By tid. Empty if there is no Python to be read."""
    with contextlib.suppress(MpidbgError, OSError):
        if found := interpreter_in(space):
            return {tid: tuple(one.place for one in found.frames(tid)) for tid in found.threads}
    return {}
