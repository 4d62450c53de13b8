"""The diagnoses that the manual shows are those that mpidbg prints."""

import re

import pytest

from tests.support.commands import MPIDBG, checked, mpidbg
from tests.support.machine import CAN_STEP, CAN_TRAP, ROOT
from tests.support.mpi import mpirun
from tests.support.processes import run

MANUAL = (ROOT / "examples/README.md").read_text()
SHOWN = re.findall(r"\$ mpidbg run (.*?)-- mpirun -n (\d) \./(\w+)\n(.*?)```", MANUAL, re.DOTALL)


def test_every_example_is_described():
    names = {path.name for path in ROOT.glob("examples/*.c*")}
    assert names == set(re.findall(r"\]\((\w+\.c\w*)\)", MANUAL))


@pytest.mark.parametrize("options, ranks, name, diagnosis", SHOWN, ids=[one[2] for one in SHOWN])
def test_diagnosis(build, options, ranks, name, diagnosis):
    if "watch" in options and not CAN_STEP:
        pytest.skip("single steps need x86-64 and syscall user dispatch")
    if re.search("nans|uninitialized", options) and not CAN_TRAP:
        pytest.skip("the processor cannot trap floating-point exceptions")
    (path,) = ROOT.glob(f"examples/{name}.c*")
    outcome = checked(mpirun(ranks, build(path.name)), *options.split())
    assert outcome.status == 66
    assert diagnosis in outcome.stderr


def test_the_first_difference_of_the_manual(build):
    for trace, *arguments in ["good"], ["bad", "spoil"]:
        checked([*mpirun(4, build("ring.c")), *arguments], "--trace", trace).assert_clean()
    page = (ROOT / "docs/traces.md").read_text()
    shown = re.search(r"\$ mpidbg diff good bad\n(.*?--stop-at \S+)", page, re.DOTALL)[1]
    assert shown in mpidbg("diff", "good", "bad").stdout


def test_mpidbg_after_the_launcher_says_where_it_belongs(build):
    *launcher, program = mpirun(2, build("float_for_int.c"))
    done = run([*launcher, *MPIDBG, "run", "--", program])
    assert done.stderr.count("before the launcher") == 1, done.stderr
