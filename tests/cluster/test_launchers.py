"""Jobs that span three nodes, as an ordinary user, under ssh and Slurm."""

import json
import re
import shlex
import signal

import pytest

from tests.support.cluster import (
    ALL_NODES,
    LAUNCHERS,
    MODEST,
    MPIRUN_SLURM,
    MPIRUN_SSH,
    SALLOC,
    SRUN,
    Cluster,
)
from tests.support.processes import wait_until
from tests.support.programs import at, line_with, place
from tests.support.screen import Screen

pytestmark = pytest.mark.debian

RUN = ["mpidbg", "run", "--json", "report.json"]
HOSTS = ["n1", "n1", "n2", "n2", "n3", "n3"]
each_launcher = pytest.mark.parametrize("launcher", LAUNCHERS)


@pytest.fixture
def cluster():
    with Cluster() as started:
        started.copy_shim_in()
        yield started


def report(cluster):
    return json.loads((cluster.home() / "report.json").read_text())


def places(finding):
    return [place(where) for where in finding["locations"]]


def assert_nothing_left(cluster):
    def left():
        found = (one for n in ALL_NODES for one in (*cluster.processes(n), *cluster.files(n)))
        # Slurm may take the nodes away before Open MPI has removed its own session folders.
        return [one for one in found if not str(one).startswith("/tmp/ompi.")]

    try:
        wait_until(lambda: not left(), "the job to leave nothing behind")
    except AssertionError:
        raise AssertionError(left()) from None
    assert not list(cluster.home().glob(".cache/mpidbg/mpidbg-*"))


@each_launcher
def test_a_correct_job(cluster, build, launcher):
    done = cluster.run([*RUN, "--", *LAUNCHERS[launcher], cluster.copy_in(build("heat.c"))])
    # On a busy machine, Open MPI may warn that it lost a race with its own ssh.
    complaints = [line for line in done.stderr.splitlines() if "setpgid" not in line]
    assert (done.returncode, complaints) == (0, []) and "total heat" in done.stdout
    assert [(rank["host"], rank["phase"]) for rank in report(cluster)["ranks"]] == [
        (host, "finalized") for host in HOSTS
    ]
    assert_nothing_left(cluster)


def test_a_race_between_nodes(cluster, build):
    program = cluster.copy_in(build("scattered_race.c"))
    # Debian turns off the only windows that work over TCP.
    done = cluster.run(["env", "OMPI_MCA_osc=pt2pt", *RUN, "--", *LAUNCHERS["srun"], program])
    assert done.returncode == 66, done.stderr
    (finding,) = report(cluster)["findings"]
    assert (finding["kind"], finding["ranks"]) == ("rma-race", [3, 5])
    assert places(finding)[:2] == [at("scattered_race.c", "BUG")] * 2


def test_the_log_has_the_lines_of_other_nodes(cluster, build):
    done = cluster.run([*RUN, "-v", "--", *LAUNCHERS["srun"], cluster.copy_in(build("heat.c"))])
    assert done.returncode == 0 and report(cluster)["notes"] == []
    assert re.search(r"relay: n3: .* node: read 2 ranks", done.stderr), done.stderr


def test_steps_of_one_allocation_with_and_without_the_shim(cluster, build):
    program = cluster.copy_in(build("own_collective.c"))
    # Under load, Open MPI itself sometimes crashes in a step, whose other rank would wait for ever.
    step = f"srun --mpi=pmix --overlap --kill-on-bad-exit --nodes=2 --ntasks=2 {program}"
    script = f"{step} broadcast & {step} reduce; wait; SLURM_EXPORT_ENV=NONE {step} reduce; true"
    done = cluster.run([*SALLOC, *RUN, "--", "sh", "-c", script])
    assert done.returncode == 0 and report(cluster)["findings"] == []
    (reason,) = {e["reason"] for e in report(cluster)["coverage"] if e["state"] == "blind"}
    assert "--export=NONE" in reason and reason in done.stderr


def test_a_static_mpi_on_other_nodes_is_named(cluster, build):
    program = cluster.copy_in(build("static_mpi.c", "-static", mpi=None))
    done = cluster.run([*RUN, "--", *LAUNCHERS["srun"], program])
    assert done.stderr.count("static_mpi has MPI linked statically") == 1


@each_launcher
def test_a_deadlock_across_nodes(cluster, build, launcher):
    done = cluster.run(
        [*RUN, "--", *LAUNCHERS[launcher], cluster.copy_in(build("hangs.c")), "probes"]
    )
    (finding,) = report(cluster)["findings"]
    assert (done.returncode, finding["message"]) == (
        66,
        "deadlock: ranks 0-5 wait for each other",
    ), done.stderr
    assert at("hangs.c", "probes") in places(finding)
    assert_nothing_left(cluster)


@each_launcher
def test_a_crash_on_a_remote_rank(cluster, build, launcher):
    (cluster.home() / "ask.py").write_text(
        "print('sizes', [rank.eval('size') for rank in job.ranks])"
    )
    program = cluster.copy_in(build("crashes.c", "-w"))
    done = cluster.run(
        [*RUN, "--script", "ask.py", "--", *LAUNCHERS[launcher], program, "null_pointer"]
    )
    (finding,) = report(cluster)["findings"]
    assert (done.returncode, finding["ranks"]) == (66, [5]), done.stderr
    crashed, *others = places(finding)
    assert crashed == at("crashes.c", "null_pointer") and at("crashes.c", "WAIT") in others
    assert "step = 17" in done.stderr and "sizes [6, 6, 6, 6, 6, 6]" in done.stdout
    assert report(cluster)["worlds"][0]["setting"]["host"] == "n3"
    assert_nothing_left(cluster)


@each_launcher
def test_remote_ranks_at_the_one_prompt(cluster, build, launcher):
    line = line_with("heat.c", "MPI_Send(&rod[CELLS]")
    commands = (
        f"mpi break {line}",
        "mpi continue",
        "mpi all print rank",
        "mpi next -r 5",
        "mpi bt",
        "mpi delete",
        "mpi continue",
    )
    options = [word for command in commands for word in ("-ex", command)]
    done = cluster.run(
        [
            "mpidbg",
            "attach",
            "-nx",
            "-batch",
            *options,
            "--",
            *LAUNCHERS[launcher],
            cluster.copy_in(build("heat.c")),
        ]
    )
    for words in (
        f"ranks 0-5 at heat.c:{line}",
        "from 0 (rank 0) to 5 (rank 5)",
        f"rank 5 at heat.c:{line + 1}",
        f"ranks 0-4:\n    heat.c:{line} in",
        "ranks 0-5 ended",
    ):
        assert words in done.stdout, done.stdout + done.stderr
    assert_nothing_left(cluster)


@each_launcher
def test_a_remote_rank_in_a_pane(cluster, build, launcher):
    command = [
        "mpidbg",
        "tmux",
        "--ranks",
        "4",
        "--",
        *LAUNCHERS[launcher],
        cluster.copy_in(build("heat.c")),
    ]
    screen = Screen(lambda words: cluster.run(words, env={"TERM": "xterm"}), command)
    screen.shows(r"rank 4 on n3(.*\n)+.*rank 4 at heat.c")
    for line in "break exchange", "continue", "print rank * 100", "mpi ranks":
        screen.type(line)
    screen.shows(r"\$1 = 400(.*\n)+ +0 +\d+ +n1")
    screen.press("F10")
    screen.close()
    assert_nothing_left(cluster)


@each_launcher
def test_a_node_that_is_cut_off_leaves_a_partial_report(cluster, build, launcher):
    hung = [cluster.copy_in(build("hangs.c")), "probes"]
    env = {"MPIDBG_NODE_TIMEOUT": "2"}
    job = cluster.start([*RUN, "--hold", "--", *LAUNCHERS[launcher], *hung])
    job.wait_for(lambda: "held for you" in job.stderr, "it was held")
    cluster.cut_off("n2")
    done = cluster.run(["mpidbg", "inspect", "--no-stacks", "--json", "report.json"], env=env)
    partial = report(cluster)
    assert [rank["rank"] for rank in partial["ranks"]] == [0, 1, 4, 5] and not partial["deadlocked"]
    assert done.returncode == 0 and re.search(
        "the ranks on node n2 are not shown: (no answer within 2 s|ssh: )", done.stdout
    )


def test_a_run_that_loses_a_node_claims_no_deadlock(cluster, build):
    program = cluster.copy_in(build("slow.c"))
    command = [*RUN, "--stall-after", "1", "--", *LAUNCHERS["ssh"], program, "computing"]
    job = cluster.start(command, env={"MPIDBG_NODE_TIMEOUT": "2"})
    job.wait_for(lambda: "[stall]" in job.stderr, "a stall was noted")
    cluster.cut_off("n3")
    job.send_signal(signal.SIGTERM)
    job.wait_for((cluster.home() / "report.json").exists, "the report was written")
    assert len(report(cluster)["ranks"]) == 4 and not report(cluster)["deadlocked"]
    assert any(
        "node n3 are not shown: no answer within 2 s" in note for note in report(cluster)["notes"]
    )


@pytest.mark.parametrize("launch", [MPIRUN_SLURM, SRUN, None])
def test_a_batch_job_is_inspected_by_its_id(cluster, build, launch):
    command = [*MODEST, cluster.copy_in(build("hung_ring.c"))]
    job = cluster.sbatch(
        [*RUN, "--hold", "--", *launch, *command] if launch else [*MPIRUN_SLURM, *command]
    ).ready(6)
    job.wait_for(lambda: "held for you" in job.stderr or not launch, "it was held")

    def inspect_until_deadlocked():
        """Without the shim, nothing else tells when the last rank has begun to wait."""
        done = cluster.run(["mpidbg", "inspect", job.job_id, "--json", "report.json"])
        return (launch or report(cluster)["deadlocked"]) and done

    done = job.wait_for(inspect_until_deadlocked, "the deadlock was seen")
    assert [rank["host"] for rank in report(cluster)["ranks"]] == HOSTS, done.stderr
    assert at("hung_ring.c", "WAITALL") in done.stdout and "tag 7 from rank 5" in done.stdout
    assert done.returncode == 66


def test_the_users_own_preload_and_no_aslr_reach_other_nodes(cluster, build):
    show = 'echo "$LD_PRELOAD $(cat /proc/self/personality)"'
    done = cluster.run(
        [*RUN, "--no-aslr", "--", *MPIRUN_SSH, "-x", "LD_PRELOAD=libm.so.6", "sh", "-c", show]
    )
    assert len(re.findall(r"libmpidbg.so:libm.so.6 00040000\n", done.stdout)) == 6, (
        done.stdout + done.stderr
    )


def test_a_second_user_can_neither_read_nor_disturb_the_job(cluster, build):
    program = cluster.copy_in(build("hangs.c"))
    job = cluster.start(
        [
            *RUN,
            "--hold",
            "--cores",
            "--",
            *MPIRUN_SSH[:2],
            "n1:1,n2:1",
            "-n",
            "2",
            program,
            "probes",
        ]
    )
    job.wait_for(lambda: "held for you" in job.stderr, "it was held")
    for node in "head", "n1":
        find = "find /dev/shm /tmp ~/.cache/mpidbg ~/*.json ~/*.cores -user alice ! -type l"
        ours = [
            path
            for path in cluster.run(find, node=node).stdout.split()
            if re.search("/mpidbg-|json", path)
        ]
        assert len(ours) > 5
        trying = f"for path in {shlex.join(ours)}; do [ -r $path -o -w $path ] && echo $path; done"
        assert cluster.run(trying, "bob", node).stdout == ""
        assert "no MPI job" in cluster.run(["mpidbg", "inspect"], "bob", node).stderr
    assert cluster.run(["mpidbg", "inspect", job.pid], "bob").returncode == 2
    assert cluster.run(["mpidbg", "inspect", "--no-stacks"], node="n2").returncode == 66
    job.send_signal(signal.SIGTERM)
    assert job.finish().returncode == 66
    assert_nothing_left(cluster)


def test_an_error_is_told_at_once_and_a_later_step_is_ended_alone(cluster, build):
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
