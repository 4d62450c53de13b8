"""Which of two failures follows from the other."""

import pytest

from mpidbg.analysis import analyse
from mpidbg.analysis.crashes.first_failure import without_secondary_failures
from mpidbg.model import Arguments, Crash, Frame, Job, Rank, Request, Site
from mpidbg.model.observations import Abort


def line(number):
    return Site([Frame("main", "main.c", number, "main")])


def aborted(number, site, **more):
    seen = Abort(site, Request(0, "?", Arguments()), code=1)
    return Rank(number, 10 + number, world_size=2, alive=False, observations=[seen], **more)


def named(*ranks):
    result = analyse(Job(list(ranks)))
    return [finding.ranks for finding in result.findings]


@pytest.mark.parametrize(("second_line", "ranks"), [(1, [0, 1]), (2, [0])])
def test_a_rank_that_fails_on_the_same_line_shares_the_cause(second_line, ranks):
    second = aborted(1, line(second_line), failed_at=2, outlived=10)
    assert named(aborted(0, line(1), failed_at=1), second) == [ranks]


def test_a_fault_in_the_programs_own_code_follows_from_nothing():
    crashed = Rank(1, world_size=2, crash=Crash("SIGSEGV", 1, line(2)), failed_at=2, outlived=10)
    assert named(aborted(0, line(1), failed_at=1), crashed) == [[0], [1]]


@pytest.mark.parametrize(("killed_at", "first"), [(1, 0), (2, 1)])
def test_between_nodes_the_clocks_decide(killed_at, first):
    killed = Rank(0, host="a", world_size=2, alive=False, ended_at=killed_at)
    assert named(killed, aborted(1, line(1), host="b", failed_at=2, ended_at=3)) == [[first]]


def test_the_first_end_on_another_node_counts_even_if_a_neighbour_ended_earlier():
    def killed(number, host, moment):
        return Rank(number, 10 + number, host, alive=False, ended_at=moment)

    ranks = [killed(0, "a", 1), killed(1, "a", 1.5), killed(2, "b", 2)]
    late = aborted(3, line(1), host="a", failed_at=3, ended_at=4)
    assert without_secondary_failures([*ranks, late]) == ranks
    assert without_secondary_failures([*ranks[:2], late]) == [*ranks[:2], late]
