"""The programs of tests/cases with the aarch64 shim, under QEMU. `make matrix` runs this file."""

import os
import re
from pathlib import Path

import pytest

from mpidbg.build.compiler import compile_shim
from mpidbg.build.shim import DEBUG_COPY_NAME, LIBRARY_NAME
from mpidbg.build.toolchain import Toolchain
from tests.support.commands import checked
from tests.support.machine import TESTS
from tests.support.mpi import mpi_tool, mpirun
from tests.support.processes import locked, run
from tests.support.programs import at, place

PREFIX = os.environ["TEST_AARCH64_MPI"]
TOOLS = os.environ["TEST_CC"].removesuffix("gcc")
EMULATOR = os.environ["TEST_EMULATOR"].split()

CASES = {
    path.name: case
    for path in sorted(TESTS.glob("cases/*.c*"))
    if "options"
    not in (case := dict(re.findall(r"(\w+)=(\S+)", path.read_text().partition("\n")[0])))
    # Level watch and crashes need registers, which the reader takes for this machine's.
    if case["expect"] not in ("buffer-read", "buffer-write", "crash")
    if case["expect"] != "out-of-memory"  # QEMU ignores a limit on the address space
}


@pytest.fixture(scope="module")
def shim(_run_folder):
    folder = _run_folder / "aarch64"
    toolchain = Toolchain(
        TOOLS + "gcc", [f"-I{PREFIX}/include"], TOOLS + "objdump", TOOLS + "objcopy"
    )
    with locked(folder):
        if not (folder / LIBRARY_NAME).exists():
            compile_shim(toolchain, folder, LIBRARY_NAME, DEBUG_COPY_NAME)
    return folder / LIBRARY_NAME


@pytest.mark.parametrize("name", CASES)
def test_case(shim, name):
    case, program = CASES[name], Path("program").absolute()
    # Some variables of optimised code are judged only by reading x86-64 instructions.
    optimisation = "-O0" if case["expect"] == "variable-mismatch" else "-O2"
    compiler = TOOLS + ("gcc" if name.endswith(".c") else "g++")
    linking = f"{PREFIX}/lib/libmpi.so.12", f"-Wl,-rpath,{PREFIX}/lib", "-fopenmp", "-lm"
    flags = (
        "-g",
        optimisation,
        f"-I{PREFIX}/include",
        f"-I{TESTS}/programs",
        *case.get("flags", "").split(),
    )
    built = run([compiler, *flags, TESTS / "cases" / name, *linking, "-o", program])
    assert built.returncode == 0, built.stderr
    rank = (
        "env",
        "-u",
        "LD_PRELOAD",
        *EMULATOR,
        "-E",
        f"LD_PRELOAD={shim}:{os.environ['TEST_PRELOAD']}",
        program,
    )
    options = ["--sync-sends"] if case["expect"] == "unsafe-send" else []
    outcome = checked(mpirun(case["ranks"], *rank), "--mpicc", mpi_tool("mpicc"), *options)
    if case["expect"] == "clean":
        outcome.assert_clean()
        assert all(rank["level"] == "check" for rank in outcome.report["ranks"]), outcome.stderr
        assert outcome.report["ranks"], outcome.stderr
    else:
        assert (outcome.status, outcome.kinds[:1]) == (66, [case["expect"]]), outcome.stderr
        assert at(name, "BUG") in map(place, outcome.findings[0]["locations"][:2]), outcome.stderr
