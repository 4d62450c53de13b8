"""`mpidbg doctor` tells a launcher that fails from one whose job is not checked."""

import os

import pytest

from mpidbg.cli._trial_job import try_job
from mpidbg.errors import MpidbgError
from tests.support.mpi import mpi_tool, mpirun

LAUNCHER = mpirun(2, "")[:-1]


@pytest.mark.parametrize(
    ("launcher", "cause"),
    [
        (
            ["sh", "-c", "echo no partition >&2; exit 1"],
            r"fails even without mpidbg \(no partition\)",
        ),
        (["sh", "-c", '[ "$0" = test ] && test "$@"'], "it starts other programs"),
        (["sh", "-c", '[ "$2" = / ]'], "its ranks cannot see .* set MPIDBG_CACHE"),
        (["sh", "-c", '"$0" && "$0"'], "starts each rank as a job of its own"),
        (["env", "-u", "LD_PRELOAD", *LAUNCHER], "works, but .* runs without the shim"),
    ],
    ids=["refused", "other_mpi", "unshared", "singletons", "unchecked"],
)
def test_the_cause_is_named(build, tmp_path, launcher, cause):
    with pytest.raises(MpidbgError, match=cause):
        try_job(mpi_tool("mpicc"), launcher, tmp_path)
    assert not os.listdir(tmp_path)
