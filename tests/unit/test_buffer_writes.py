"""A write that one rank is stopped at, and that another shows only in its checksum."""

import pytest

from mpidbg.analysis.buffers.findings import buffer_findings
from mpidbg.model import Arguments, Frame, Rank, Request, Site
from mpidbg.model.observations import Changed, Written


def line(number):
    return Site([Frame("main", "a.c", number)])


def posted_at(number):
    return Request(1, "MPI_Isend", Arguments(), site=line(number))


@pytest.mark.parametrize(("posted", "named"), [(1, [[0]]), (5, [[0], [1]])])
def test_a_checksum_is_reported_only_for_another_lines_buffer(posted, named):
    ranks = [Rank(0), Rank(1)]
    ranks[0].observations = [Written(line(2), posted_at(1))]
    ranks[1].observations = [Changed(line(9), posted_at(posted))]
    assert [found.ranks for found in buffer_findings(ranks)] == named
