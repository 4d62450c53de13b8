"""The diagnoses that the manual shows are those that mpidbg prints."""

import re

import pytest

from tests.support.commands import checked
from tests.support.machine import CAN_STEP, CAN_TRAP, ROOT
from tests.support.mpi import mpirun

MANUAL = (ROOT / "examples/README.md").read_text()
SHOWN = re.findall(r"\$ mpidbg run (.*?)-- mpirun -n (\d) \./(\w+)\n(.*?)```", MANUAL, re.DOTALL)


def test_every_example_is_shown():
    assert {path.stem for path in ROOT.glob("examples/*.c*")} == {
        "heat",
        "stale_halo",
        *(run[2] for run in SHOWN),
    }


@pytest.mark.parametrize("options, ranks, name, diagnosis", SHOWN, ids=[run[2] for run in SHOWN])
def test_diagnosis(build, options, ranks, name, diagnosis):
    if "watch" in options and not CAN_STEP:
        pytest.skip("single steps need x86-64 and syscall user dispatch")
    if re.search("nans|uninitialized", options) and not CAN_TRAP:
        pytest.skip("the processor cannot trap floating-point exceptions")
    (path,) = ROOT.glob(f"examples/{name}.c*")
    outcome = checked(mpirun(ranks, build(path.name)), *options.split())
    assert outcome.status == 66
    assert diagnosis in outcome.stderr
