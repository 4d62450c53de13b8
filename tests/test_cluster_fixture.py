"""The test cluster itself: each launcher runs a job on it, without mpidbg."""

import pytest

from cluster import ALL_NODES, HAS_USERS, LAUNCHERS, MPIRUN_SLURM, Cluster
from harness import wait_until

pytestmark = [
    pytest.mark.debian,
    pytest.mark.skipif(not HAS_USERS, reason="this user namespace has only one user"),
]

SAY_HOSTS = [
    "python3",
    "-c",
    """
from mpi4py import MPI
hosts = MPI.COMM_WORLD.gather(MPI.Get_processor_name())
if hosts:
    print(*hosts)
""",
]


@pytest.fixture
def cluster():
    with Cluster() as started:
        yield started


def assert_ran_everywhere(cluster, done):
    assert (done.returncode, done.stdout) == (0, "n1 n1 n2 n2 n3 n3\n"), done.stderr + cluster.log
    wait_until(
        lambda: not any(cluster.processes(node) or cluster.files(node) for node in ALL_NODES),
        "the job to leave nothing behind",
    )


@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_launcher_spreads_ranks_over_the_nodes(cluster, launcher):
    assert_ran_everywhere(cluster, cluster.run([*LAUNCHERS[launcher], *SAY_HOSTS]))


def test_batch_script_spreads_ranks_over_the_nodes(cluster):
    assert_ran_everywhere(cluster, cluster.sbatch([*MPIRUN_SLURM, *SAY_HOSTS]).finish())
