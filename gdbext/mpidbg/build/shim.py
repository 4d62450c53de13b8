"""Builds the shim for one MPI on first use, and keeps it in the user's cache."""

from __future__ import annotations

import hashlib
import os
import tempfile
from collections.abc import Callable
from pathlib import Path

from ..environment import CACHE
from ..errors import MpidbgError
from ..paths import PACKAGE, SHIM_SOURCES
from .toolchain import Toolchain, toolchain_of

LIBRARY_NAME = "libmpidbg.so"
DEBUG_COPY_NAME = "libmpidbg.debug.so"
ROOM_TO_BUILD = 32 << 20  # bytes; a cache with less is not used


def cache_folder() -> Path:
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(CACHE.value or Path(home, "mpidbg")).absolute()


def _fingerprint(mpicc: str) -> str:
    """Home folders are shared between unlike machines, and MPI gets upgraded in place."""
    status = os.stat(mpicc)
    machine = os.uname().machine, os.confstr("CS_GNU_LIBC_VERSION")
    digest = hashlib.sha256(
        ascii((os.path.realpath(mpicc), status.st_mtime_ns, status.st_size, machine)).encode()
    )
    generators = [PACKAGE / f"model/{name}.py" for name in ("calls", "elements", "launcher_names")]
    generators += sorted(Path(__file__).parent.glob("*.py"))
    for source in (*sorted(SHIM_SOURCES.glob("*/*.[ch]")), *generators):
        digest.update(source.read_bytes())
    return digest.hexdigest()[:20]


def _build(toolchain: Toolchain, target: Path) -> None:
    from .compiler import compile_shim  # most runs build nothing

    target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix="build-") as folder:
        compile_shim(toolchain, Path(folder), LIBRARY_NAME, DEBUG_COPY_NAME)
        # Each in one step, since many jobs of an array may all be building it.
        for name in DEBUG_COPY_NAME, LIBRARY_NAME:
            os.replace(Path(folder, name), target.parent / name)


def shim_for(mpicc: str, say: Callable[[str], None]) -> Path:
    """The shim's path. Says what it is doing if it has to build."""
    name = Path(_fingerprint(mpicc), LIBRARY_NAME)
    cache = cache_folder()
    if (cache / name).exists():
        return cache / name
    toolchain = toolchain_of(mpicc)
    try:
        cache.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=cache) as probe:
            os.posix_fallocate(probe.fileno(), 0, ROOM_TO_BUILD)
    except OSError as error:
        problem = f"cannot write to {cache} ({error.strerror})"
        cache = _spare_cache(problem)
        if (cache / name).exists():
            return cache / name
        say(f"{problem}, so using {cache}; set MPIDBG_CACHE to choose")
    say(f"building the shim for {mpicc}, once")
    try:
        _build(toolchain, cache / name)
    except OSError as error:
        raise MpidbgError(f"cannot build the shim in {cache}: {error.strerror}") from error
    return cache / name


def _spare_cache(problem: str) -> Path:
    try:
        spare = Path(tempfile.gettempdir(), f"mpidbg.cache.{os.getuid()}")
        spare.mkdir(mode=0o700, exist_ok=True)
        status = spare.lstat()
        # Whoever can write there can run code in the job.
        if status.st_uid == os.getuid() and status.st_mode & 0o177077 == 0o040000:
            return spare
    except OSError:
        pass
    raise MpidbgError(f"{problem}; set MPIDBG_CACHE to a folder that you can write to")
