"""Compiles and links the shim in a work folder."""

from __future__ import annotations

import logging
import os
import shlex
import subprocess
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ..errors import MpidbgError
from ..model.launcher_names import DAEMONS, LAUNCHERS
from ..paths import SHIM_SOURCES
from ..read.symbols.elf import Elf
from . import events, libc_stubs, wrappers
from .toolchain import Toolchain

_log = logging.getLogger(__name__)

C_FLAGS = ("-std=gnu11", "-D_GNU_SOURCE", "-O2", "-fPIC", "-fvisibility=hidden", "-fno-plt")
# The shim's frames must let C++ exceptions from error handlers through, and gdb unwind.
_CODE_FLAGS = ("-fasynchronous-unwind-tables", "-g")
# A private unwinder: preloading the system's libgcc_s would hide a newer one from the program.
_LIBRARIES = ("-lgcc", "-lgcc_eh", "-l:libc_nonshared.a")
_LINK_FLAGS = (
    *("-shared", "-nodefaultlibs", "-Wl,-z,defs,-z,now,--exclude-libs,ALL"),
    "-Wl,-z,nopack-relative-relocs",  # which some linkers do by default, for glibc 2.36 and later
)
# For entry/libc_versions.h. The loader would give the first to callers that name no version.
_SYMBOL_VERSIONS = "MPIDBG {}; GLIBC_2.2.5 {}; GLIBC_2.17 {}; GLIBC_2.34 {};"
# These are optimised as one, so that a message's wrapper is a single function. It takes in all that
# it calls of them, so rare work stays outside. The build fails if one of them is missing.
_FAST_PATH = """
    base/map.c base/range_index.c stack/site_cache.c stack/frame_lifetime.c heap/region.c
    mpi/call.c comms/comm.c record/message_counts.c record/counter.c record/channel.c
    record/buffer.c record/buffer_events.c record/active_buffers.c record/rma_lists.c
    record/area.c record/clearance.c record/plan*.c record/request_list.c mpi/session.c
    record/request.c record/request_post.c record/request_end.c record/proxy_request.c
    check/*.c numbers/number_events.c watch/watch_events.c entry/mpi_wait.c entry/mpi_test.c
    record/joined_operations.c order/order_events.c
    mpi/parameters.c entry/light_calls.c trace/trace_events.c
""".split()
# Packing neighbouring fields into vectors only lengthens that path. A function that is merged with
# its twin takes nothing in. Following each variable through so much inlining lengthens the build.
_INLINING = ["-flto=2", "-fno-tree-slp-vectorize", "-fno-ipa-icf", "-fno-var-tracking-assignments"]

_MPI_HEADERS = """\
#include <mpi.h>
#ifdef OPEN_MPI
#include <mpi-ext.h>
#endif
"""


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
    (work / "mpi_headers.h").write_text(_MPI_HEADERS)
    header = _run([toolchain.compiler, *toolchain.flags, "-E", "-dD", "mpi_headers.h"], work)
    for name, text in wrappers.generate(header).items():
        (work / name).write_text(text)
    (work / "events.c").write_text(events.generate(SHIM_SOURCES))
    launchers = ", ".join(f'"{name}"' for name in (*LAUNCHERS, *DAEMONS))
    (work / "launcher_names.h").write_text(f"#define LAUNCHER_NAMES {launchers}\n")
    folders = "-iquote", str(SHIM_SOURCES), "-iquote", str(work)
    return [*C_FLAGS, *toolchain.flags, *folders, "-include", "base/old_libc.h"]


def _make_stubs(toolchain: Toolchain, work: Path) -> list[str]:
    """Returns the linker's words for the stubs of libc's libraries."""
    compiler = toolchain.compiler

    def path_of(library: str) -> str:
        return _run([compiler, f"-print-file-name={library}"], work).strip()

    exports: list[libc_stubs.Export] = []
    loader = Elf(path_of(libc_stubs.LIBC)).needed()
    for library in (*libc_stubs.LIBRARIES, *loader):
        listing = _run([toolchain.objdump, "-T", path_of(library)], work)
        exports += libc_stubs.exports_in(listing, library)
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


def _compile(toolchain: Toolchain, work: Path, inlining: list[str], output: str) -> None:
    flags = [*write_generated(toolchain, work), *_CODE_FLAGS, "-pipe", "-c"]

    def compile_one(file: Path) -> None:
        own_flags = inlining if file in fast_path else []
        if file.parent == work and file not in fast_path:
            own_flags = ["-g1"]  # hundreds of like wrappers are not worth the time for variables
        target = f"{file.parent.name}-{file.stem}.o"  # two folders may have the same name
        _run([toolchain.compiler, *flags, *own_flags, file, "-o", target], work)

    fast_path = {work / "fast_wrappers.c", work / "events.c", *_fast_sources()}
    sources = sorted({*fast_path, *work.glob("*.c"), *SHIM_SOURCES.glob("*/*.c")})
    with ThreadPoolExecutor(min(8, len(os.sched_getaffinity(0)))) as pool:
        list(pool.map(compile_one, sources))
    (work / "versions").write_text(_SYMBOL_VERSIONS)
    link = [
        *C_FLAGS,
        *_CODE_FLAGS,
        *inlining,
        *_LINK_FLAGS,
        "-Wl,--version-script=versions",
        *sorted(map(str, work.glob("*.o"))),
        *_make_stubs(toolchain, work),
        *_LIBRARIES,
    ]
    _run([toolchain.compiler, *link, "-o", output], work)


def _private_names(toolchain: Toolchain, work: Path, library: str) -> set[str]:
    rows = (line.split() for line in _run([toolchain.objdump, "-t", library], work).splitlines())
    return {row[-1] for row in rows if row[1:3] in (["l", "F"], ["l", "O"])}


def compile_shim(toolchain: Toolchain, work: Path, library: str, debug_copy: str) -> None:
    """Leaves both files in `work`. They have the same code, but only the copy has our own names.

    With debug information, the user's `step` would enter our wrappers, `break comm.c:40` would stop
    in them too, and `print level` would show a variable of ours. Even a bare symbol would catch
    `break exchange`. So the library that is preloaded has only symbols, and those have a prefix.
    """
    try:
        _compile(toolchain, work, _INLINING, debug_copy)
    except MpidbgError:  # some clusters' compilers lack the linker's plugin for that
        _compile(toolchain, work, [], debug_copy)
    names = _private_names(toolchain, work, debug_copy)
    (work / "names").write_text("".join(f"{name} mpidbg__{name}\n" for name in sorted(names)))
    _run([toolchain.objcopy, "--strip-debug", "--redefine-syms=names", debug_copy, library], work)
