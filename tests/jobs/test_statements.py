"""A finding shows the whole of a statement, whichever of its lines is named."""

from pathlib import Path

from tests.support.commands import checked
from tests.support.mpi import mpirun


def test_a_finding_shows_its_continued_statement(build):
    outcome = checked(mpirun(1, build("continued.f90")), "--html", "report.html")
    whole = (
        "call MPI_Bcast(a_table_with_a_long_name, entries_of_that_table + 1, MPI_DOUBLE_PRECISION,"
        " 0, MPI_COMM_WORLD, ierror)"
    )
    assert outcome.kinds == ["buffer-overrun"]
    assert outcome.findings[0]["locations"][0]["source"] == whole
    assert whole in " ".join(outcome.stderr.split())
    assert whole in Path("report.html").read_text()
