"""Which launches may belong to one job."""

import pytest

from mpidbg.read.processes.launchers import Launch
from mpidbg.read.processes.worlds import Member, placements


def test_which_launches_may_be_one():
    one, two = (frozenset({("a", pid)}) for pid in (1, 2))
    assert Launch(one).may_share(Launch(one))
    assert not Launch(one, is_spawned=True).may_share(Launch(two))
    assert not Launch(daemons=one).may_share(Launch(daemons=two))  # two steps of Slurm's
    assert Launch(one).may_share(Launch(daemons=two, is_spawned=True))


@pytest.mark.parametrize(
    ("seats", "jobs", "doubted"),
    [
        ([(0, 2), (1, 0)], 1, 0),
        ([(0, 3), (1, 3), (2, 3), (0, 2), (1, 2)], 2, 0),
        ([(0, 2), (1, 3)], 2, 0),
        ([(0, 1), (0, 1), (-1, 0)], 3, 0),
        ([(0, 2), (1, 2), (0, 2)], 3, 3),
        ([(0, 2), (0, 2), (0, 3), (1, 3)], 3, 2),
    ],
)
def test_no_job_gets_one_rank_twice_or_two_sizes(seats, jobs, doubted):
    members = [Member(rank, size, str(i)) for i, (rank, size) in enumerate(seats)]
    places = list(placements(members, is_shared=False))
    assert len({place.suffix for place in places}) == jobs
    assert sum(place.is_in_doubt for place in places) == doubted
