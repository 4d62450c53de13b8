"""The line of an MPI call is its own, even where the compiler's line table says otherwise."""

import random
import re
from pathlib import Path

import pytest

from tests.support.binaries import calls_in, frames_at
from tests.support.commands import checked
from tests.support.mpi import mpi_tool, mpirun
from tests.support.processes import run
from tests.support.programs import at, place

STATEMENTS = (
    "call MPI_Barrier(comm, e)",
    "CALL mpi_barrier (comm, e) ! call MPI_Wait",
    "call MPI_Barrier(comm, &\n e)",
    "call MPI_Barrier(MPI_COMM_SELF, e)",
    "if (n > 1) call MPI_Barrier(comm, e)",
    "call MPI_Comm_rank(comm, n, e)",
    "print *, 'end if; call MPI_Barrier'",
    "n = n + 1",
    "n = n + &\n 2",
)
CONSTRUCTS = (
    "if (n > 2) then\n@\nend if",
    "if (n > 2 .and. &\n n < 9) then\n@\nelse if (n > 3) then\n@\nelse\n@\nendif",
    "do i# = 1, n\n@\nend do",
    "do # i# = 1, n\n@\n# continue",
    "name#: do while (n < 5)\n@\nend do name#",
    "select case (n)\ncase (1)\n@\ncase default\n@\nend select",
    "block\n@\nend block",
    "associate (m => n)\n@\nend associate",
    "do\n@\nif (n > 4) exit\nenddo",
)


def statements(generator, depth):
    parts = []
    for _ in range(generator.randint(1, 3)):
        if depth and generator.random() < 0.5:
            construct = generator.choice(CONSTRUCTS).replace(
                "#", str(generator.randrange(1, 10**5))
            )
            parts.append(re.sub("@", lambda _: statements(generator, depth - 1), construct))
        else:
            parts.append(generator.choice(STATEMENTS))
    return "\n".join(parts)


@pytest.mark.parametrize("module", ["mpi", "mpi_f08"])
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_fortran_calls_in_random_constructs(module, ending):
    generator = random.Random(module + ending)
    comm = "integer" if module == "mpi" else "type(MPI_Comm)"
    head = f"(comm, n)\nuse {module}\n{comm} :: comm\ninteger :: n, e\n"
    text = "".join(f"subroutine s{i}{head}{statements(generator, 3)}\nend\n" for i in range(25))
    Path("calls.f90").write_bytes(text.replace("\n", ending).encode())
    built = run(
        [mpi_tool("mpif90"), "-g", "-O0", "-w", "-shared", "-fPIC", "calls.f90", "-o", "calls.so"]
    )
    assert built.returncode == 0, built.stderr
    calls, lines = calls_in("calls.so", "mpi_barrier"), text.split("\n")
    given = frames_at("calls.so", [address - 1 for address in calls], exact=True)
    found = [frames[0].line for frames in frames_at("calls.so", calls)]
    pattern = re.compile(r"(if \S+ > 1\) )?call mpi_barrier", re.IGNORECASE)
    truth = [number for number, line in enumerate(lines, 1) if pattern.match(line)]
    assert len(truth) == len(calls) > 50
    missed = [
        (number, frames[0].line)
        for frames, number, true in zip(given, found, truth)
        if number - (lines[number - 1] == " e)") != true
    ]
    assert len(missed) < len(calls) / 30 and all(number == before for number, before in missed)


@pytest.mark.parametrize("optimisation", ["-O0", "-O2"])
@pytest.mark.parametrize("name", ["lost_lines.f90", "tail_calls.c"])
def test_a_deadlock_is_shown_on_the_calls_own_lines(build, name, optimisation):
    outcome = checked(mpirun(2, build(name, optimisation)))
    waits = [where for where in outcome.findings[0]["locations"] if where["role"] == "waits"]
    shown = set(map(place, waits))
    assert shown == {at(name, "WAIT"), at(name, "BARRIER")}, outcome.stderr


def test_a_jump_through_a_pointer_blames_no_other_line(build):
    outcome = checked(mpirun(2, build("tail_calls.c", "-O2"), "choose"))
    assert at("tail_calls.c", "CHOSEN") in map(place, outcome.findings[0]["locations"])


def test_without_libdw_findings_have_functions_and_the_report_says_why(build):
    outcome = checked(mpirun(2, build("tail_calls.c", "-O0")), env={"MPIDBG_LIBDW": "nonesuch"})
    waits = outcome.findings[0]["locations"]
    assert outcome.kinds == ["deadlock"] and all(w["function"] and not w["line"] for w in waits)
    assert outcome.blind.keys() == {"lines", "buffers"}
    assert outcome.stderr.count("MPIDBG_LIBDW") == 1 and "-g" not in outcome.stderr, outcome.stderr
