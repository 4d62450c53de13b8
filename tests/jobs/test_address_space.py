"""A job that fits under its limits on memory with 32 MiB to spare fits under the shim too."""

import pytest

from tests.support.commands import checked
from tests.support.mpi import mpirun
from tests.support.processes import run

SPARE = 32 << 10  # KiB
# glibc would give each thread 64 MiB of addresses if it could, and do without otherwise.
ONE_ARENA = {"MALLOC_ARENA_MAX": "1"}
SHAPES = {"idle": (0, 0, 0), "threads": (100, 8, 0), "large blocks": (0, 8, 4096)}


def limits_for(program, shape):
    native = run(mpirun(1, program, *shape), env=ONE_ARENA)
    return [int(word) + SPARE for word in native.stdout.split()]


@pytest.mark.parametrize("level", ["check", "watch"])
@pytest.mark.parametrize("shape", SHAPES)
def test_limits_that_the_program_sets_itself(build, shape, level):
    program = build("tight_fit.c")
    command = mpirun(1, program, *SHAPES[shape], *limits_for(program, SHAPES[shape]))
    outcome = checked(command, "--level", level, env=ONE_ARENA)
    outcome.assert_clean()
    assert "buffers" not in outcome.blind and "requests" not in outcome.blind


def test_many_small_blocks_under_ulimit_cost_only_their_check(build):
    program, shape = build("tight_fit.c"), (0, 400, 0)
    limits = 'ulimit -v {}; ulimit -d {}; exec "$@"'.format(*limits_for(program, shape))
    outcome = checked(mpirun(1, "sh", "-c", limits, "sh", program, *shape), env=ONE_ARENA)
    outcome.assert_clean()
    assert outcome.blind.keys() == {"buffers"}


@pytest.mark.parametrize("limit", ["-d 3072", "-v 8192"])
def test_a_plain_program_under_a_small_limit(limit):
    outcome = checked(["sh", "-c", f"ulimit {limit}; sh -c 'echo fits'"])
    assert (outcome.status, outcome.stdout, outcome.stderr) == (0, "fits\n", "")
