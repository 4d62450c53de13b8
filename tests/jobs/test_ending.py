"""A job that must end takes nothing else with it."""

import os
import shlex
from pathlib import Path

import pytest

from tests.support.commands import Background, checked
from tests.support.mpi import mpirun
from tests.support.processes import processes_marked, wait_until
from tests.support.programs import open_gate


def line(*arguments, **options):
    return shlex.join(mpirun(*arguments, **options))


@pytest.mark.parametrize("mpi", ["openmpi", "mpich"])
def test_a_script_goes_on_as_after_a_failed_job(build, mpi):
    program = build("runs_on.c", mpi=mpi)
    script = f"""
        sleep 1000 & helper=$!
        {line(2, program, "deadlock", mpi=mpi)} || echo the step failed
        kill $helper && echo the helper lived
        {line(1, program, "overwrite", mpi=mpi)}
    """
    outcome = checked(["sh", "-c", script], "--mpicc", f"mpicc.{mpi}")
    assert (outcome.status, outcome.kinds) == (66, ["deadlock", "buffer-write"]), outcome.stderr
    assert "the step failed\nthe helper lived\n" in outcome.stdout
    assert processes_marked(os.environ["TEST_MARK"]) == []


@pytest.mark.parametrize(
    ("steps", "options", "kind"),
    [
        (["catch", "deadlock"], [], "deadlock"),
        (["overwrite", "iterate"], ["--stop-on-error"], "buffer-write"),
    ],
)
def test_another_job_of_the_script_runs_on(build, steps, options, kind):
    program = build("runs_on.c")
    script = f"""
        {line(1, program, "compute")} > other.out & other=$!
        until [ -s other.out ]; do sleep 0.05; done
        {line(2, program, *steps)}
        touch go; wait $other; echo the other gave $?
    """
    outcome = checked(["sh", "-c", script], *options)
    assert (outcome.status, outcome.kinds) == (66, [kind]), outcome.stderr
    assert "the other gave 0" in outcome.stdout and "finished" not in outcome.stdout
    assert "finished with signal 0" in Path("other.out").read_text()


@pytest.mark.parametrize("start", ["exec", "command"])
def test_what_a_launcher_has_inherited_runs_on(build, start):
    job = line(2, build("runs_on.c"), "deadlock")
    later = "exec >/dev/null 2>&1; cat; until [ -e go ]; do sleep 0.05; done; touch done"
    assert checked(["bash", "-c", f"{start} {job} > >({later})"]).kinds == ["deadlock"]
    open_gate()
    wait_until(Path("done").exists, "the reader of the job's output finished")


@pytest.mark.open_mpi
def test_a_world_is_not_ended_while_another_of_its_launcher_moves(build):
    Path("unfinished").mkdir()
    loopback = {"OMPI_MCA_btl": "self,vader,tcp", "OMPI_MCA_btl_tcp_if_include": "lo"}
    job = Background(mpirun(1, build("spawns_stuck.c")), env=loopback)
    job.wait_for(lambda: "[deadlock]" in job.stderr, "the child's deadlock was told")
    assert "ending the job" not in job.stderr
    open_gate()
    outcome = job.finish()
    assert (outcome.status, outcome.kinds, Path("unfinished").exists()) == (66, ["deadlock"], False)
