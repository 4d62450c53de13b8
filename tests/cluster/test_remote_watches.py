"""Ranks on other nodes answer to watches, displays and a restart."""

import pytest

from tests.support.cluster import ALL_NODES, Cluster
from tests.support.processes import wait_until
from tests.support.programs import at

pytestmark = pytest.mark.debian

PROGRAM = "changes.f90"


def test_watches_on_other_nodes(build):
    post, ready, early = (at(PROGRAM, marker) for marker in ("POST", "READY", "EARLY"))
    script = {
        f"mpi watch -r 1 {post}": f"rank 1: watching what {post} posts",
        "mpi watch time if step == 2": "MPI watchpoint 2 on time",
        "mpi display time": "MPI display 3 of time",
        "mpi restart": f"MPI watchpoint 1 on what {post} posts, on rank 1\n",
        f"mpi until {ready}": f"ranks 0-1 at {ready}\n",
        "mpi watch -r 0 handle": f"rank 0: #1 MPI_Irecv from {post}: watching all 4 bytes",
        "mpi next 2": "Stopped in rank 1, just after that instruction.\nranks 0-1 at",
        "mpi report": early,
        "mpi unwatch -r 0 handle": "No longer watching 1 request.",
        "mpi continue": f"ranks 0-1: time changed from 0.5 to 1 at {at(PROGRAM, 'TIME')}",
        "mpi display": "3: time\n  ranks 0-1: 1\n",
    }
    options = [word for command in script for word in ("-ex", r"echo @@\n", "-ex", command)]
    with Cluster() as cluster:
        cluster.copy_shim_in()
        job = ["mpirun", "--host", "n1,n2", "-n", "2", cluster.copy_in(build(PROGRAM)), "early"]
        done = cluster.run(["mpidbg", "attach", "-nx", "-batch", *options, "--", *job])
        for expected, answer in zip(script.values(), done.stdout.split("@@\n")[1:], strict=True):
            assert expected in answer, done.stdout + done.stderr
        wait_until(lambda: not any(map(cluster.processes, ALL_NODES)), "both runs to end")
