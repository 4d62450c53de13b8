"""Errors on other nodes are told at once, and a script's step is ended there alone."""

import shlex

from cluster import LAUNCHERS
from test_clusters import RUN, assert_nothing_left, cluster, report  # noqa: F401 (a fixture)
from test_clusters import pytestmark as pytestmark


def test_an_error_is_told_at_once_and_a_later_step_is_ended_alone(cluster, build):  # noqa: F811
    program = str(cluster.copy_in(build("runs_on.c")))
    first = shlex.join([*LAUNCHERS["ssh"], program, "types", "compute"])
    second = shlex.join([*LAUNCHERS["srun"], program, "deadlock"])
    script = f"sleep 1000 & {first}; {second} || echo it failed; kill $! && echo the helper lived"
    job = cluster.start([*RUN, "--", "sh", "-c", script])
    job.wait_for(lambda: "the job runs on" in job.stderr, "the error was saved")
    assert [finding["kind"] for finding in report(cluster)["findings"]] == ["type-mismatch"]
    cluster.run(["touch", "go"])
    done = job.finish()
    assert done.returncode == 66 and done.stdout.endswith("it failed\nthe helper lived\n"), done
    kinds = [finding["kind"] for finding in report(cluster)["findings"]]
    assert kinds == ["type-mismatch", "deadlock"] and done.stderr.count("[type-mismatch]") == 1
    assert_nothing_left(cluster)
