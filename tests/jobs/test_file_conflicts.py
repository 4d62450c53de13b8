"""Writes to the same bytes of a file."""

import pytest

from tests.support.commands import checked
from tests.support.marks import assert_finds_the_marked
from tests.support.mpi import MPI, mpirun
from tests.support.programs import at, place

BOTH_MPIS = pytest.mark.parametrize("mpi", dict.fromkeys([MPI, "mpich"]))


@BOTH_MPIS
def test_each_way_to_write_has_its_conflict_named(build, mpi):
    outcome = checked(mpirun(2, build("file_conflicts.c", mpi=mpi), "all", mpi=mpi))
    assert_finds_the_marked(outcome, "file_conflicts.c")
    messages = [one["message"] for one in outcome.findings]
    assert "two ranks write different data to byte 401 of results" in messages
    (unsure,) = [one for one in outcome.findings if one["severity"] == "warning"]
    assert "bytes 98760-98767" in unsure["message"]
    assert not outcome.blind


@BOTH_MPIS
def test_writes_with_one_possible_result_are_left_alone(build, mpi):
    outcome = checked(mpirun(2, build("legal_files.c", mpi=mpi), "all", mpi=mpi))
    outcome.assert_clean()
    assert not outcome.blind


def test_a_pointer_that_is_slow_to_find_is_given_up(build):
    program = build("legal_files.c", mpi="mpich")
    outcome = checked(mpirun(2, program, "far_into_a_view", mpi="mpich"))
    outcome.assert_clean()
    assert "writes to files were not compared in full" in outcome.stderr


@pytest.mark.debian
def test_a_conflict_beneath_hdf5_has_the_users_line(build):
    program = build("hdf5_own_dataset.c", "-I/usr/include/hdf5/openmpi", "-lhdf5_openmpi")
    outcome = checked(mpirun(3, program))
    assert (outcome.status, outcome.kinds) == (66, ["io-conflict"]), outcome.stderr
    lines = {place(where) for where in outcome.findings[0]["locations"]}
    assert lines == {at("hdf5_own_dataset.c", "written")}
    assert outcome.findings[0]["ranks"] == [0, 1, 2]
    assert "the writes of libhdf5" in outcome.findings[0]["advice"]
