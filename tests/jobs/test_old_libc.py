"""The shim is loaded into every program of a job, whichever C library that has."""

import re

import pytest

from mpidbg.build import libc_stubs
from mpidbg.build.shim import shim_for
from tests.support.commands import checked
from tests.support.machine import MPICH_5
from tests.support.mpi import mpi_tool, mpirun
from tests.support.old_libc import build_for_old_glibc
from tests.support.processes import run
from tests.support.programs import source


def test_the_shim_needs_nothing_newer_than_glibc_2_17():
    listing = run(["objdump", "-T", shim_for(mpi_tool("mpicc"), print)]).stdout
    imports = re.findall(
        r"^\w+ (.{7}) \*UND\*\s+\w+\s+\(?(\S*?)\)?\s*(\w+)$", listing, re.MULTILINE
    )
    needed = {name: version for flags, version, name in imports if "w" not in flags}
    versions = {tuple(map(int, v[6:].split("."))) for v in needed.values() if v[:6] == "GLIBC_"}
    assert len(needed) > 50 and max(versions)[:2] <= libc_stubs.OLDEST
    # Any other without a version is one that 2.17 lacks: add it to cshim/base/old_libc.c.
    unversioned = {name for name, version in needed.items() if version[:6] != "GLIBC_"}
    assert unversioned == {"dlsym", "dl_iterate_phdr"}


def test_a_symbol_is_asked_of_the_library_that_had_it():
    listing = (
        "0000000000085480 g    DF .text\t0000000000000088  GLIBC_2.34  dlopen\n"
        "0000000000085480 g    DF .text\t0000000000000088 (GLIBC_2.2.5) dlopen\n"
        "00000000000a2b10 g    DF .text\t0000000000000028 (GLIBC_2.2.5) memcpy\n"
        "000000000009be70 g   iD  .text\t0000000000000109  GLIBC_2.14  memcpy\n"
    )
    stubs = libc_stubs.stub_sources([*libc_stubs.exports_in(listing, "libc.so.6")])
    assert {library: script.strip() for library, _, script in stubs} == {
        "libc.so.6": "GLIBC_2.14 { memcpy; };",
        "libdl.so.2": "GLIBC_2.2.5 { dlopen; };",
    }


@pytest.mark.parametrize("level", ["check", "watch"])
def test_a_program_under_an_old_loader(level):
    outcome = checked([build_for_old_glibc("plain_life.c")], "--level", level)
    assert (outcome.status, outcome.stdout, outcome.stderr) == (0, "0 shim\n", "")


def test_a_crash_under_an_old_loader():
    outcome = checked([build_for_old_glibc("plain_life.c"), "crash"])
    assert outcome.kinds == ["crash"] and "plain_life.c" in outcome.places()["crashed"]


def test_an_mpi_job_under_an_old_loader_is_checked():
    program = build_for_old_glibc("own_collective.c", "-lmpi")
    outcome = checked(mpirun(2, program, "deadlock", mpi=MPICH_5))
    assert outcome.kinds == ["deadlock"] and "own_collective.c:" in outcome.stderr


def test_a_program_for_musl():
    assert run(["musl-gcc", source("plain_life.c"), "-o", "musl"]).returncode == 0
    outcome = checked(["sh", "-c", "./musl"])
    assert (outcome.status, outcome.stdout, outcome.stderr) == (0, "0 shim\n", "")
