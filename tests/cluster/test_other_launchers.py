"""Hydra across nodes, and Slurm's rarer forms. The matrix runs the first with other MPIs too."""

import json
import os
import shlex

import pytest

from tests.support.cluster import MODEST, MPIRUN_SSH, NODES, SRUN, Cluster
from tests.support.mpi import IS_MPICH, MPI, mpi_tool
from tests.support.programs import at, place

HYDRA_MPI = MPI if IS_MPICH else "mpich"
NAME = "across_nodes.c"
RUN = ["mpidbg", "run", "--json", "report.json", "--"]
SETTINGS = {"FI_PROVIDER": "tcp", "UCX_TLS": "self,tcp", "I_MPI_FABRICS": "ofi"}
SETTINGS |= {
    name: os.environ[name] for name in ("I_MPI_ROOT", "FI_PROVIDER_PATH") if name in os.environ
}


@pytest.fixture
def cluster():
    # Only the backfill scheduler starts heterogeneous jobs.
    slurm = """
SchedulerType=sched/backfill
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1,bf_interval=1
SlurmctldParameters=enable_configless
"""
    with Cluster(*([HYDRA_MPI] if "/" in HYDRA_MPI else []), slurm=slurm) as started:
        yield started


def hydra(ranks):
    return [mpi_tool("mpiexec", HYDRA_MPI), "-hosts", ",".join(NODES), "-ppn", "1", "-n", ranks]


def report(cluster):
    return json.loads((cluster.home() / "report.json").read_text())


def assert_both_named(cluster, done, hosts):
    assert done.returncode == 66, done.stdout + done.stderr
    found = {one["kind"]: set(map(place, one["locations"])) for one in report(cluster)["findings"]}
    assert found == {
        "type-mismatch": {at(NAME, "sent"), at(NAME, "received")},
        "deadlock": {at(NAME, "ring")},
    }, done.stderr
    assert [rank["host"] for rank in report(cluster)["ranks"]] == hosts


def test_hydra_over_ssh(cluster, build):
    cluster.copy_shim_in(mpi=HYDRA_MPI)
    program = cluster.copy_in(build(NAME, mpi=HYDRA_MPI, stands_alone=True))
    done = cluster.run([*RUN, *hydra(3), *MODEST, program], env=SETTINGS)
    assert_both_named(cluster, done, list(NODES))


def test_hydra_over_ssh_that_is_to_pass_on_only_some_variables(cluster, build):
    cluster.copy_shim_in(mpi=HYDRA_MPI)
    program = cluster.copy_in(build(NAME, mpi=HYDRA_MPI, stands_alone=True))
    only = "-genvlist", ",".join([*SETTINGS, "I_MPI_HYDRA_UUID"])
    launcher, *options = hydra(3)
    done = cluster.run([*RUN, launcher, *only, *options, *MODEST, program], env=SETTINGS)
    assert_both_named(cluster, done, list(NODES))


def test_hydra_in_a_batch_job(cluster, build):
    """It copies the first node's Slurm variables to the ranks of all."""
    cluster.copy_shim_in(mpi=HYDRA_MPI)
    program = cluster.copy_in(build(NAME, mpi=HYDRA_MPI, stands_alone=True))
    for way in "slurm", "ssh":
        launcher = mpi_tool("mpiexec", HYDRA_MPI), "-bootstrap", way, "-ppn", "1", "-n", "3"
        job = cluster.sbatch([*RUN, *launcher, *MODEST, program], env=SETTINGS)
        assert_both_named(cluster, job.finish(), list(NODES))


@pytest.mark.debian
def test_a_heterogeneous_slurm_job(cluster, build):
    cluster.copy_shim_in()
    program = cluster.copy_in(build(NAME))
    salloc = "salloc", "--quiet", "-N1", "-n2", ":", "-N2", "-n2"
    srun = "srun", "--mpi=pmix", *MODEST, program, ":", *MODEST, program
    done = cluster.run([*salloc, *RUN, *srun])
    assert_both_named(cluster, done, ["n1", "n1", "n2", "n3"])


@pytest.mark.debian
def test_configless_slurm(cluster, build):
    cluster.copy_shim_in()
    program = cluster.copy_in(build(NAME))
    cluster.admin("mount -t tmpfs tmpfs /etc/slurm")
    assert cluster.run(["sinfo"]).returncode
    done = cluster.run([*RUN, *SRUN, *MODEST, program], env={"SLURM_CONF_SERVER": "head"})
    assert_both_named(cluster, done, sorted(NODES * 2))


def ranks_seen_from(cluster, node, *target):
    done = cluster.run(
        ["mpidbg", "inspect", "--no-stacks", "--json", "report.json", *target], node=node
    )
    assert done.returncode in (0, 66), done.stderr
    return [rank["host"] for rank in report(cluster)["ranks"]]


@pytest.mark.debian
def test_a_job_without_the_shim_is_found_on_all_its_nodes(cluster, build):
    chain = "--mca", "routed_radix", "1"  # each daemon starts the next, as in a large job
    job = cluster.start([*MPIRUN_SSH, *chain, *MODEST, cluster.copy_in(build(NAME))]).ready(6)
    assert f"{job.pid} " in cluster.run(["mpidbg", "ps"]).stdout
    assert ranks_seen_from(cluster, "head", job.pid) == sorted(NODES * 2)
    assert ranks_seen_from(cluster, "n3") == sorted(NODES * 2)


def test_hydra_jobs_without_the_shim_are_found_on_all_their_nodes(cluster, build):
    """Intel's is made to start its daemons in a tree, as in a large job."""
    program = [*MODEST, cluster.copy_in(build(NAME, mpi=HYDRA_MPI, stands_alone=True))]
    settings = {**SETTINGS, "I_MPI_HYDRA_BRANCH_COUNT": "2"}
    job = cluster.start([*hydra(3), *program], env=settings).ready(3)
    assert f"{job.pid} " in cluster.run(["mpidbg", "ps"]).stdout
    assert ranks_seen_from(cluster, "n2") == list(NODES)
    other = cluster.start([*hydra(2), *program], node="n1", env=settings).ready(2)
    assert ranks_seen_from(cluster, "head", job.pid) == list(NODES)
    assert ranks_seen_from(cluster, "n1", other.pid) == ["n1", "n2"]
    assert "there are several jobs" in cluster.run(["mpidbg", "inspect"], node="n2").stderr


@pytest.mark.debian
def test_slurm_steps_without_the_shim_are_told_apart(cluster, build):
    program = shlex.join(map(str, [*MODEST, cluster.copy_in(build(NAME))]))
    step = "srun --mpi=pmix --overlap --nodes=2 --ntasks=2"
    script = f"""{step} -w n1,n2 {program} >first &
        until [ -s first ]; do sleep 0.1; done
        {step} -w n2,n3 {program}"""
    job = cluster.sbatch(script).ready(2)
    assert f"{job.job_id}.STEP" in cluster.run(["mpidbg", "inspect", job.job_id]).stderr
    assert ranks_seen_from(cluster, "head", f"{job.job_id}.0") == ["n1", "n2"]
    assert ranks_seen_from(cluster, "n3") == ["n2", "n3"]
    assert "For a Slurm job, give its id" in cluster.run(["mpidbg", "inspect"]).stderr


@pytest.mark.debian
def test_nodes_that_slurm_knows_by_other_names(cluster, build):
    cluster.copy_shim_in()
    for node in NODES:
        cluster.admin(["hostname", f"ip-{node}"], node)
    program = cluster.copy_in(build(NAME))
    shape = ["--nodes=2", "--ntasks=2"]
    command = ["mpidbg", "run", "--hold", "--", "srun", "--mpi=pmix", *MODEST, program]
    job = cluster.sbatch(command, options=shape)
    job.wait_for(lambda: f"attach {job.job_id} on any" in job.stderr, "it was held")
    for node, target in ("n1", [job.job_id]), ("n2", []):
        assert ranks_seen_from(cluster, node, *target) == ["ip-n1", "ip-n2"]
