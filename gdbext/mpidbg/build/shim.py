"""Builds the shim for one MPI on first use, and keeps it in the user's cache."""

from __future__ import annotations

import hashlib
import logging
import os
import shlex
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from ..environment import CACHE
from ..errors import MpidbgError
from ..paths import PACKAGE, SHIM_SOURCES
from ..read.symbols.elf import Elf
from . import libc_stubs
from .toolchain import Toolchain, toolchain_of

_log = logging.getLogger(__name__)

LIBRARY_NAME = "libmpidbg.so"

C_FLAGS = ("-std=gnu11", "-D_GNU_SOURCE", "-O2", "-fPIC", "-fvisibility=hidden", "-fno-plt")
# The shim's frames must let C++ exceptions from error handlers through, and gdb unwind.
_UNWIND_FLAGS = ("-fasynchronous-unwind-tables",)
# A private unwinder: preloading the system's libgcc_s would hide a newer one from the program.
_LIBRARIES = ("-lgcc", "-lgcc_eh", "-l:libc_nonshared.a")
_LINK_FLAGS = (
    *("-shared", "-nodefaultlibs", "-Wl,-z,defs,-z,now,--exclude-libs,ALL"),
    "-Wl,-z,nopack-relative-relocs",  # which some linkers do by default, for glibc 2.36 and later
)
# For entry/signal_calls.c and entry/loading.c. The loader would give the first to callers that
# name no version.
_SYMBOL_VERSIONS = "MPIDBG {}; GLIBC_2.2.5 {}; GLIBC_2.17 {}; GLIBC_2.34 {};"
# These are optimised as one, so that a message's wrapper is a single function. It takes in all that
# it calls of them, so rare work stays outside. The build fails if a pattern matches nothing.
_FAST_PATH = """
    base/map.c base/range_index.c stack/site_cache.c stack/frame_lifetime.c heap/region.c
    mpi/call.c comms/comm.c record/*buffer*.c record/*request*.c record/message_counts.c
    check/*.c watch/watch_events.c entry/mpi_wait.c entry/mpi_test.c
""".split()
# Packing neighbouring fields into vectors only lengthens that path.
_INLINING = ["-flto=2", "-fno-tree-slp-vectorize"]

_MPI_HEADERS = """\
#include <mpi.h>
#ifdef OPEN_MPI
#include <mpi-ext.h>
#endif
"""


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
    generators = [PACKAGE / "model/calls.py", PACKAGE / "model/elements.py"]
    generators += sorted(Path(__file__).parent.glob("*.py"))
    for source in (*sorted(SHIM_SOURCES.glob("*/*.[ch]")), *generators):
        digest.update(source.read_bytes())
    return digest.hexdigest()[:20]


def _run(command: Sequence[str | Path], work: Path) -> str:
    environment = {**os.environ, "TMPDIR": str(work), "LD_PRELOAD": "", "LC_ALL": "C"}
    _log.debug("running %s", shlex.join(map(str, command)))
    done = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, env=environment, cwd=work
    )
    if done.stderr:
        _log.debug("%s", os.fsdecode(done.stderr))
    if done.returncode != 0:
        lines = os.fsdecode(done.stderr).splitlines() or [f"status {done.returncode}"]
        cause = next((line for line in lines if "error" in line.lower()), lines[0])
        raise MpidbgError(f"the shim did not build: {cause}")
    return os.fsdecode(done.stdout)


def write_generated(toolchain: Toolchain, work: Path) -> list[str]:
    """Puts the generated sources into `work`, and returns the flags to compile the shim with."""
    from . import events, wrappers

    (work / "mpi_headers.h").write_text(_MPI_HEADERS)
    header = _run([toolchain.compiler, *toolchain.flags, "-E", "-dD", "mpi_headers.h"], work)
    for name, text in wrappers.generate(header).items():
        (work / name).write_text(text)
    (work / "events.c").write_text(events.generate(SHIM_SOURCES))
    folders = "-iquote", str(SHIM_SOURCES), "-iquote", str(work)
    return [*C_FLAGS, *toolchain.flags, *folders, "-include", "base/old_libc.h"]


def _make_stubs(compiler: str, work: Path) -> list[str]:
    """Returns the linker's words for them."""

    def path_of(library: str) -> str:
        return _run([compiler, f"-print-file-name={library}"], work).strip()

    exports: list[libc_stubs.Export] = []
    loader = Elf(path_of(libc_stubs.LIBC)).needed()
    for library in (*libc_stubs.LIBRARIES, *loader):
        exports += libc_stubs.exports_in(_run(["objdump", "-T", path_of(library)], work), library)
    for library, assembly, versions in libc_stubs.stub_sources(exports):
        (work / "stub.s").write_text(assembly)
        (work / "stub.versions").write_text(versions)
        flags = "-shared", "-nostdlib", f"-Wl,-soname,{library},--version-script=stub.versions"
        _run([compiler, *flags, "stub.s", "-o", f"{library}.stub"], work)
    return [
        "-Wl,--no-as-needed",
        *(f"{library}.stub" for library in libc_stubs.LIBRARIES),
        "-Wl,--as-needed",
        *(f"{library}.stub" for library in loader),
    ]


def _fast_sources() -> Iterator[Path]:
    for pattern in _FAST_PATH:
        if not (found := list(SHIM_SOURCES.glob(pattern))):
            raise MpidbgError(f"the shim did not build: it has no source {pattern}")
        yield from found


def _compile(toolchain: Toolchain, work: Path, inlining: list[str]) -> None:
    from concurrent.futures import ThreadPoolExecutor

    flags = [*write_generated(toolchain, work), *_UNWIND_FLAGS, "-pipe", "-c"]

    def compile_one(file: Path) -> None:
        own_flags = inlining if file in fast_path else []
        target = f"{file.parent.name}-{file.stem}.o"  # two folders may have the same name
        _run([toolchain.compiler, *flags, *own_flags, file, "-o", target], work)

    fast_path = {work / "fast_wrappers.c", work / "events.c", *_fast_sources()}
    sources = sorted({*fast_path, *work.glob("*.c"), *SHIM_SOURCES.glob("*/*.c")})
    with ThreadPoolExecutor(min(8, len(os.sched_getaffinity(0)))) as pool:
        list(pool.map(compile_one, sources))
    (work / "versions").write_text(_SYMBOL_VERSIONS)
    link = [
        *C_FLAGS,
        *_UNWIND_FLAGS,
        *inlining,
        *_LINK_FLAGS,
        "-Wl,--version-script=versions",
        *sorted(map(str, work.glob("*.o"))),
        *_make_stubs(toolchain.compiler, work),
        *_LIBRARIES,
    ]
    _run([toolchain.compiler, *link, "-o", LIBRARY_NAME], work)


def _build(toolchain: Toolchain, target: Path) -> None:
    target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix="build-") as folder:
        work = Path(folder)
        try:
            _compile(toolchain, work, _INLINING)
        except MpidbgError:  # some clusters' compilers lack the linker's plugin for that
            _compile(toolchain, work, [])
        # In one step, since many jobs of an array may all be building it.
        os.replace(work / LIBRARY_NAME, target)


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
            os.posix_fallocate(probe.fileno(), 0, 8 << 20)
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
