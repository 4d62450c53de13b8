"""Every call in each mpi.h is wrapped, or listed with the reason why not."""

import re
from pathlib import Path

import pytest

from mpidbg.build.compiler import write_generated
from mpidbg.build.parameters import handles_of, outputs_of
from mpidbg.build.prototypes import UNWRAPPED, declared_calls, why_unwrapped
from mpidbg.build.shim import shim_for
from mpidbg.build.toolchain import toolchain_of
from mpidbg.build.wrappers import generate
from tests.support.machine import MPICH_5, OPEN_MPI_5, ROOT
from tests.support.mpi import MPI, mpi_tool
from tests.support.processes import run

ALL_MPIS = "openmpi", OPEN_MPI_5, "mpich", MPICH_5


def prepared(mpi):
    """The command that compiles the shim's sources, and the preprocessed mpi.h."""
    toolchain = toolchain_of(mpi_tool("mpicc", mpi))
    command = [toolchain.compiler, *write_generated(toolchain, Path.cwd())]
    header = run([toolchain.compiler, *toolchain.flags, "-E", "-dD", "mpi_headers.h"]).stdout
    return command, header


def calls_by_the_compiler(command):
    """So that a prototype that our own pattern misses is still asked for."""
    run([*command, "-fsyntax-only", "-aux-info", "declared", "-xc", "mpi_headers.h"])
    return set(re.findall(r"extern [\w *]*?\b(MPIX?_\w+) \(", Path("declared").read_text()))


def test_each_call_is_wrapped_or_has_a_reason():
    excused = set()
    for mpi in ALL_MPIS:
        calls = calls_by_the_compiler(prepared(mpi)[0])
        wrapped = set(re.search(r'CALL_NAMES "\? (.*)"', Path("calls.h").read_text())[1].split())
        assert len(calls) > 400 and wrapped <= calls
        assert {name for name in calls - wrapped if not why_unwrapped(name)} == set(), mpi
        excused |= calls - wrapped
        if mpi == MPI:
            symbols = run(["nm", "-D", "--defined-only", shim_for(mpi_tool("mpicc"), print)]).stdout
            assert wrapped | {f"P{name}" for name in wrapped} <= set(symbols.split())
    unused = [p for p in UNWRAPPED if not any(re.fullmatch(p, name) for name in excused)]
    assert unused == []


def test_a_vendors_prototypes_do_not_break_the_build():
    """Intel MPI declares these without const."""
    command, header = prepared(MPICH_5)
    pattern = r"(MPI_Request_get_status_\w+\(int \w+, )const "
    header, changes = re.subn(pattern, r"\1", header)
    assert changes == 6
    for name, text in generate(header).items():
        Path(name).write_text(text)
    done = run([*command, "-fsyntax-only", "-Werror", ROOT / "cshim/entry/mpi_wait.c"])
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("mpi", [OPEN_MPI_5, MPICH_5])
def test_the_rules_understand_the_prototypes(mpi):
    declared = declared_calls(prepared(mpi)[1])

    def uses(name):
        return " ".join(handle.use for handle in handles_of(name, declared[name]))

    def counts(name):
        arrays = (one for one in outputs_of(name, declared[name]) if one.count_at >= 0)
        return {one.position: one.count_at for one in arrays}

    assert uses("MPI_Igatherv") == "SENDS RECEIVES READS LENDS"
    assert uses("MPI_Send_init") == "MOVES READS MAKES"
    assert uses("MPI_Intercomm_create") == "READS MAKES"
    assert uses("MPI_File_get_view") == "READS SHARES SHARES"
    assert uses("MPI_Type_set_attr") == "READS"
    assert counts("MPI_Type_get_contents") == {4: 1, 5: 2, 6: 3}
    assert counts("MPI_Cart_coords") == {3: 2}
    assert counts("MPI_Testsome") == {1: 0, 3: 0, 4: 0}
    assert counts("MPI_Waitany") == {1: 0}
    assert counts("MPI_Group_range_incl") == counts("MPI_Comm_spawn") == {}
