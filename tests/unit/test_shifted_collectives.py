"""One collective too many is found in ranks that move on while they are read."""

from mpidbg.analysis.collectives.compare import Collectives
from mpidbg.model import CallCounter, Rank
from mpidbg.model.mpi import ChannelEnd


def rank_at(number, latest, last_reduce):
    """In a loop of MPI_Allreduce, with an MPI_Reduce now and then."""
    shared = {"comm_size": 2, "end": ChannelEnd(latest, horizon=latest), "op": "MPI_SUM"}
    counters = [
        CallCounter("collective", 1, 0, 1, 9, call="MPI_Reduce", last=last_reduce, **shared),
        CallCounter(
            "collective", 1, -1, 2, 90, call="MPI_Allreduce", first=2, last=latest, **shared
        ),
    ]
    return Rank(number, 1, world_size=2, counters=counters)


def mismatches(*ranks):
    return [found.message for found in Collectives(ranks, set(), False, False).mismatches()]


def test_a_call_where_the_other_rank_has_made_none_like_it():
    (message,) = mismatches(rank_at(0, 105, 100), rank_at(1, 108, 101))
    assert "different calls in collective #101" in message


def test_a_rank_that_is_only_ahead():
    assert not mismatches(rank_at(0, 105, 100), rank_at(1, 108, 100))
    assert not mismatches(rank_at(0, 105, 100), rank_at(1, 128, 120))
