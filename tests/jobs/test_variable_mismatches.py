"""Datatypes against the types that programs declare, with neither a rebuild nor the source."""

import re

import pytest

from tests.support.commands import checked
from tests.support.mpi import mpirun
from tests.support.programs import at, source

BUILDS = [(suffix, flag) for suffix in ("c", "cpp", "f90") for flag in ("-O0", "-O2")]


def job(build, name, *flags):
    """The debug information names a folder that does not exist."""
    moved = f"-fdebug-prefix-map={source(name).parent}=/moved/away"
    return mpirun(2 if name.endswith(".py") else 1, build(name, *flags, moved))


def expected(name):
    lines = enumerate(source(name).read_text().splitlines(), 1)
    marks = ((n, re.search(r"(?://|!|#) (error|warning|note): (.*)", line)) for n, line in lines)
    return {number: mark.groups() for number, mark in marks if mark}


@pytest.mark.parametrize(("suffix", "flag"), [*BUILDS, ("c", "-gdwarf-4"), ("py", "")])
def test_each_misfit_is_named_on_its_line(build, suffix, flag):
    name = f"misfits.{suffix}"
    outcome = checked(job(build, name, flag, *(["-O2"] if "dwarf" in flag else [])))
    found = {finding["locations"][0]["line"]: finding for finding in outcome.findings}
    assert sorted(found) == sorted(expected(name)), outcome.stderr
    assert len(found) == len(outcome.findings) and outcome.status == 66
    for line, (severity, words) in expected(name).items():
        assert (found[line]["kind"], found[line]["severity"]) == ("variable-mismatch", severity)
        assert words in found[line]["message"]


@pytest.mark.parametrize(("suffix", "flag"), [*BUILDS, ("py", "")])
def test_what_only_looks_wrong_is_left_alone(build, suffix, flag):
    outcome = checked(job(build, f"fitting.{suffix}", flag))
    assert (outcome.status, outcome.findings) == (0, []), outcome.stderr


def coverage_of(outcome):
    (entry,) = (one for one in outcome.report["coverage"] if one["check"] == "variables")
    return entry["state"], entry["reason"]


def test_coverage_says_where_the_type_is_unknown(build):
    typed = checked(mpirun(2, build("struct_extent.c")))
    assert coverage_of(typed)[0] == "ran"
    stripped = checked(mpirun(2, build("struct_extent.c", "-g0")))
    stripped.assert_clean()
    state, reason = coverage_of(stripped)
    assert state == "partial" and "no sure type for a buffer of 1 line" in reason
    assert "sure type" not in stripped.stderr


def test_a_wild_datatype_comes_with_the_line_that_made_it(build):
    name = "base_address_in_int.c"
    outcome = checked(mpirun(2, build(name)))
    assert outcome.places()["posted"] == at(name, "BUG")
    built, committed = outcome.findings[0]["locations"][1:3]
    assert "MPI_Type_create_struct" in built["source"] and "MPI_Type_commit" in committed["source"]


def test_an_overrun_of_the_heap_names_the_type_that_causes_it(build):
    (finding,) = checked(mpirun(2, build("int_halo_as_real8.f90"))).findings
    assert "ghost holds integer(kind=4), but is passed as MPI_REAL8" in finding["advice"]
