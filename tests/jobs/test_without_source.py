"""Verdicts that must not depend on what the source says, or on whether it is still there."""

import re

import pytest

from tests.support.commands import checked
from tests.support.mpi import mpirun
from tests.support.programs import source


def moved(name):
    """The option that makes the debug information name a folder that does not exist."""
    return f"-fdebug-prefix-map={source(name).parent}=/moved/away"


@pytest.mark.parametrize(("flag", "is_moved"), [("-O0", True), ("-O2", True), ("-O2", False)])
def test_overruns_of_local_variables(build, flag, is_moved):
    name = "local_overruns.c"
    outcome = checked(mpirun(1, build(name, flag, *([moved(name)] if is_moved else []))))
    assert outcome.kinds == ["buffer-overrun"] * 3, outcome.stderr
    assert re.findall(r"end of the variable (\w+)", outcome.stderr) == ["second", "ten", "only"]
    assert all((f["locations"][0]["source"] is None) == is_moved for f in outcome.findings)


@pytest.mark.parametrize("name", ["lent_places.cpp", "lent_places.f90"])
def test_a_temporary_in_a_variables_place(build, name):
    checked(mpirun(1, build(name, "-O2", moved(name)))).assert_clean()


def test_a_pickling_method_is_known_under_any_name(build):
    outcome = checked(mpirun(2, build("aliased_pickles.py")))
    assert "mpi4py builds allreduce()" in outcome.stderr and "sent it" not in outcome.stderr
