"""Where the parts of the installation are, gdb, and the cache of what has been built."""

import contextlib
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from . import environment
from .errors import MpidbgError

PACKAGE = Path(__file__).resolve().parent
SHIM_SOURCES = PACKAGE / "cshim"
GDB_SCRIPT = PACKAGE.with_suffix(".py")
ROOM_TO_BUILD = 32 << 20  # bytes; a cache with less is not used
_LONGEST_BUILD_SECONDS = 3600
_RUN_MODULE = (
    "import sys; sys.path[:] = filter(None, sys.path); import runpy;"
    " runpy.run_module(sys.argv.pop(1), run_name='__main__', alter_sys=True)"
)

_gdb_hangs = False


def run_module(python: str, module: str) -> list[str]:
    """Like `python -m`, under which a user's `random.py` or `mpidbg.py` would pass for a module."""
    return [python, "-c", _RUN_MODULE, module]


def gdb_seconds() -> float:
    """How long gdb may take to start and answer."""
    return environment.GDB_TIMEOUT.seconds(environment.DEFAULT_GDB_SECONDS)


def give_up_on_gdb() -> None:
    global _gdb_hangs
    _gdb_hangs = True


def find_gdb() -> str:
    if _gdb_hangs:
        raise MpidbgError("gdb did not answer before; MPIDBG_GDB_TIMEOUT gives it more seconds")
    if "_gdb" in sys.builtin_module_names:
        return os.readlink("/proc/self/exe")  # the one that we run in
    name = environment.GDB.value or "gdb"
    path = shutil.which(name)
    if not path:
        raise MpidbgError(
            f"{name} is not installed: load its module, get it from conda-forge, or set MPIDBG_GDB"
        )
    return path


def cache_folder() -> Path:
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(environment.CACHE.value or Path(home, "mpidbg")).absolute()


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


@contextlib.contextmanager
def build_folder(target: Path) -> Iterator[Path]:
    """Beside a file of the cache. A killed build's is told by its age, as other nodes build too."""
    target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    for other in target.parent.glob("mpidbg-build-*"):
        with contextlib.suppress(OSError):
            if time.time() - other.stat().st_mtime > _LONGEST_BUILD_SECONDS:
                shutil.rmtree(other)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix="mpidbg-build-") as folder:
        yield Path(folder)


def cached(name: Path, build: Callable[[Path], None], say: Callable[[str], None]) -> Path:
    """The path of a file in the cache. If it is missing, `build` gets that path to write."""
    cache = cache_folder()
    if (cache / name).exists():
        return cache / name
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
    build(cache / name)
    return cache / name
