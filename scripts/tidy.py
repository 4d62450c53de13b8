"""Runs clang-tidy on the shim and on the correct test programs, with the flags that they need."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from mpidbg.launch.shim import write_generated
from mpidbg.launch.toolchain import find_mpicc, toolchain_of

ROOT = Path(__file__).resolve().parents[1]


def main() -> int:
    sources = [*ROOT.glob("cshim/*.c"), *ROOT.glob("tests/programs/*.c")]
    sources += [*ROOT.glob("tests/cases/ok_*.c"), *ROOT.glob("tests/bench/*.c")]
    sources += ROOT.glob("tests/generator/*.c")
    with tempfile.TemporaryDirectory() as work:
        flags = write_generated(toolchain_of(find_mpicc([], None)), Path(work))
        flags += [f"-I{ROOT}", "-Wall", "-Wextra"]

        def tidy(source: Path) -> int:
            command = ["clang-tidy", "--quiet", str(source), "--", *flags]
            done = subprocess.run(command, capture_output=True, text=True)
            print(done.stdout, done.stderr * bool(done.returncode), sep="", end="")
            return done.returncode

        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            return int(any(list(pool.map(tidy, sources))))


if __name__ == "__main__":
    sys.exit(main())
