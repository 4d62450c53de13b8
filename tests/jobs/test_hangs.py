"""A deadlock is explained and ended. A job that could still move never is."""

import json
import os
import re
import signal
import sys
from pathlib import Path

import pytest

from mpidbg import MpidbgError, paths
from mpidbg.cluster.node import Node
from mpidbg.cluster.targets import find_cluster
from mpidbg.snapshot.gdb_interface import Target
from mpidbg.snapshot.gdb_pool import GdbPool
from tests.support.commands import Background, checked
from tests.support.mpi import IS_MPICH, mpirun
from tests.support.processes import is_running_freely, processes_marked
from tests.support.programs import at, open_gate, place, scenarios, source

HANGS = {
    name: (kind, int(ranks))
    for name, kind, ranks in re.findall(r"// (\w+) ([a-z-]+) (\d)\n", source("hangs.c").read_text())
}


def hanging(build, scenario):
    return mpirun(HANGS[scenario][1], build("hangs.c"), scenario)


@pytest.mark.parametrize("scenario", HANGS)
def test_deadlock_is_reported_and_ended(build, scenario, state_folder):
    outcome = checked(hanging(build, scenario), "--level", "record")
    assert (outcome.status, outcome.kinds) == (66, [HANGS[scenario][0]]), outcome.stderr
    assert at("hangs.c", scenario) in map(place, outcome.findings[0]["locations"])
    assert outcome.report["deadlocked"]
    assert processes_marked(os.environ["TEST_MARK"]) == [] == list(state_folder.iterdir())


@pytest.mark.parametrize(
    ("scenario", "words"),
    [
        ("tags_of_their_own", "tag 7 from rank 1; likewise rank 1, with tag 8"),
        (
            "pair_with_bystanders",
            r"ranks 0-1 wait for each other(.*\n)+  held up .*\n(.*\n)?.*ranks 2-3, in MPI_Barrier",
        ),
        ("wrong_comm", r"rank 1 waits for tag 0 from rank 0, which sent it on copy at hangs.c:\d+"),
        (
            "wrong_peer",
            r"rank 1 waits for tag 0 from rank 0, which sent it to rank 2 at hangs.c:\d+",
        ),
        ("wrong_comm_and_so_wrong_peer", r"rank 2 sent it on MPI_COMM_WORLD, and so to rank 1,"),
        ("finalized_early", r"rank 1 finalized while ranks 0,2 wait for it"),
    ],
)
def test_the_explanation(build, scenario, words):
    assert re.search(words, checked(hanging(build, scenario)).stderr)


def test_a_plain_python_hang_is_provable(build):
    outcome = checked(mpirun(4, build("hung.py")), env={"OPENBLAS_NUM_THREADS": "2"})
    assert outcome.kinds == ["deadlock"]
    assert re.search(
        rf"tag 7 from rank 1, which sent it tag 8 at {at('hung.py', 'ISEND')}", outcome.stderr
    )


def test_a_pickled_collective_is_explained(build):
    outcome = checked(mpirun(3, build("pickled.py")))
    assert at("pickled.py", "BUG") in map(place, outcome.findings[0]["locations"])
    assert "mpi4py builds allreduce()" in outcome.stderr and "sent it" not in outcome.stderr


def test_no_glance_takes_a_hung_job_for_a_moving_one(build):
    job = Background(hanging(build, "pair_with_bystanders"), "--hold")
    job.wait_for(lambda: "mpidbg attach" in job.stderr, "it was held")
    cluster, _ = find_cluster([str(job.pid)])
    assert [cluster.ask(Node.is_progressing) for _ in range(4)] == [[False]] * 4
    job.process.terminate()
    job.finish()


def test_another_job_of_the_script_runs_to_its_end(build):
    healthy = " ".join(mpirun(2, build("slow.c"), "computing"))
    script = f"{healthy} && echo healthy ended & {' '.join(hanging(build, 'probes'))}; wait"
    job = Background(["sh", "-c", script]).ready(1)
    job.wait_for(lambda: "[deadlock]" in job.stderr, "the deadlock was seen")

    assert "ending" not in job.stderr and is_running_freely(job.pid)
    open_gate()
    assert job.finish().kinds == ["deadlock"]


TRANSPORTS = {
    # With single-copy transfers the kernel would fail on the page, instead of faulting.
    "long_transfer": {
        "OMPI_MCA_btl_vader_single_copy_mechanism": "none",
        "OMPI_MCA_smsc": "^cma",
        "UCX_TLS": "self,posix",
    },
    "spawned_peer": {"OMPI_MCA_btl": "self,vader,tcp", "OMPI_MCA_btl_tcp_if_include": "lo"},
}


def slow(build, scenario):
    """Its stall note comes long after mpidbg would have ended it, if it took it for a deadlock."""
    command = mpirun(2, build("slow.c"), scenario)
    return Background(command, "--stall-after", "1.5", env=TRANSPORTS.get(scenario))


@pytest.mark.parametrize(
    "scenario", [name for name in scenarios("slow.c") if name != "stopped_rank"]
)
def test_a_job_that_could_move_runs_on(build, scenario):
    if scenario == "spawned_peer" and IS_MPICH:
        scenario = "computing"  # Debian's MPICH is built on UCX, where it cannot spawn
    job = slow(build, scenario).ready(1)
    job.wait_for(lambda: "[stall]" in job.stderr, "a stall was noted")
    open_gate()
    job.finish().assert_clean()


def test_a_stopped_rank_is_waited_for(build):
    job = slow(build, "stopped_rank").ready(1)
    job.wait_for(
        lambda: len(r := job.snapshot().ranks) == 2 and r[1].lead_thread.call, "rank 1 waited"
    )
    pid = job.rank_pids[1]
    os.kill(pid, signal.SIGSTOP)
    open_gate()
    job.wait_for(lambda: "[stall]" in job.stderr, "a stall was noted")
    os.kill(pid, signal.SIGCONT)
    job.finish().assert_clean()


def assert_stall_names_both_sides(outcome):
    (stall,) = outcome.findings
    assert (stall["kind"], stall["severity"], stall["ranks"]) == ("stall", "note", [1])
    assert outcome.places()["waits"] == at("slow.c", "RECEIVE")


def test_timeout_ends_what_is_unproven(build):
    outcome = checked(mpirun(2, build("slow.c"), "computing"), "--timeout", "4")
    assert_stall_names_both_sides(outcome)
    assert at("slow.c", "LINGER") in map(place, outcome.findings[0]["locations"][0]["stack"])
    assert outcome.status not in (0, 66) and processes_marked(os.environ["TEST_MARK"]) == []


def test_on_sigterm_the_report_comes_first(build):
    deaf = ["sh", "-c", 'trap "touch told" TERM; "$@" & while :; do wait; sleep 1; done', "sh"]
    job = Background(
        [*deaf, *mpirun(2, build("slow.c"), "computing")], "--stall-after", "1.5"
    ).ready(1)
    job.wait_for(lambda: "[stall]" in job.stderr, "it had waited a while")
    job.process.terminate()
    job.wait_for(Path("told").exists, "the signal was passed on")
    job.process.kill()
    (report,) = Path().glob("job*.json")
    assert [finding["kind"] for finding in json.loads(report.read_text())["findings"]] == ["stall"]


def test_a_gdb_that_hangs_leaves_no_rank_stopped(build, monkeypatch):
    job = Background(mpirun(2, build("slow.c"), "computing")).ready(1)
    job.wait_for(lambda: len(job.rank_pids) == 2, "both ranks were seen")
    pid = job.rank_pids[1]
    Path("gdb").write_text(
        f"#!{sys.executable}\nimport os, signal\n"
        "print(signal.pthread_sigmask(0, []), file=open('mask', 'w'), flush=True)\n"
        f"os.read(0, 1)\nos.kill({pid}, signal.SIGSTOP)\nsignal.pause()\n"
    )
    Path("gdb").chmod(0o755)
    monkeypatch.setenv("MPIDBG_GDB", str(Path("gdb").absolute()))
    monkeypatch.setenv("MPIDBG_GDB_TIMEOUT", "1")
    monkeypatch.setattr(paths, "_gdb_hangs", False)
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGCHLD})  # as `mpidbg run` does
    debugger = GdbPool()
    signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    blocked = job.wait_for(lambda: Path("mask").exists() and Path("mask").read_text(), "gdb ran")
    with pytest.raises(MpidbgError, match="did not answer"):
        debugger.read_stacks([Target(1, pid, pid)], True)
    assert "SIGCHLD" not in blocked
    open_gate()
    job.finish().assert_clean()
