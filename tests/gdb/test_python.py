"""Python ranks at the prompt. `make matrix` runs this on every version."""

from pathlib import Path

import pytest

import mpidbg
from mpidbg.errors import MpidbgError
from mpidbg.read.cpython.frames import interpreter_in
from mpidbg.read.memory.space import LiveSpace
from tests.support.commands import MPIDBG, Background, checked
from tests.support.debugger import gdb_answers
from tests.support.mpi import mpirun
from tests.support.processes import run
from tests.support.programs import at, line_of, open_gate
from tests.support.started import started

HEAT, REPORT = "python_heat.py", "python_heat_report.py"
TOTALS = ["rank 0 has 1.96630859375", "rank 1 has 298.03369140625"]  # as without mpidbg


def both_at(marker, program=HEAT):
    return f"ranks 0-1 at {at(program, marker)}\n"


def test_breakpoints_steps_and_variables_from_the_start(build):
    script = [
        ("mpi next", "comm = MPI.COMM_WORLD"),
        (f"mpi break {at(HEAT, 'COMMENT')} if step == 3", f"at {at(HEAT, 'CHANGE')} if step"),
        (f"mpi break {REPORT}:write", f"at {at(REPORT, 'WRITE')}, on ranks 0-1"),
        ("mpi continue", both_at("CHANGE")),
        ("mpi bt", f"{at(HEAT, 'RELAX')} in solve()"),
        ("mpi all print step", "ranks 0-1: 3    [in solve()]"),
        ("mpi all print u[-1] + rank", "rank 0: 0.0"),
        ("mpi all print settings", "first difference at ['marks'][250]: 1 on rank 1, 0 on rank 0"),
        ("mpi all print time", "<module time>"),  # and not libc's function
        ("mpi all print nothing", "ranks 0-1: no Python frame has a variable nothing"),
        ("mpi all info locals", "shape=(300,), dtype=float64)\n  dt = 0.25"),
        ("mpi all -f solve info args", "ranks 0-1: steps = 6"),
        ("mpi all print comm.rank, comm.Get_size()", "rank 1: (1, 2)"),
        ("mpi all list", f"=> {line_of(HEAT, 'CHANGE')}      change = "),
        ("mpi all set var step = 1", "step is a Python variable, which cannot be changed"),
        ("mpi compare dt*rank", "is 0.0 on rank 0, and 0.25 on rank 1"),
        ("mpi array u[1:3]", "2 float64"),
        ("mpi next 2", both_at("UPDATE")),
        ("mpi until", both_at("RETURN")),
        ("mpi finish", both_at("STEPS")),
        ("mpi step 2", both_at("EXCHANGE")),
        ("mpi next", both_at("GHOST")),
        (f"mpi tbreak {line_of(HEAT, 'EXCHANGE')}", "temporary breakpoint 3"),
        ("mpi continue", both_at("EXCHANGE")),
        ("mpi all print step", "ranks 0-1: 5"),
        ("mpi continue", both_at("WRITE", REPORT)),  # in a new thread, and a new module
        ("mpi all print total > 2", "rank 0: False\nrank 1: True"),
        ("mpi continue", "ranks 0-1 ended"),
    ]
    refused = {
        f"mpi break {HEAT}:999": "has no code at or after line 999",
        f"mpi break {HEAT}:relax if nonsense": "has no variable nonsense",
        f"mpi break {HEAT}:relax if dt = 1": "dt = 1 is no Python expression",
    }
    commands = [*refused, *(command for command, _ in script)]
    answers, done = started(mpirun(2, build(HEAT)), *commands)
    for (command, words), answer in zip(script, answers[1 + len(refused) :]):
        assert words in answer, (command, answer, done.stderr)
    assert all(words in done.stderr for words in refused.values()), done.stderr
    assert all(total in done.stdout for total in TOTALS)


def test_a_thread_outside_mpi_is_read_and_stopped_and_then_runs_as_before(build):
    job = Background(mpirun(2, build(HEAT), "go")).ready(1)
    job.wait_for(lambda: job.snapshot().ranks[0].lead_thread.call, "rank 0 waited")
    stacks, _, stop, turns, _, _, next_turns = gdb_answers(
        job.pid,
        "mpi bt",
        f"mpi break -r 1 {at(HEAT, 'IDLE')} if turns % 5 == comm.rank",
        "mpi continue -r 1",
        "mpi all -r 1 print turns",
        "mpi break -r 1 never_imported.py:3",
        "mpi continue -r 1",
        "mpi all -r 1 print turns",
    )
    assert "in idle()" in stacks and "in exchange()" in stacks and "interpreter" not in stacks
    assert f"rank 1 at {at(HEAT, 'IDLE')}" in stop
    assert int(next_turns.split()[-1]) == int(turns.split()[-1]) + 5
    pid = job.rank_pids[1]
    job.wait_for(
        lambda: 0 in interpreter_in(LiveSpace(pid)).trace_functions().values(), "the tracing ended"
    )
    waiting = mpidbg.open(job.pid).ranks[0]
    assert waiting.eval("settings['dt'], u[:2]") == (0.25, [0.0, 0.0])
    with pytest.raises(MpidbgError, match="would take a call into the rank"):
        waiting.eval("relax(u, 1)")
    open_gate()
    outcome = job.finish()
    outcome.assert_clean()
    assert sorted(outcome.stdout.splitlines()) == [*TOTALS, "ready"]


def test_cores_have_the_frames_and_variables(build):
    command = mpirun(2, build("python_failures.py"), "fault")
    checked(command, "--cores", "--report-dir", Path().absolute(), env={"API_TOKEN": "none"})
    (cores,) = Path().glob("*.cores")
    commands = "mpi all print sizes['cells']", "mpi bt", "mpi all print MPI.COMM_WORLD.size"
    options = [word for command in commands for word in ("-ex", command)]
    shown = run([*MPIDBG, "attach", cores, "-nx", "-batch", *options]).stdout
    assert "rank 0: no Python frame has a variable sizes\nrank 1: [1, 2]" in shown, shown
    assert f"{at('python_failures.py', 'FAULT')} in fail()" in shown
    assert "ranks 0-1: 2" in shown, shown
