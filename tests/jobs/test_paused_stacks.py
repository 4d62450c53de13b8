"""`inspect` takes the stacks of a blocked job without gdb, and they are the same as gdb's."""

import contextlib
import subprocess

import pytest

from mpidbg.cluster.targets import find_cluster
from mpidbg.read.symbols.unwinding import IS_ARM
from mpidbg.snapshot import paused_stacks
from mpidbg.snapshot.gdb_interface import target_of
from mpidbg.snapshot.gdb_pool import GdbPool
from mpidbg.snapshot.pause import Pause
from tests.support.commands import MPIDBG, Background
from tests.support.mpi import mpirun
from tests.support.processes import is_running_freely, wait_until

pytestmark = pytest.mark.skipif(IS_ARM, reason="/proc lacks the link register")


def held(command):
    job = Background(command, "--hold")
    job.wait_for(lambda: "held for you" in job.stderr, "it was held")
    return job


@pytest.fixture
def hung(build):
    return held(mpirun(3, build("workloads.c", "-O2"), "hang"))


def addresses(look):
    stacks = {tid: [frame[:2] for frame in frames] for tid, frames in look.stacks.items()}
    return stacks, look.system_calls


@pytest.mark.parametrize(
    ("program", "flags", "ranks", "arguments"),
    [
        ("workloads.c", ["-O0"], 3, ["hang"]),
        ("workloads.c", ["-O2"], 3, ["hang"]),
        ("crossed_receives.f90", ["-O0"], 2, []),  # gdb goes past a program inlined into main()
        ("py_raise_on_root.py", [], 3, []),
    ],
)
def test_the_stacks_are_those_that_gdb_takes(build, program, flags, ranks, arguments):
    job = held(mpirun(ranks, build(program, *flags), *arguments))
    cluster, world = find_cluster([str(job.pid)])
    living = cluster.local.jobs[world].living

    def both():
        """A rank may happen to stop where only gdb finds the way, as in the vDSO."""
        with contextlib.closing(GdbPool()) as gdb, cluster.paused(world):
            own = paused_stacks.paused_stacks(living)
            return own and (own, gdb.read_stacks([*map(target_of, living)], attach=True)[0])

    own, by_gdb = wait_until(both, "a rank to unwind")
    assert {r: addresses(own[r]) for r in own} == {r: addresses(by_gdb[r]) for r in own}


@pytest.mark.parametrize("limit", ["_STACK_BYTES", "_MOST_BYTES"])
def test_gdb_takes_the_stacks_that_are_cut_short(hung, monkeypatch, limit):
    """The first limit leaves all ranks to gdb, and the second all but one."""
    monkeypatch.setattr(paused_stacks, limit, 64)
    cluster, world = find_cluster([str(hung.pid)])
    with contextlib.closing(cluster):
        for rank in cluster.inspect(world, "all").ranks:
            assert [frame.function for frame in rank.lead_thread.stack][-2:] == ["hang", "main"]
        assert all(map(is_running_freely, hung.rank_pids))


def test_the_pause_of_another_mpidbg_is_waited_for(hung):
    pause = Pause(hung.rank_pids)
    pause.begin()
    pause.announce()
    command = [*MPIDBG, "inspect", "--verbose", str(hung.pid)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes) as user:
        has_waited = any("waiting for the pause" in line for line in user.stderr)
        pause.end()
        shown = user.communicate()[0]
    assert has_waited and "cannot attach" not in shown and "in hang()" in shown, shown
