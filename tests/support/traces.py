"""Makes traces of real jobs, and compares them."""

from tests.support.commands import checked, mpidbg
from tests.support.mpi import mpirun


def two_runs(build, fault="none", ranks=4, steps=20):
    return mpirun(ranks, build("two_runs.c", "-D_GNU_SOURCE", "-lm"), fault, steps)


def traced(folder, job, *options):
    outcome = checked(job, "--trace", folder, *options)
    outcome.assert_clean()
    return outcome


def diff(*arguments):
    return mpidbg("diff", *arguments)
