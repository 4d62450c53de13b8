"""Passes records between the processes of one mpidbg, a line each, over pipes, ssh or srun."""

from __future__ import annotations

import base64
import io
import os
import pickle
import select
import time
import zlib
from collections.abc import Callable
from typing import Any, NamedTuple

from .errors import DamagedError, MpidbgError

MARK = b"mpidbg:"  # other lines are what a shell's start-up files print
_LARGEST = 1 << 31
_PROTOCOL = 4  # gdb's Python may be an older one
_BUILTINS = "range", "complex", "list", "set", "frozenset"


class SilenceError(MpidbgError):
    """The other side has not answered in time."""


class MethodCall(NamedTuple):
    """A call for an object in another process.

    Those who make one take the method itself and its arguments, so that mypy checks them.
    """

    name: str
    arguments: tuple[object, ...]
    keywords: dict[str, object]

    @classmethod
    def of(
        cls, method: Callable[..., object], *arguments: object, **keywords: object
    ) -> MethodCall:
        return cls(method.__name__, arguments, keywords)

    def apply(self, instance: object, *leading: object) -> Any:
        return getattr(instance, self.name)(*leading, *self.arguments, **self.keywords)


class _Unpickler(pickle.Unpickler):
    """Makes records, and runs nothing."""

    def find_class(self, module: str, name: str) -> Any:
        if module == "builtins" and name in _BUILTINS:
            return super().find_class(module, name)
        found = super().find_class(module, name) if module.startswith("mpidbg.") else None
        if isinstance(found, type) and (
            issubclass(found, tuple) or found.__module__.startswith("mpidbg.model")
        ):
            return found
        raise DamagedError(f"{module}.{name} is no record")


def encode(message: object) -> bytes:
    """What ranks share, such as their stacks, goes once."""
    return MARK + base64.b64encode(zlib.compress(pickle.dumps(message, _PROTOCOL), 1)) + b"\n"


def decode(line: bytes) -> Any:
    try:
        data = zlib.decompressobj().decompress(base64.b64decode(line.partition(MARK)[2]), _LARGEST)
        return _Unpickler(io.BytesIO(data)).load()
    except Exception as error:  # damage can raise any kind
        raise DamagedError(f"its answer is damaged: {error}") from error


def write_all(fd: int, line: bytes) -> None:
    rest = memoryview(line)
    while rest:
        rest = rest[os.write(fd, rest) :]


def send(fd: int, message: object) -> None:
    write_all(fd, encode(message))


class Receiver:
    def __init__(self, fd: int) -> None:
        self._fd = fd
        self._buffer = bytearray()
        self._searched = 0

    def _line(self, deadline: float | None) -> bytes | None:
        while (end := self._buffer.find(b"\n", self._searched)) < 0:
            self._searched = len(self._buffer)
            patience = None if deadline is None else max(deadline - time.monotonic(), 0)
            if not select.select([self._fd], [], [], patience)[0]:
                raise SilenceError("did not answer")
            if not (piece := os.read(self._fd, 1 << 20)) or self._searched > _LARGEST:
                return None
            self._buffer += piece
        line = bytes(self._buffer[:end])
        del self._buffer[: end + 1]
        self._searched = 0
        return line

    def receive(self, deadline: float | None = None) -> Any:
        """None at the end of the input. `deadline` is in time.monotonic()."""
        while (line := self._line(deadline)) is not None:
            if MARK in line:
                return decode(line)
        return None
