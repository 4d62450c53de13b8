"""Ranks on other nodes are shuffled, traced and replayed."""

import re

import pytest

from tests.support.cluster import Cluster

pytestmark = pytest.mark.debian


def test_a_race_between_nodes_is_named_and_replayed(build):
    with Cluster() as cluster:
        cluster.copy_shim_in()
        job = ["--", "mpirun", "--host", "n1,n2,n3", "-n", "3", cluster.copy_in(build("orders.c"))]
        job.append("first_to_complete")
        done = cluster.run(["mpidbg", "run", "--shuffle", "--repeat", "5", "--trace", "t", *job])
        assert (done.returncode, "[message-race]" in done.stderr) == (66, True), done.stderr
        listing = cluster.run(["mpidbg", "dump", "t"]).stdout
        assert re.findall(r"^rank (\d) of 3", listing, re.MULTILINE) == ["0", "1", "2"]
        assert "MPI_Waitany completes request 1" in listing
