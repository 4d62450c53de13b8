"""When a job whose calls have overlapped is taken to hang."""

from dataclasses import replace

import pytest

from mpidbg.analysis import analyse
from mpidbg.analysis.threads.levels import hangs_of_threads
from mpidbg.model import Arguments, Call, Job, Operand, Rank, Request, Site, Thread
from mpidbg.model.observations import ConcurrentCalls, WrongThread

POSTED = Request(0, "MPI_Recv", Arguments())


def receiving(size, state="running"):
    return [Thread(1, [Call("MPI_Recv", Arguments(recv=Operand(bytes=size)), state=state)])]


def job_with(**changes):
    overlap = ConcurrentCalls(Site(), POSTED)
    waiting = Rank(0, world_size=2, threads=receiving(4), quiet=5, free_threads=False)
    return Job([waiting, replace(waiting, **{"rank": 1, "observations": [overlap], **changes})])


def test_a_lost_message_is_a_hang():
    assert hangs_of_threads(job_with())
    (finding,) = analyse(job_with()).findings
    assert finding.message.endswith("and the job hangs")


@pytest.mark.parametrize(
    "changes",
    [
        {"quiet": 1},
        {"free_threads": True},
        {"threads": receiving(1 << 30)},
        {"threads": receiving(4, "returned")},
        {"observations": [WrongThread(Site(), POSTED)]},
    ],
)
def test_a_job_that_may_still_move_is_not(changes):
    assert not hangs_of_threads(job_with(**changes))
