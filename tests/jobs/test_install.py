"""The package works once installed, away from the checkout."""

import os
import shutil
import sys
import zipfile
from pathlib import Path

import pytest

from tests.support.debugger import GDB
from tests.support.machine import ROOT
from tests.support.mpi import mpirun
from tests.support.processes import run

pytestmark = pytest.mark.debian  # it needs the package index, and no MPI is special to it


def succeed(*command, **options):
    done = run(command, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def repository():
    """The files as they are now, committed or not."""
    for name in succeed("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).splitlines():
        if os.path.lexists(ROOT / name):
            Path("repository", name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, Path("repository", name), follow_symlinks=False)
    identity = "-c", "user.name=test", "-c", "user.email=test@localhost"
    for step in ["init"], ["add", "."], ["commit", "-m", "Test"]:
        succeed("git", *identity, *step, cwd="repository")
    return Path("repository").absolute()


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_installed_package(build, repository, origin):
    requirement = f"git+file://{repository}"
    if origin == "wheel":
        succeed(sys.executable, "-m", "build", "--outdir", "dist", repository)
        (requirement,) = Path("dist").glob("*-py3-none-any.whl")
        assert "mpidbg/cshim/contract/state.h" in zipfile.ZipFile(requirement).namelist()
    succeed(sys.executable, "-m", "venv", "--without-pip", "env")
    succeed(sys.executable, "-m", "pip", "--python", "env/bin/python", "install", requirement)
    shutil.rmtree(repository)
    command = ["env/bin/mpidbg", "run", "--", *mpirun(2, build("vector_grow.cpp", "-O2"))]
    # The cache goes by the text of every source, so a hit shows that all were installed.
    done = run(command, env={"MPIDBG_CACHE": "cache"} if origin == "wheel" else {})
    assert ("building the shim" in done.stderr) == (origin == "wheel"), done.stderr
    assert done.returncode == 66 and "push_back" in done.stderr and "MPI_Isend" in done.stderr
    assert len((done.stdout + done.stderr).splitlines()) <= 15
    succeed("env/bin/mpidbg", "examples")
    assert set(os.listdir("mpidbg-examples")) == {
        "demo",
        *(p.name for p in ROOT.glob("examples/*.*")),
    }
    loader = succeed("env/bin/mpidbg", "gdb-script").strip()
    assert "mpi watch --" in succeed(GDB, "-nx", "-batch", "-x", loader, "-ex", "help mpi")
