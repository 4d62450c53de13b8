"""The programs of tests/cases with the aarch64 shim, under QEMU. `make matrix` runs this file."""

import os
import re

import pytest

from mpidbg.build.compiler import compile_shim
from mpidbg.build.shim import DEBUG_COPY_NAME, LIBRARY_NAME
from mpidbg.build.toolchain import Toolchain
from tests.support.commands import checked
from tests.support.machine import ROOT, TESTS
from tests.support.mpi import mpi_tool, mpirun
from tests.support.processes import locked, run
from tests.support.programs import at, place, source

PREFIX = os.environ["TEST_AARCH64_MPI"]
TOOLS = os.environ["TEST_CC"].removesuffix("gcc")
EMULATOR = os.environ["TEST_EMULATOR"].split()
WATCH = "--level=watch"

# QEMU ignores a limit on the address space, and has no floating-point traps.
BEYOND_QEMU = "out-of-memory", "nan", "uninitialized"
# The first two touch bytes that share a page with others, which takes single steps to see. The last
# needs addresses that differ between ranks, and QEMU gives each the same.
UNSEEN = "flush_wrong_rank.c", "use_before_wait.c", "aslr_function_pointer.c"
CASES = {
    path.name: case
    for path in sorted(TESTS.glob("cases/*.c*"))
    if path.name not in UNSEEN
    if (case := dict(re.findall(r"(\w+)=(\S+)", path.read_text().partition("\n")[0])))["expect"]
    not in BEYOND_QEMU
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


@pytest.fixture
def emulated(shim, _run_folder):
    """Builds a program for aarch64, and runs it under mpidbg."""

    def run_job(name, flags, ranks, *arguments, options=()):
        program = _run_folder / "aarch64-programs" / "".join([name, *flags]).replace("/", "")
        compiler = TOOLS + ("gcc" if name.endswith(".c") else "g++")
        compiling = "-g", f"-I{PREFIX}/include", f"-I{TESTS}/programs", f"-iquote{ROOT}/cshim"
        linking = f"{PREFIX}/lib/libmpi.so.12", f"-Wl,-rpath,{PREFIX}/lib", "-fopenmp", "-lm"
        with locked(program):
            if not (program / "program").exists():
                command = compiler, *compiling, *flags, source(name), *linking
                built = run([*command, "-o", program / "program"])
                assert built.returncode == 0, built.stderr
        preload = f"LD_PRELOAD={shim}:{os.environ['TEST_PRELOAD']}"
        rank = "env", "-u", "LD_PRELOAD", *EMULATOR, "-E", preload, program / "program"
        # A gdb of this machine would see only QEMU itself.
        job, env = mpirun(ranks, *rank, *arguments), {"MPIDBG_GDB": "none"}
        return checked(job, "--mpicc", mpi_tool("mpicc"), *options, env=env)

    return run_job


@pytest.mark.parametrize("name", CASES)
def test_case(emulated, name):
    case = CASES[name]
    kind = case["expect"]
    # Some variables of optimised code are judged only by reading x86-64 instructions.
    flags = "-O0" if kind == "variable-mismatch" else "-O2", *case.get("flags", "").split()
    usual = {"unsafe-send": "--sync-sends", "buffer-read": WATCH, "buffer-write": WATCH}
    options = case.get("options", usual.get(kind, "")).split()
    outcome = emulated(name, flags, case["ranks"], options=options)
    if kind == "clean":
        outcome.assert_clean()
        assert all(rank["level"] == "check" for rank in outcome.report["ranks"]), outcome.stderr
        assert outcome.report["ranks"], outcome.stderr
    else:
        assert (outcome.status, outcome.kinds[:1]) == (66, [kind]), outcome.stderr
        assert at(name, "BUG") in map(place, outcome.findings[0]["locations"][:2]), outcome.stderr


CRASHES = {
    name: (number, words)
    for name, number, words in re.findall(
        r"// ([a-z_]+) (SIG\w+) (.*)", source("crashes.c").read_text()
    )
}


# One for each signal, and for each way in which the stack is taken.
@pytest.mark.parametrize(
    "scenario",
    "null_pointer null_in_libc null_function large_array thread_recursion broken_heap"
    " failed_assertion short_file constant before_init text_for_pointer"
    " buffer_too_short".split(),
)
def test_a_crash_is_named_on_its_line(emulated, scenario):
    number, words = CRASHES[scenario]
    outcome = emulated("crashes.c", ["-w"], 2, scenario)
    assert (outcome.status, outcome.kinds) == (66, ["crash"]), outcome.stderr
    assert words in outcome.findings[0]["message"], outcome.stderr
    assert outcome.places()["crashed"] == at("crashes.c", scenario), outcome.stderr
    assert outcome.report["ranks"][1]["crash"]["signal"] == number


@pytest.mark.parametrize("own_stack", [False, True])
def test_a_handler_does_not_hide_the_fault(emulated, own_stack, monkeypatch):
    if own_stack:
        monkeypatch.setenv("OWN_STACK", "1")
    outcome = emulated("crashes.c", ["-w"], 2, "handler_exits")
    crash = outcome.report["ranks"][1]["crash"]
    assert (outcome.kinds, crash["signal"], crash["address"]) == (["crash"], "SIGSEGV", 20)
    assert place(crash["stack"][0]) == at("crashes.c", "HANDLED")


@pytest.mark.parametrize("scenario", ["middle_of_a_large_send", "one_of_many_rows"])
def test_whole_pages_are_watched(emulated, scenario):
    outcome = emulated("touches.c", ["-O1"], 2, scenario, options=[WATCH])
    (finding,) = outcome.findings
    assert outcome.status == 66 and finding["variant"] == "instruction", outcome.stderr
    assert place(finding["locations"][0]) == at("touches.c", scenario)


@pytest.mark.parametrize(
    "scenario",
    ["masked_loop", "fresh_mapping_grows", "threads_in_a_reduction", "own_fault_handler"],
)
def test_the_watch_leaves_neighbours_unharmed(emulated, scenario):
    emulated("beside.c", ["-O3"], 2, scenario, options=[WATCH]).assert_clean()
