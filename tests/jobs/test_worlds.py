"""Which processes form one job."""

import os
import shlex
import shutil
from pathlib import Path

import pytest

from tests.support.commands import Background, checked
from tests.support.machine import MPICH_5, OPEN_MPI_5
from tests.support.mpi import mpi_tool, mpirun
from tests.support.processes import run
from tests.support.programs import open_gate

PROGRAM = "own_collective.c"


def worlds_of(outcome):
    worlds = {}
    for rank in outcome.report["ranks"]:
        worlds.setdefault(rank["world"], []).append(rank["rank"])
    return list(worlds.values())


def both_at_once(first, second, ranks, *options, env=None):
    script = f"{shlex.join(first)} & {shlex.join(second)}; wait"
    job = Background(["sh", "-c", script], *options, env=env).ready(ranks)
    open_gate()
    return job.finish()


@pytest.mark.parametrize("sizes", [(3, 2), (2, 2)])
def test_launches_that_share_a_job_id(build, sizes):
    program = build(PROGRAM, mpi="mpich")
    first = mpirun(sizes[0], program, "broadcast_and_wait", mpi="mpich")
    second = mpirun(sizes[1], program, "reduce_and_wait", mpi="mpich")
    stale = {"PMI_JOBID": "4242", "PMIX_NAMESPACE": "outer", "OMPI_COMM_WORLD_RANK": "5"}
    mpicc = "--mpicc", mpi_tool("mpicc", "mpich")
    outcome = both_at_once(first, second, sum(sizes), *mpicc, env=stale)
    outcome.assert_clean()
    assert outcome.blind == {} and worlds_of(outcome)[-1] in ([0, 1], [0, 1, 2])


@pytest.mark.parametrize("mpi", [MPICH_5, OPEN_MPI_5], ids=os.path.basename)
def test_a_spawned_world_is_a_job_of_its_own(build, mpi):
    command = mpirun(1 + (mpi == MPICH_5), build(PROGRAM, mpi=mpi), "spawn", mpi=mpi)
    env = {"OMPI_MCA_btl": "self,tcp", "OMPI_MCA_btl_tcp_if_include": "lo"}
    outcome = checked(command, env=env)
    outcome.assert_clean()
    assert "cannot be told apart" not in outcome.stderr and "were seen" not in outcome.stderr
    assert worlds_of(outcome)[-1] == ([0, 1] if mpi == MPICH_5 else [0])


def test_programs_that_each_rank_runs_in_turn(build):
    program = build(PROGRAM, mpi=MPICH_5)
    script = f"{program} broadcast; {program} reduce; {program} deadlock"
    command = mpirun(2, "sh", "-c", script, options=["-pmi-port"], mpi=MPICH_5)
    outcome = checked(command, "--mpicc", mpi_tool("mpicc", MPICH_5))
    assert outcome.kinds == ["deadlock"] and worlds_of(outcome)[-1] == [0, 1]


def test_jobs_that_cannot_be_told_apart_are_not_compared(build):
    """A wrapper gives both launches the variables of one step."""
    program = build(PROGRAM, mpi="mpich")
    wrapper = "sh", "-c", 'PALS_APID=7 "$@"; true', "sh", str(program)
    first = mpirun(2, *wrapper, "broadcast_and_wait", mpi="mpich")
    second = mpirun(2, *wrapper, "reduce_and_wait", mpi="mpich")
    outcome = both_at_once(first, second, 4, "--mpicc", mpi_tool("mpicc", "mpich"))
    outcome.assert_clean()
    assert "cannot be told apart" in outcome.blind["collectives"][0]


@pytest.fixture
def named(build):
    """What a process is told by a launcher that has `outer` in its own environment."""
    program = build("show_world.c", "-D_GNU_SOURCE", mpi=None)

    def name(own, outer="", launcher="sh", arguments=()):
        Path(launcher).unlink(missing_ok=True)
        Path(launcher).symlink_to(shutil.which("sh"))
        script = f"{own} {program}; true"
        return run(["env", *outer.split(), f"./{launcher}", "-c", script, *arguments]).stdout

    return name


OUTER = "PMIX_NAMESPACE=outer PMIX_RANK=9 PALS_APID=outer FLUX_JOB_ID=outer SLURM_STEP_ID=99"
LAUNCHERS = {
    "Open MPI": "PMIX_NAMESPACE={step} PMIX_RANK={rank} OMPI_COMM_WORLD_SIZE=2",
    "Slurm's pmi2": "SLURM_JOB_ID=4 SLURM_STEP_ID={step} PMI_JOBID=4.{step} PMI_RANK={rank}",
    "Slurm's pmix": "SLURM_STEP_ID={step} PMIX_NAMESPACE=slurm.pmix.4.{step} PMIX_RANK={rank}",
    "cray_shasta": "SLURM_STEP_ID={step} PMI_JOBID=4 PALS_APID=4.{step} PALS_RANKID={rank}",
    "PALS": "PALS_APID=ab-{step} PALS_RANKID={rank} PMI_RANK={rank}",
    "Flux": "FLUX_JOB_ID=f{step} FLUX_TASK_RANK={rank} PMI_RANK={rank}",
}


@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_a_launchers_steps_have_names_of_their_own(named, launcher):
    def seen(step, rank, outer):
        place, name = named(LAUNCHERS[launcher].format(step=step, rank=rank), outer).split(" ", 1)
        assert place.startswith(f"{rank}/")
        return name

    # A rank on another node has another parent, and need not inherit the same.
    assert seen(1, 0, OUTER) == seen(1, 1, "") != seen(2, 0, OUTER)


def test_intels_hydra(named):
    def seen(uuid, group):
        outer = f"{OUTER} I_MPI_HYDRA_UUID={uuid} HYDRA_BSTRAP_PGID={group}"
        return named("PMI_RANK=1 PMI_SIZE=2", outer, "hydra_pmi_proxy")

    assert seen("a", 0) == seen("a", 0) and seen("a", 0).startswith("1/2 ")
    assert len({seen("a", 0), seen("a", 1), seen("b", 0)}) == 3


def test_processes_without_a_launcher_are_each_alone(named):
    assert named("", "SLURM_JOB_ID=4 SLURM_PROCID=0") != named("", "SLURM_JOB_ID=4 SLURM_PROCID=0")
