"""`mpidbg top` and `--source-path` from the login node, as an ordinary user."""

import re
import shutil
import signal
from pathlib import Path

import pytest

from tests.support.cluster import MODEST, Cluster
from tests.support.mpi import mpi_tool
from tests.support.processes import run
from tests.support.programs import at, line_of, source

pytestmark = [pytest.mark.debian, pytest.mark.usefixtures("build")]
PROGRAM = "imbalance.c"


def test_a_slow_rank_on_another_node_whose_source_has_moved():
    Path("old/src").mkdir(parents=True)
    shutil.copy(source(PROGRAM), "old/src")
    assert not run(
        [mpi_tool("mpicc"), "-g", f"src/{PROGRAM}", "-o", "../app"], cwd="old"
    ).returncode
    with Cluster() as cluster:
        cluster.copy_shim_in()
        shutil.move("old", cluster.home() / "new")
        launcher = ["mpirun", "--host", "n1:1,n2:1", "-n", "2", *MODEST]
        command = ["mpidbg", "run", "--", *launcher, cluster.copy_in(Path("app")), "sleeper"]
        job = cluster.start(command).ready(2)
        top = cluster.run(["mpidbg", "top", "--once", "--source-path", "new"])
        assert top.stdout.startswith("2 ranks on 2 nodes"), top.stdout + top.stderr
        assert re.search(r"^1 +n2 .*^Rank 0 waits for rank 1", top.stdout, re.M | re.S), top.stdout
        assert re.search(rf"% at +{at(PROGRAM, 'sleeps')} .* usleep", top.stdout), top.stdout
        listing = f"mpi all list {at(PROGRAM, 'sleeps')},{line_of(PROGRAM, 'sleeps')}"
        done = cluster.run(["mpidbg", "attach", "-batch", "--source-path", "new", "-ex", listing])
        assert "usleep(milliseconds" in done.stdout, done.stdout + done.stderr
        job.send_signal(signal.SIGTERM)
        job.finish()
