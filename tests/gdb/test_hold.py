"""`mpidbg run --hold` keeps a failed job for gdb."""

import random
from pathlib import Path

from mpidbg.errors import DamagedError
from mpidbg.model import Job, Rank
from mpidbg.read.processes.incidents import crash_of, fault_of, read_incident
from mpidbg.read.symbols import Symbols
from mpidbg.render.overview import overview_lines
from mpidbg.snapshot.reading import finish_job
from tests.support.commands import Background, mpidbg
from tests.support.debugger import gdb_answers
from tests.support.mpi import mpirun
from tests.support.programs import at, open_gate


def assert_damage_raises_only_our_own_error(intact):
    generator, refused = random.Random(8), 0
    used = [i for i, byte in enumerate(intact[:20000]) if byte]
    symbols = Symbols(with_lines=False)
    for number in range(300):
        data = bytearray(
            intact[: generator.choice([len(intact), generator.randrange(len(intact))])]
        )
        for offset in generator.choices(used, k=20):
            data[offset : offset + 2] = generator.randbytes(2)
        (path := Path(f"{number}.crash")).write_bytes(data)
        try:
            rank = Rank(0, crash=crash_of(fault_of(read_incident(path)), 1, [], symbols))
        except DamagedError:
            refused += 1
            continue
        symbols.resolve()
        finish_job(job := Job([rank]))
        assert list(overview_lines(job)) and job.findings
    assert 0 < refused < 300


def test_hold_keeps_the_crash_for_gdb(build, state_folder):
    job = Background(mpirun(2, build("crashes.c", "-w"), "null_pointer"), "--hold")
    job.wait_for(lambda: "mpidbg attach" in job.stderr, "it was held")
    step, report = gdb_answers(job.pid, "print step", "mpi report")
    assert step == "$1 = 17\n" and report in job.stderr
    assert_damage_raises_only_our_own_error(next(state_folder.glob("*/*.crash")).read_bytes())
    job.process.terminate()
    assert job.finish().kinds == ["crash"]


def test_hold_keeps_an_error_of_fortrans_runtime(build):
    program = build("runtime_errors.f90", "-fcheck=all", "-fopenmp", "-fno-backtrace", "-O0")
    job = Background(mpirun(1, program, "text"), "--hold")
    job.wait_for(lambda: "mpidbg attach" in job.stderr, "it was held")
    assert gdb_answers(job.pid, "print cell") == ["$1 = 11\n"]
    job.process.terminate()
    assert job.finish().kinds == ["crash"]


def test_hold_keeps_a_deadlock_and_every_view_agrees(build):
    job = Background(mpirun(4, build("hangs.c"), "pair_with_bystanders"), "--hold")
    job.wait_for(lambda: "mpidbg attach" in job.stderr, "it was held")
    looked = mpidbg("inspect", job.pid)
    (in_gdb,) = gdb_answers(job.pid, "mpi hang")
    verdict = job.stderr.partition("mpidbg: the job is held")[0]
    assert looked.status == 66 and verdict in looked.stdout and verdict == in_gdb
    job.process.terminate()
    outcome = job.finish()
    assert (outcome.status, outcome.kinds, outcome.stderr.count("[deadlock]")) == (
        66,
        ["deadlock"],
        1,
    )


def test_hold_waits_for_a_debugger(build):
    open_gate()
    program = build("touches.c", "-fopenmp", "-O0")
    job = Background(mpirun(2, program, "already_pending"), "--level", "watch", "--hold")
    job.wait_for(lambda: f"mpidbg attach {job.pid}" in job.stderr, "it was held")
    assert at("touches.c", "WRITE_PENDING") in job.stderr
    assert "held at a guilty instruction" in mpidbg("inspect", job.pid).stdout
    frame, value = gdb_answers(job.pid, "mpi rank 1", "print large[1 << 19]")
    assert "WRITE_PENDING" in frame and "= 0 " in value
    outcome = job.finish()
    assert (outcome.status, outcome.stderr.count("[buffer-write]")) == (66, 1)


def overrunning(build, scenario, *options):
    command = mpirun(2, build("heap_overruns.c", "-fopenmp", "-w", "-O0"), scenario)
    return Background(command, "--redzones", "--level", "watch", *options)


def test_hold_keeps_a_rank_before_its_write_past_a_block(build):
    job = overrunning(build, "one_rank", "--hold")
    job.wait_for(lambda: f"mpidbg attach {job.pid}" in job.stderr, "it was held")
    assert "held at a guilty instruction" in mpidbg("inspect", job.pid).stdout
    frame, value = gdb_answers(job.pid, "mpi rank 1", "print cells[512] == 1")
    assert "// whole 4096" in frame and "= 0" in value
    outcome = job.finish()
    assert (outcome.status, outcome.stderr.count("[corruption]")) == (66, 1)


def test_harmless_exceptions_do_not_stop_gdb(build):
    name = "harmless_numbers.c"
    job = Background(mpirun(2, build(name, "-O0", "-fopenmp", "-lm"), "at_the_gate"), "--nans")
    commands = f"mpi break {at(name, 'past the gate')}", f"shell touch {Path.cwd()}/go"
    *_, stop = gdb_answers(job.ready(2).pid, *commands, "mpi continue")
    assert at(name, "past the gate") in stop and "SIG" not in stop
    outcome = job.finish()
    outcome.assert_clean()
    assert "nans" in outcome.blind


def test_gdb_stops_at_a_write_past_a_block_and_not_before(build):
    job = overrunning(build, "at_the_gate").ready(2)
    _, stop = gdb_answers(job.pid, f"shell touch {Path.cwd()}/go", "mpi continue")
    assert at("heap_overruns.c", "whole") in stop and "at that instruction" in stop
    assert "SIGSEGV" not in stop
    assert job.finish().kinds == ["corruption"]
