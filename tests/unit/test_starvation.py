"""An MPI call that asks for memory again and again."""

import pytest

from mpidbg.analysis import analyse
from mpidbg.model import Arguments, Call, Job, Rank, Thread
from mpidbg.model.memory import Memory, Refusal


def rank_in(number, call):
    thread = Thread(number + 100, [call])
    return Rank(number, world_size=2, threads=[thread], quiet=5, free_threads=True)


@pytest.mark.parametrize(("state", "kind"), [("running", "out-of-memory"), ("returned", "stall")])
def test_it_is_no_error_while_another_rank_may_come_back_to_mpi(state, kind):
    starving = rank_in(0, Call("MPI_Isend", Arguments(), state="running", number=7))
    refusal = Refusal(50_000, by_mpi=True, tid=100, calls=7, times=4000, seconds=5)
    starving.memory = Memory(resident=1 << 30, refusal=refusal)
    other = rank_in(1, Call("MPI_Wait", Arguments(), state=state))
    first, *_ = analyse(Job([starving, other], stalled_for=5)).findings
    assert first.kind == kind
    assert "refused" in [location.role for location in first.locations]
