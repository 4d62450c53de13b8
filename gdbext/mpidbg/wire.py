"""Passes records between the processes of one mpidbg, over pipes."""

from __future__ import annotations

import io
import os
import pickle
import select
import struct
import time
from typing import IO, Any

from .errors import DamagedError, MpidbgError

_MARK = b"\nmpidbg\0"
_HEAD = struct.Struct("<8sQ")
_LARGEST = 1 << 32
_LONGEST_PREAMBLE = 1 << 20  # what a shell's start-up files print
_PROTOCOL = 4  # gdb's Python may be an older one
_BUILTINS = "range", "complex", "list", "set", "frozenset"


class SilenceError(MpidbgError):
    """The other side has not answered in time."""


class _Unpickler(pickle.Unpickler):
    """Makes records, and runs nothing."""

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) in (("builtins", one) for one in _BUILTINS):
            return super().find_class(module, name)
        found = super().find_class(module, name) if module.startswith("mpidbg.") else None
        if isinstance(found, type) and (
            issubclass(found, tuple) or module.startswith("mpidbg.model")
        ):
            return found
        raise DamagedError(f"{module}.{name} is no record")


def send(stream: IO[bytes], message: object) -> None:
    data = pickle.dumps(message, _PROTOCOL)
    stream.write(_HEAD.pack(_MARK, len(data)) + data)
    stream.flush()


def _read(fd: int, size: int, patience: float | None) -> bytes:
    """Fewer bytes at the end of the input."""
    data = bytearray()
    while len(data) < size:
        if not select.select([fd], [], [], patience)[0]:
            raise SilenceError("did not answer")
        if not (piece := os.read(fd, min(size - len(data), 1 << 20))):
            break
        data += piece
    return bytes(data)


def receive(stream: IO[bytes], deadline: float | None = None) -> Any:
    """None at the end of the input. `deadline` is for its first byte, in time.monotonic()."""
    patience = None if deadline is None else max(deadline - time.monotonic(), 1.0)
    if (
        deadline is not None
        and not select.select([stream], [], [], max(deadline - time.monotonic(), 0))[0]
    ):
        raise SilenceError("did not answer")
    head = _read(stream.fileno(), _HEAD.size, patience)
    for _ in range(_LONGEST_PREAMBLE):
        if head.startswith(_MARK) or len(head) < _HEAD.size:
            break
        head = head[1:] + _read(stream.fileno(), 1, patience)
    if len(head) < _HEAD.size:
        return None
    mark, size = _HEAD.unpack(head)
    if mark != _MARK or size > _LARGEST:
        raise DamagedError("its answer makes no sense")
    try:
        return _Unpickler(io.BytesIO(_read(stream.fileno(), size, patience))).load()
    except Exception as error:  # damage can raise any kind
        raise DamagedError(f"its answer is damaged: {error}") from error
