"""A write that one rank is stopped at, and that another shows only in its checksum."""

from mpidbg.analysis import analyse
from mpidbg.model import Arguments, Frame, Job, Rank, Request, Site
from mpidbg.model.observations import Changed, Written
from mpidbg.model.suppressions import Entry, Pattern, Suppressions


def line(number):
    return Site([Frame("main", "a.c", number)])


def posted_at(number):
    return Request(1, "MPI_Isend", Arguments(), site=line(number))


def ranks_named(posted, suppressions=None):
    ranks = [Rank(0), Rank(1)]
    ranks[0].observations = [Written(line(2), posted_at(1))]
    ranks[1].observations = [Changed(line(9), posted_at(posted))]
    return [found.ranks for found in analyse(Job(ranks, suppressions=suppressions)).findings]


def test_a_checksum_is_reported_only_for_another_lines_buffer():
    assert ranks_named(posted=1) == [[0]]
    assert ranks_named(posted=5) == [[0], [1]]


def test_a_suppressed_write_does_not_hide_what_may_be_another():
    known = Suppressions(
        [Entry("known.supp", 1, None, None, [Pattern.of("variant", "instruction")])]
    )
    assert sorted(ranks_named(posted=1, suppressions=known)) == [[0], [1]]
