"""Which rank is blamed when some were killed."""

import contextlib
import os
import socket
import subprocess

import pytest

from mpidbg.analysis import analyse
from mpidbg.cluster import exit_order
from mpidbg.model import Arguments, Crash, Job, Rank, Request, Site
from mpidbg.model.observations import Exit
from mpidbg.read import procfs
from mpidbg.read.cgroups import cgroup_in
from mpidbg.read.memory.space import LiveSpace


def test_a_rank_that_was_killed_before_another_crashed_leads():
    killed = Rank(1, world_size=2, alive=False, ended_at=1)
    job = Job([Rank(0, world_size=2, crash=Crash("SIGABRT", time=2)), killed])
    result = analyse(job)
    assert [(f.kind, f.ranks) for f in result.findings] == [("crash", [1]), ("crash", [0])]


@pytest.mark.parametrize(("delay", "is_killed"), [(1e-5, False), (1, True)])
def test_a_rank_that_was_killed_is_not_blamed_if_another_exited_at_once(delay, is_killed):
    left = Rank(1, world_size=2, alive=False, exited=True, ended_at=1 + delay)
    left.observations = [Exit(Site(), Request(0, "?", Arguments()), status=3)]
    job = Job([Rank(0, world_size=2, alive=False, ended_at=1), left])
    result = analyse(job)
    assert (result.findings[0].kind, result.findings[0].ranks) == (
        ("crash", [0]) if is_killed else ("early-exit", [1])
    )


@pytest.mark.parametrize(("ending", "blamed"), [("SIGXCPU", 1), ("SIGPIPE", 0), ("SIGTERM", 0)])
def test_a_rank_that_the_launcher_killed_may_be_gone_before_the_guilty_one(ending, blamed):
    ranks = [Rank(number, world_size=2, alive=False, ended_at=1 + number) for number in range(2)]
    ranks[1].ending = ending
    job = Job(ranks)
    result = analyse(job)
    assert [(f.kind, f.ranks) for f in result.findings] == [("crash", [blamed])]


@pytest.mark.parametrize(
    ("third", "named"),
    [
        ({}, [("crash", [0, 1, 2])]),
        ({"ended_at": 5}, [("crash", [0, 1, 2])]),
        ({"ending": "SIGTERM"}, []),  # the launcher may have been told to end
        ({"exited": True}, []),
        ({"phase": "unrecorded"}, []),
    ],
)
def test_killed_ranks_whose_order_is_unknown_are_named_together(third, named):
    ranks = [Rank(n, world_size=3, alive=False, **more) for n, more in enumerate([{}, {}, third])]
    assert [(f.kind, f.ranks) for f in analyse(Job(ranks)).findings] == named
    assert not analyse(Job(ranks, interrupted=True)).findings
    starved = analyse(Job(ranks, out_of_memory=True)).findings
    assert [found.kind for found in starved] == ["out-of-memory" for _ in named]


def test_the_out_of_memory_killer_is_named():
    ranks = [Rank(number, world_size=2, alive=False, ended_at=9 - number) for number in range(2)]
    job = Job(ranks, out_of_memory=True)
    result = analyse(job)
    assert [(f.kind, f.message) for f in result.findings] == [
        ("out-of-memory", "rank 1 was killed as the kernel ran out of memory")
    ]


@pytest.mark.parametrize(
    ("listing", "top", "events", "limit", "unlimited"),
    [
        ("0::/job/step\n", "", "memory.events", "memory.max", "max"),
        (
            "5:cpu:/\n4:memory:/job/step\n0::/\n",
            "memory",
            "memory.oom_control",
            "memory.limit_in_bytes",
            "9223372036854771712",
        ),
    ],
)
@pytest.mark.parametrize("is_ours", [True, False])
def test_a_kill_counts_only_in_the_ranks_own_cgroup(
    tmp_path, monkeypatch, listing, top, events, limit, unlimited, is_ours
):
    step = tmp_path / top / "job/step"
    step.mkdir(parents=True)
    (step / limit).write_text(f"{unlimited}\n")
    (step.parent / limit).write_text(f"{1 << 30}\n")
    (step / events).write_text("oom_kill_disable 0\noom_kill 2\n")
    monkeypatch.setattr(exit_order, "cgroup_of", lambda _: cgroup_in(listing, tmp_path))
    monkeypatch.setattr(procfs, "oom_kills", lambda: 7)
    order = exit_order.ExitOrder()
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as process:
        order.update([process])
        process.kill()
    monkeypatch.setattr(procfs, "oom_kills", lambda: 8)
    if is_ours:
        (step / events).write_text("oom_kill_disable 0\noom_kill 3\n")
    order.update([])
    assert order.out_of_memory == ({process.pid: 1 << 30} if is_ours else {})


@contextlib.contextmanager
def rank_of_hydra():
    """A process that closes its socket to the launcher when it has read a line."""
    ours, theirs = socket.socketpair()
    script = f"echo; read line; exec {theirs.fileno()}>&-; read line"
    with (
        ours,
        theirs,
        subprocess.Popen(
            ["/bin/bash", "-c", script],
            env={"PMI_FD": str(theirs.fileno())},
            pass_fds=[theirs.fileno()],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
        ) as process,
    ):
        theirs.close()
        process.stdout.readline()
        yield process, ours


@pytest.mark.parametrize("lives_on", [False, True])
def test_a_rank_has_ended_once_its_socket_closes_unless_it_lives_on(lives_on):
    order = exit_order.ExitOrder()
    with rank_of_hydra() as (closing, connection), rank_of_hydra() as (other, _):
        order.update([closing, other])
        closing.stdin.write(b"\n")
        assert connection.recv(1) == b""
        if lives_on:
            order.update([closing, other])
            assert order.times == {}
        for process in other, closing:
            process.kill()
            process.wait()
    order.update([])
    first, second = (other, closing) if lives_on else (closing, other)
    assert order.times[first.pid] < order.times[second.pid]


def test_no_descriptor_outlasts_its_reader():
    with rank_of_hydra() as (process, _):
        before = set(os.listdir("/proc/self/fd"))
        exit_order.ExitOrder().update([process])
        assert set(os.listdir("/proc/self/fd")) <= before


def test_a_program_is_still_known_once_its_process_has_ended():
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        os.write(process.stdin.fileno(), b"loaded\n")
        process.stdout.readline()
        space = LiveSpace(process.pid)
        program = procfs.executable(process.pid)
    (image,) = (image for image in space.images() if image.module.path == program)
    assert image.elf and image.module.build_id == image.elf.build_id
