"""Stale and leaked handles, and wrong arguments. The programs mark the lines to be found."""

import re
from pathlib import Path

import pytest

from tests.support.commands import checked
from tests.support.machine import MPICH_5
from tests.support.mpi import MPI, mpirun
from tests.support.programs import at, place, source

BOTH_MPIS = sorted({MPI, "mpich"})


def marked(name, mark="finds"):
    """The words after each such mark, by its place."""
    lines = enumerate(source(name).read_text().splitlines(), 1)
    found = ((number, re.search(rf"(?://|!) {mark}\b(.*)", line)) for number, line in lines)
    return {f"{name}:{number}": match[1].split() for number, match in found if match}


def by_place(outcome):
    findings = {place(finding["locations"][0]): finding for finding in outcome.findings}
    assert len(findings) == len(outcome.findings), outcome.stderr
    return findings


def with_tool(build, name, *flags, mpi=MPI):
    tool = build("refusing_tool.c", "-shared", "-fPIC", "-Wl,--no-as-needed", mpi=mpi)
    return build(name, *flags, "-Wl,--no-as-needed", str(tool), mpi=mpi)


@pytest.mark.parametrize("mpi", BOTH_MPIS)
def test_each_stale_handle_is_named_with_its_making_and_its_free(build, mpi):
    name = "stale_handles.c"
    warm_up = ["after a million calls"] if mpi == MPI else []
    outcome = checked(mpirun(1, with_tool(build, name, mpi=mpi), *warm_up, mpi=mpi))
    found = {
        where: [finding["kind"], *map(place, finding["locations"][1:])]
        for where, finding in by_place(outcome).items()
    }
    expected = {
        where: [kind, *(at(name, mark) for mark in marks)]
        for where, (kind, *marks) in marked(name).items()
    }
    assert found == expected, outcome.stderr
    assert "handles" not in outcome.blind
    assert not warm_up or int(outcome.stdout.split()[0]) < 2048
    assert "a communicator was freed twice" in outcome.stderr


@pytest.mark.parametrize("kind", ["comm", "type"])
def test_a_stale_fortran_handle_is_the_one_finding_of_the_job_that_it_ends(build, kind):
    name = "stale_handles.f90"
    outcome = checked(mpirun(2, build(name), kind))
    assert (outcome.status, outcome.kinds) == (66, ["invalid-handle"]), outcome.stderr
    lines = {role: at(name, f"{kind}_{role}") for role in ("used", "freed", "made")}
    assert lines.items() <= outcome.places().items()


def test_python_lines_are_named(build):
    name = "stale_handles.py"
    outcome = checked(mpirun(1, build(name)))
    assert outcome.kinds == ["invalid-handle", "handle-leak"], outcome.stderr
    assert outcome.places() == {r: at(name, f"type_{r}") for r in ("used", "freed", "made")}
    assert outcome.places(1) == {"made": at(name, "piles")}


@pytest.mark.parametrize("options", [[], ["--leaks"]])
def test_only_piles_are_leaks_unless_all_are_asked_for(build, options):
    outcome = checked(mpirun(1, build("leaks.c")), *options)
    piles, kept = marked("leaks.c"), marked("leaks.c", "kept") if options else {}
    found = by_place(outcome)
    assert found.keys() == {*piles, *kept}, outcome.stderr
    assert {(one["kind"], one["severity"]) for one in found.values()} == {
        ("handle-leak", "warning")
    }
    assert {where for where, one in found.items() if "pile up" in one["message"]} == piles.keys()
    assert "150 of 300 communicators never freed" in outcome.stderr


def test_a_leak_that_exhausts_mpi_is_the_cause_of_its_error(build):
    name = "split_never_freed.cpp"
    outcome = checked(mpirun(1, build(name, mpi="mpich"), mpi="mpich"))
    (finding,) = outcome.findings
    assert (finding["kind"], finding["severity"]) == ("handle-leak", "error")
    assert outcome.places() == {"made": at(name, "BUG")}


@pytest.mark.parametrize(
    ("mpi", "level", "has_tool"),
    [
        (MPI, "check", True),
        (MPI, "watch", False),
        ("mpich", "check", False),
        (MPICH_5, "check", False),
    ],
)
def test_legal_handles_and_arguments_are_left_alone(build, mpi, level, has_tool):
    name = "legal_handles.c"
    program = with_tool(build, name) if has_tool else build(name, "-O2", mpi=mpi)
    outcome = checked(mpirun(2, program, mpi=mpi), "--leaks", "--level", level)
    assert (outcome.status, outcome.findings) == (0, []), outcome.stderr
    states = {entry["check"]: entry["state"] for entry in outcome.report["coverage"]}
    assert (states["handles"], states["arguments"]) == ("ran", "ran")


@pytest.mark.parametrize("optimisation", ["-O0", "-O2"])
@pytest.mark.parametrize("name", ["wrong_arguments.c", "wrong_arguments.f90"])
def test_each_wrong_argument_is_named(build, name, optimisation):
    program = with_tool(build, name, optimisation, "-w", "-fno-inline")
    outcome = checked(mpirun(2 if Path(name).suffix == ".c" else 1, program))
    found = {where: [one["kind"], one["severity"]] for where, one in by_place(outcome).items()}
    expected = {where: [*words, "error"][:2] for where, words in marked(name).items()}
    assert found == expected, outcome.stderr


def test_handles_that_are_made_past_the_shim_stop_only_their_check(build):
    outcome = checked(mpirun(1, build("unseen_handles.c")), "--leaks")
    outcome.assert_clean()
    assert outcome.blind.keys() == {"handles"}
    history = outcome.report["ranks"][0]["threads"][0]["history"]
    assert [call["call"] for call in history] == ["MPI_Init", "MPI_Barrier", "MPI_Finalize"]


@pytest.mark.parametrize("mpi", BOTH_MPIS)
def test_private_fortran_libraries_keep_their_own_mpi(build, mpi):
    """One has the stubs of a serial build, and the other is the first to use the real bindings."""
    name, flags = "private_binding.F90", ("-shared", "-fPIC")
    serial, real = build(name, *flags, "-DSERIAL", mpi=None), build(name, *flags, mpi=mpi)
    outcome = checked(mpirun(2, build("unseen_handles.c", mpi=mpi), real, serial, real, mpi=mpi))
    outcome.assert_clean()
    assert sorted(outcome.stdout.split()) == ["1", "1", "2", "2", "2", "2"]
