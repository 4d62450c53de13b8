"""Where two type signatures differ."""

import pytest

from mpidbg.analysis.counts.signatures import first_difference


@pytest.mark.parametrize(
    ("one", "other", "offset"),
    [
        ("MPI_INT/4*1", "MPI_INTEGER/4*1", None),
        ("MPI_INT/4*1", "MPI_FLOAT/4*1", 0),
        ("MPI_INT/4*1", "MPI_LONG/8*1", 0),
        ("MPI_DOUBLE_COMPLEX/16*1", "MPI_DOUBLE/8*1", None),
        ("MPI_DOUBLE_INT/12*1", "MPI_DOUBLE/8*1 MPI_INT/4*1", None),
        ("MPI_INT/4*2 MPI_DOUBLE/8*1", "MPI_INT/4*1", 8),
        ("MPI_INT/4*1 MPI_FLOAT/4*1", "MPI_INT/4*1 MPI_FLOAT/4*1 MPI_INT/4*1", 12),
        ("", "MPI_INT/4*1", None),
    ],
)
def test_where_signatures_differ(one, other, offset):
    assert first_difference(one, other) == first_difference(other, one) == offset
