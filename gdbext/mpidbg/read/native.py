"""Compiles the readers' own C on first use, and keeps it in the user's cache."""

from __future__ import annotations

import ctypes
import hashlib
import logging
import os
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from ..errors import MpidbgError
from ..paths import build_folder, cached

_log = logging.getLogger(__name__)

_COMPILERS = "gcc", "clang", "cc"  # on a Cray, `cc` would link MPI
_OPTIONS = "-std=gnu11 -O2 -shared -fPIC".split()


def load_library(
    subject: str, files: Sequence[Path], options: Sequence[str], variant: str = ""
) -> ctypes.CDLL:
    """`files` has the headers too. Nodes of one kind share a build, if `variant` is the same."""

    def build(target: Path) -> None:
        compiler = next(filter(None, map(shutil.which, _COMPILERS)), None)
        if not compiler:
            raise MpidbgError(
                f"reading {subject} takes a C compiler the first time; put gcc on your PATH"
            )
        with build_folder(target) as folder:
            built = folder / target.name
            sources = [str(file) for file in files if file.suffix == ".c"]
            command = [compiler, *_OPTIONS, *sources, *options, "-o", str(built)]
            done = subprocess.run(command, capture_output=True, text=True, errors="replace")
            if not built.exists():  # in gdb, which reaps children itself, the status may be lost
                cause = done.stderr.strip().partition("\n")[0]
                raise MpidbgError(f"{compiler} could not build the reader of {subject}: {cause}")
            os.replace(built, target)

    digest = hashlib.sha256(b"".join(map(Path.read_bytes, files)) + variant.encode()).hexdigest()
    name = Path(subject, f"{os.uname().machine}-{digest[:20]}.so")
    return ctypes.CDLL(str(cached(name, build, _log.debug)))
