"""Ranks on other nodes answer to every command, and gdb's own show the selected one."""

import re

import pytest

from tests.support.cluster import MODEST, Cluster
from tests.support.programs import at, line_of

pytestmark = pytest.mark.debian

PROGRAM = "slow_rank.c"


def check(cluster, node, job, *expected):
    """Each command is followed by a pattern for what it prints, on either stream."""
    options = [word for command, _ in expected for word in ("-ex", command, "-ex", r"echo @@\n")]
    attach = ["mpidbg", "attach", "-nx", "-batch", *options, "--slurm", job.job_id]
    done = cluster.run(["sh", "-c", 'exec "$@" 2>&1', "sh", *attach], node=node)
    assert "Python Exception" not in done.stdout and "a bug in" not in done.stdout, done.stdout
    for (command, pattern), text in zip(expected, done.stdout.split("@@\n")[:-1], strict=True):
        assert re.search(pattern, text, re.DOTALL), f"{command}: {text}\nin:\n{done.stdout}"


def test_every_command_from_the_login_node_and_from_a_node_with_ranks(build):
    count, post = at(PROGRAM, "COUNT"), at(PROGRAM, "POST")
    with Cluster() as cluster:
        cluster.copy_shim_in()
        launcher = ["srun", "--mpi=pmix", "--nodes=2", "--ntasks-per-node=1", *MODEST]
        command = ["mpidbg", "run", "--level", "watch", "--", *launcher]
        job = cluster.sbatch([*command, cluster.copy_in(build(PROGRAM))], options=["--nodes=2"])
        job.ready(2)
        check(
            cluster,
            "head",
            job,
            ("mpi rank", "do not run ranks 0-1, "),
            ("mpi tbreak -r 1 slow_io", "on rank 1"),
            ("mpi continue -t 1", f"rank 1 at {at(PROGRAM, 'SLOW')}"),
            ("bt", r"#0  slow_io .*\n#1 .* in main "),
            ("up", "in main"),
            ("mpi ranks", r"\n\* 1 "),
            ("frame", "#1 .* in main"),
            (f"mpi until {count}", f"ranks 0-1 at {count}"),
            ("mpi rank 1", rf"rank 1, pid \d+ on n2: .*\n{line_of(PROGRAM, 'COUNT')}\s"),
            ("info locals", "is_slow = 1\n"),
            ("print request", f"from rank 1, tag 7.*{post}"),
            ("mpi requests request", f"{post}.*from rank 1"),
            ("mpi object world", "ompi_communicator_t"),
            ("mpi classes -r 0 request", "ompi_request_t"),
            ("mpi all print field[7]", "rank 0: 0.5.*rank 1: 1.5"),
            ("mpi compare", "is_slow is 0 on rank 0, and 1 on rank 1"),
            ("mpi array field@16 --save field.npz", r"max 1.5 at \[7\].*Saved ranks 0-1"),
            ("mpi memory", f"{at(PROGRAM, 'FIELD')}.*ranks 0-1: 8 MiB"),
            ("set var field[0] = 7", "`mpi all -r 1"),
            ("mpi all -r 1 set var field[0] = 8", ""),
            ("print field[0]", "= 8\n"),
            ("next", "has not moved"),
            ("kill", "still lives"),
        )
        check(
            cluster,
            "n1",
            job,
            # As in a gdb that cannot read XML.
            ("set remote target-features-packet off", "do not run rank 1, "),
            ("mpi rank 1", "on n2: .*slow_rank.c"),
            ("print field[7]", "= 1.5\n"),
            ("mpi display is_slow", "rank 0: 0.*rank 1: 1"),
            ("mpi watch -r 1 step", "on rank 1"),
            ("mpi continue -t 1", f"rank 1: step changed from .* at {count}.*rank 1: 1"),
            ("mpi rank 0", r"rank 0, pid \d+: in MPI_Allreduce"),
            ("print is_slow", "= 0\n"),
            ("show schedule-multiple", "is on"),
        )
        cluster.run(["touch", "go"])
        done = job.finish()
        assert done.returncode == 0, done.stderr
