"""Commands whose ranks mpidbg cannot reach get the line that says what to change."""

import signal

import pytest

from tests.support.cluster import MODEST, Cluster

pytestmark = pytest.mark.debian

RUN = ["mpidbg", "run", "--"]
SRUN = ["srun", "--mpi=pmix", "--nodes=2", "--ntasks=2"]


@pytest.fixture(scope="module")
def cluster():
    with Cluster() as started:
        started.copy_shim_in()
        yield started


def test_mpidbg_before_sbatch(cluster):
    done = cluster.run([*RUN, "sbatch", "--wrap", "true"])
    assert done.returncode == 0 and "inside its script" in done.stderr


def test_mpidbg_after_the_launcher(cluster, build):
    done = cluster.run([*SRUN, *RUN, cluster.copy_in(build("heat.c"))])
    assert done.returncode == 0 and done.stderr.count("before the launcher") == 1, done.stderr


@pytest.mark.parametrize("closed", ["--unshare-pid --proc /proc", "--tmpfs /home/alice/.cache"])
def test_a_job_that_hangs_in_a_closed_container(cluster, build, closed):
    container = ["bwrap", "--dev-bind", "/", "/", "--die-with-parent", *closed.split()]
    job = cluster.start(
        [*RUN, *SRUN, *MODEST, *container, cluster.copy_in(build("across_nodes.c"))]
    )
    job.wait_for(lambda: "--bind /home/alice/.cache/mpidbg," in job.stderr, "the advice came")
    job.send_signal(signal.SIGTERM)
    assert job.finish().stderr.count("--bind") == 1


def test_a_reader_that_cannot_start_gives_its_own_reason(cluster, build):
    assert cluster.run(["mkdir", "/tmp/only_here"]).returncode == 0
    program = cluster.copy_in(build("heat.c"))
    done = cluster.run([*RUN, *SRUN, program], env={"MPIDBG_STATE_DIR": "/tmp/only_here"})
    assert done.returncode == 0 and "/tmp/only_here: No such file" in done.stderr, done.stderr
