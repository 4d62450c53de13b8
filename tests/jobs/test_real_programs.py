"""Codes and libraries that others wrote give their native results, and can be looked at."""

import re
import shutil
import sysconfig
from pathlib import Path

import pytest

from tests.support.commands import Background, checked, mpidbg
from tests.support.mpi import mpirun
from tests.support.processes import run
from tests.support.programs import source

# Their ranks yield the core at each message, and would crawl beside another test.
pytestmark = [pytest.mark.debian, pytest.mark.alone]

SCALAPACK = Path("/usr/lib", sysconfig.get_config_var("MULTIARCH"), "scalapack/openmpi-tests")


def lammps(steps=250):
    script = Path("/usr/share/lammps/examples/melt/in.melt").read_text()
    Path("in.melt").write_text(re.sub(r"run\s+250", f"run {steps}", script))
    return mpirun(2, "lmp", "-in", "in.melt")


def lammps_results(stdout):
    return re.findall(r"^ +\d+(?: +[-\d.]+){5} *$", stdout, re.MULTILINE)


def hpcc():
    shutil.copy("/usr/share/doc/hpcc/examples/_hpccinf.txt", "hpccinf.txt")
    Path("hpccoutf.txt").unlink(missing_ok=True)
    return mpirun(4, "hpcc")


def hpcc_results(_):
    names = "Success|HPL_RnormI|PTRANS_residual|MPIFFT_maxErr|MPIRandomAccess\\w*_Errors"
    return re.findall(rf"^(?:{names})=.*", Path("hpccoutf.txt").read_text(), re.MULTILINE)


def xdlu():
    shutil.copy(SCALAPACK / "LU.dat", "LU.dat")
    return mpirun(4, SCALAPACK / "xdlu")


def xdlu_results(stdout):
    return re.findall(r"PASSED|FAILED|\d+ tests .*", stdout)


PROGRAMS = {
    "lammps": (lammps, lammps_results),
    "hpcc": (hpcc, hpcc_results),
    "xdlu": (xdlu, xdlu_results),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_native_results_at_every_level(name):
    prepare, results = PROGRAMS[name]
    native = results(run(prepare()).stdout)
    assert len(native) >= 5
    fences = ["watch --redzones"] if name == "lammps" else []  # the others would take too long
    for level in "record", "check --nans --uninitialized", "watch", *fences:
        outcome = checked(prepare(), "--level", *level.split())
        outcome.assert_clean()
        assert results(outcome.stdout) == native
        # BLACS's tree reduction works in the buffer of the receive that will bring its result.
        assert not outcome.findings
        assert bool(outcome.report["suppressed"]) == (name == "xdlu" and level != "record")
        notes = outcome.report["notes"]
        assert [note for note in notes if not re.search("byte for byte|only at free", note)] == []


@pytest.mark.parametrize(
    ("name", "package", "proof"),
    [("poisson.c", "PETSc", r"error \S+e-0[3-9]"), ("snapshots.c", "hdf5-openmpi", "2304 of 2304")],
    ids=["petsc", "hdf5"],
)
def test_native_results_through_a_library(build, name, package, proof):
    flags = run(["pkg-config", "--cflags", "--libs", package]).stdout.split()
    command = mpirun(3, build(name, *flags))
    native = run(command).stdout
    assert len(re.findall(proof, native)) == 5, native
    outcome = checked(command)
    outcome.assert_clean()
    assert (outcome.stdout, outcome.blind) == (native, {})


@pytest.mark.parametrize(
    ("spoiled", "kind", "role"), [("tag", "deadlock", "posted"), ("type", "type-mismatch", "sent")]
)
def test_a_bug_after_a_million_calls(build, spoiled, kind, role):
    spoiler = build("spoiler.c", "-O2", "-D_GNU_SOURCE", "-shared", "-fPIC")
    preload = "sh", "-c", 'LD_PRELOAD=$0:$LD_PRELOAD exec "$@"', spoiler
    command = mpirun(2, *preload, "lmp", "-in", source("in.gas"))
    outcome = checked(command, env={"SPOIL": spoiled})
    assert re.search(r"spoiled call 1000\d{3}\n", outcome.stderr)
    assert (outcome.status, outcome.kinds) == (66, [kind]), outcome.stderr
    function = next(w["function"] for w in outcome.findings[0]["locations"] if w["role"] == role)
    assert re.match(r"LAMMPS_NS::CommBrick::(forward|reverse)_comm", function), outcome.stderr


@pytest.mark.parametrize("name", PROGRAMS)
def test_inspect_in_mid_run(name):
    command = lammps(10**6) if name == "lammps" else PROGRAMS[name][0]()
    if name == "xdlu":  # enough large problems to last
        lines = Path("LU.dat").read_text().splitlines()
        lines[4:7] = "20", "400 " * 20, "400 " * 20
        lines[13:16] = "1", "2", "2"
        lines[17] = "F"  # at this size, xdlu's condition estimate fails and then hangs
        Path("LU.dat").write_text("\n".join(lines) + "\n")
    job = Background(command)

    def look():
        ranks = mpidbg("inspect", job.pid).report.get("ranks", [])
        stacks = all(len(rank["stack"]) > 3 for rank in ranks)
        # A look before MPI_Init finds no state, and then reads Open MPI's requests, without sites.
        recorded = (rank for rank in ranks if rank["level"] == "check")
        return stacks and [request for rank in recorded for request in rank["requests"]]

    request = job.wait_for(look, "a request was seen")[0]
    assert request["call"].startswith("MPI_I") and request["where"]["owner"] != "mpi"
