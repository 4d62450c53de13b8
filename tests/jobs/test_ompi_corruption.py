"""Damage to Open MPI's structures is named, and a correct job never has any."""

import contextlib
import os
import re
import signal

import pytest

from mpidbg.analysis.ompi.corruption import corruption_findings
from mpidbg.model import Location, Site
from mpidbg.read import procfs
from mpidbg.read.memory.space import LiveSpace
from mpidbg.read.ompi import (
    read_internals,
    read_object,
)
from mpidbg.render.internals import fifo_lines
from tests.support.commands import Background
from tests.support.mpi import mpirun
from tests.support.ompi_jobs import read_all, start
from tests.support.processes import processes_marked, wait_until
from tests.support.programs import open_gate

pytestmark = pytest.mark.open_mpi

PROGRAM, DAMAGES = "undelivered.c", "damages.c"
TEXT = 'now the text "5_0/"'


@pytest.mark.parametrize(
    ("scenario", "rank", "message"),
    [
        ("fifo_link", 0, f"the link after fragment 1 of its FIFO leaves its segment: it is {TEXT}"),
        ("fifo_cycle", 0, "of its FIFO leads back to an earlier one, in a cycle"),
        ("request_class", 0, f"of a receive request (mca_pml_ob1_recv_request_t) is {TEXT}"),
        ("request_link", 0, f"link to a receive request leads to no such object: it is {TEXT}"),
        ("datatype_class", 0, f"the class pointer of a datatype (ompi_datatype_t) is {TEXT}"),
        ("crash_in_release", 0, f"of a communicator (ompi_communicator_t) is {TEXT}"),
        ("crash_on_fifo_pointer", 1, f"FIFO of local rank 0 leaves its segment: it is {TEXT}"),
    ],
)
def test_damage_is_named(build, scenario, rank, message):
    job, pids = start(build, 2, DAMAGES, scenario, env={"HOLD_CRASH": "1"})
    assert ("crashed" in job.stdout) == scenario.startswith("crash")
    address = int(re.search(r"damaged (\w+)", job.stdout)[1], 16)
    origin = Location("made", Site())
    for stopped in True, False:
        ranks = read_all(map(LiveSpace, pids), stopped)
        (finding,) = corruption_findings(ranks, origins={rank: {address: origin}})
        assert (finding.kind, finding.ranks, finding.locations) == ("corruption", [rank], [origin])
        assert finding.message.endswith(f"{message}, at {address:#x}")
    assert f"rank {rank}: {finding.message}" in fifo_lines(ranks)
    if "class" in finding.message:
        info = read_object(LiveSpace(pids[rank]), address)
        assert (info.state, info.why) == ("damaged", f"its class pointer is {TEXT}")


def test_a_crash_on_a_damaged_tail_is_told_from_a_write_in_progress(build):
    job, pids = start(build, 2, DAMAGES, "crash_on_fifo_tail", env={"HOLD_CRASH": "1"})
    ranks = read_all(map(LiveSpace, pids))
    assert "crashed" in job.stdout and not corruption_findings(ranks)
    (finding,) = corruption_findings(ranks, [(1, Site())])
    tail = ranks[0].fifo.address + 8
    assert finding.message.startswith(f"the tail of rank 0's FIFO, at {tail:#x}, left its segment")


@contextlib.contextmanager
def stopped(pid):
    def stands():
        found = procfs.process(pid)
        return not found or found.state == "T"

    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, signal.SIGSTOP)
    wait_until(stands, "the rank to stop")
    yield
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, signal.SIGCONT)


def test_a_correct_job_is_never_damaged(build):
    job = Background(mpirun(2, build(PROGRAM), "churn"), shim=False)

    def first_rank():
        pids = processes_marked(os.environ["TEST_MARK"])
        return next((p for p in pids if "OMPI_COMM_WORLD_RANK" in procfs.environment(p)), None)

    pid, looks = job.wait_for(first_rank, "it started a rank"), []

    def look(space=None):
        with stopped(pid):
            looks.append(read_internals(space or LiveSpace(pid), stopped=True))
        return looks[-1]

    job.wait_for(lambda: look().comms, "MPI_Init returned")
    space = LiveSpace(pid)

    def has_seen_much():
        look(space)
        looks.append(read_internals(space))
        return len(looks) > 200 and len({found.comms for found in looks if not found.problem}) > 20

    job.wait_for(has_seen_much, "it was seen in many states")
    open_gate()
    wait_until(lambda: look() and not procfs.process(pid), "the rank to end")
    assert job.finish().status == 0
    assert [found.damage for found in looks if found.damage] == []
