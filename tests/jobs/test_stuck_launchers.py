"""A launcher that is still there when its failed job has ended."""

import os
import shutil
import signal

import pytest

from tests.support.commands import checked


def launcher(script, *arguments):
    shutil.copy("/bin/sh", "prte")
    os.symlink("prte", "mpirun")  # as Open MPI 5 has it
    os.mkfifo("never")  # to hang on by itself, with no child
    os.mkfifo("lifeline")
    return ["./mpirun", "-c", script, *arguments]


@pytest.mark.parametrize(
    ("program", "how", "status", "kind"),
    [
        ("mismatches.c", "bad_rank", 66, "mpi-error"),
        ("followers.c", "exits", 128 + signal.SIGTERM, "early-exit"),
    ],
)
def test_one_that_hangs_is_ended(build, program, how, status, kind):
    outcome = checked(launcher('"$0" "$1"; : < never', build(program, "-w"), how))
    assert (outcome.status, outcome.kinds) == (status, [kind]), outcome.stderr
    assert "launcher hangs" in outcome.stderr


def test_one_that_waits_for_a_script_after_an_early_exit_is_left_alone(build):
    outcome = checked(launcher('"$0" exits; sleep 12; echo done', build("followers.c", "-w")))
    assert (outcome.status, outcome.stdout) == (0, "done\n"), outcome.stderr
