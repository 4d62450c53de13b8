"""Runs clang-tidy on the shim and on the correct test programs, with the flags that they need.

With arguments, it checks only those files.
"""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from mpidbg.build.compiler import write_generated
from mpidbg.build.toolchain import find_mpicc, toolchain_of

ROOT = Path(__file__).resolve().parents[1]
SOURCES = """
    cshim/*/*.c tests/programs/*.c tests/programs/*.cpp tests/cases/ok_*.c tests/cases/ok_*.cpp
    tests/bench/*.c tests/generator/*.c tests/real/*.c tests/shim/*.c
    gdbext/mpidbg/read/*/*.c gdbext/mpidbg/trace/*.c
""".split()

# Steps for each function. Three times as many, the default, take minutes more.
ANALYSER_BUDGET = "-Xclang -analyzer-config -Xclang max-nodes=75000".split()


def main() -> int:
    sources = [path for pattern in SOURCES for path in sorted(ROOT.glob(pattern))]
    if sys.argv[1:]:
        sources = [Path(name).absolute() for name in sys.argv[1:]]
    libraries = subprocess.check_output(
        ["pkg-config", "--cflags", "PETSc", "hdf5-openmpi"], text=True
    ).replace("-I", "-isystem")
    with tempfile.TemporaryDirectory() as usual, tempfile.TemporaryDirectory() as newer:
        toolchain = toolchain_of(find_mpicc([], None))
        usual_flags = write_generated(toolchain, Path(usual))
        # Debian's Open MPI has no sessions.
        session_flags = write_generated(toolchain_of("mpicc.mpich"), Path(newer))

        def tidy(source: Path) -> int:
            flags = session_flags if "MPI_Session" in source.read_text() else usual_flags
            if source.suffix == ".cpp":  # the shim's flags are for C
                flags = [*toolchain.flags, "-DOMPI_SKIP_MPICXX"]
            command = ["clang-tidy", "--quiet", str(source), "--", *flags]
            command += ["-Wall", "-Wextra", *ANALYSER_BUDGET]
            command += libraries.split() if source.parent.name == "real" else []
            done = subprocess.run(command, capture_output=True, text=True)
            print(done.stdout, done.stderr if done.returncode else "", sep="", end="")
            return done.returncode

        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            return int(any(list(pool.map(tidy, sources))))


if __name__ == "__main__":
    sys.exit(main())
