"""Ranks in a communicator, and the world ranks that they stand for."""

from mpidbg.model import Comm


def test_ranks_are_translated_both_ways():
    members = [6, 4, 2, 9, 0, 1]
    comm = Comm("intra", 2, (range(6, 0, -2), range(9, 10), range(2)))
    assert [comm.world_rank_of(local) for local in range(6)] == members
    assert [comm.local_rank_of(world) for world in members] == list(range(6))
    assert comm.local_rank_of(3) is None
    assert comm.world_rank_of(6) == comm.world_rank_of(-1) == "unknown"


def test_a_peer_of_an_intercommunicator_is_in_the_other_group():
    comm = Comm("inter", 2, (range(2),), (range(5, 6), range(-1, 0)))
    assert (comm.world_rank_of(0), comm.world_rank_of(1)) == (5, "unknown")
