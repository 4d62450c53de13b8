"""Compiles kernel.c on first use, keeps it in the user's cache, and declares what it has."""

from __future__ import annotations

import ctypes
import hashlib
import logging
import os
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path
from typing import Any

from ...errors import MpidbgError
from ...model.array_layout import ElementType
from ...paths import cached

_log = logging.getLogger(__name__)

_SOURCE = Path(__file__).with_name("kernel.c")
# On a Cray, `cc` would link MPI. Without the C library, one build serves every node of its kind.
_COMPILERS = "gcc", "clang", "cc"
_OPTIONS = "-std=gnu11 -O2 -shared -fPIC -fno-stack-protector -nostdlib".split()


class AxisStruct(ctypes.Structure):
    _fields_ = tuple((name, ctypes.c_int64) for name in ("length", "stride", "step"))


class SummaryStruct(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_ubyte * 16) for name in ("integer_sum", "least", "greatest")),
        *((name, ctypes.c_longdouble * 2) for name in ("sum", "lost")),
        *((name, ctypes.c_int64) for name in ("least_at", "greatest_at")),
        *((name, ctypes.c_int64 * 2) for name in ("nans", "infinities")),
    )


def _build(target: Path) -> None:
    compiler = next(filter(None, map(shutil.which, _COMPILERS)), None)
    if not compiler:
        raise MpidbgError("reading arrays takes a C compiler the first time; put gcc on your PATH")
    target.parent.mkdir(mode=0o700, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix="build-") as folder:
        built = Path(folder, target.name)
        command = [compiler, *_OPTIONS, str(_SOURCE), "-lgcc", "-o", str(built)]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if not built.exists():  # in gdb, which reaps children itself, the status may be lost
            cause = done.stderr.strip().partition("\n")[0]
            raise MpidbgError(f"{compiler} could not build the reader of arrays: {cause}")
        os.replace(built, target)


@cache
def library() -> ctypes.CDLL:
    digest = hashlib.sha256(_SOURCE.read_bytes()).hexdigest()[:20]
    name = Path("arrays", f"{os.uname().machine}-{digest}.so")
    loaded = ctypes.CDLL(str(cached(name, _build, _log.debug)))
    pointer = ctypes.c_void_p
    loaded.walk.argtypes = *[pointer] * 3, ctypes.c_int64, pointer, ctypes.c_int, ctypes.c_bool
    loaded.walk.restype = None
    return loaded


def visitor(verb: str, element: ElementType) -> Any:
    name = f"{verb}_{element.kind}{element.size}{'q' if element.is_quad else ''}"
    if not hasattr(library(), name):
        raise MpidbgError(f"its elements are of a kind of number that is not known ({name[5:]})")
    return getattr(library(), name)
