"""The user's code is theirs wherever it lies and whatever it is called."""

import shutil
import sysconfig
from pathlib import Path

import pytest

from mpidbg.model.ownership import module_owner as owner_by_facts
from mpidbg.read.symbols.owners import (
    binary_at,
    frame_owner,
    module_owner,
    module_owners,
)
from tests.support.commands import checked
from tests.support.mpi import mpi_tool, mpirun
from tests.support.processes import run
from tests.support.programs import at, source

SYSTEM = f"/usr/lib/{sysconfig.get_config_var('MULTIARCH')}"
NAME = "own_library.c"


def copied(file, path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    return str(Path(shutil.copy(file, path)).resolve())


def program_with(library, path="program"):
    command = [mpi_tool("mpicc"), "-g", "-DPROGRAM", source(NAME), library, "-o", path]
    assert run(command).returncode == 0
    return Path(path).resolve()


@pytest.fixture
def library(build):
    return build(NAME, "-fPIC", "-shared")


@pytest.mark.parametrize(
    "path",
    [
        *("libbooster.so", "libmpi_utils.so", "libc_solver.so", "libm-solver.so", "librt.so"),
        *("libhdf5.so", "libpetsc_tools.so", "libfabric.so.1", "mca_model.so", "python3.so"),
        *("ucx/liba.so", "mpi4py/liba.so", "openmpi/lib/liba.so", "lib/site-packages/a/liba.so"),
    ],
)
def test_a_name_does_not_make_a_library(library, path):
    assert module_owner(copied(library, path)) == "user"


@pytest.mark.parametrize("path", ["python3_model", "python3", "libmpi.so", "site-packages/a/run"])
def test_an_executable_is_the_users(build, library, path):
    assert module_owner(copied(build(NAME, "-DPROGRAM", library), path)) == "user"


def test_a_system_folder_holds_the_users_files_too(library):
    assert owner_by_facts("/usr/lib/libsolver.so", binary_at(str(library))) == "user"
    assert module_owner(f"{SYSTEM}/scalapack/openmpi-tests/xdlu") == "user"
    assert module_owner(f"{SYSTEM}/libblas.so.3") == "library"


@pytest.mark.parametrize(
    ("name", "owner"),
    [
        ("libc.so.6", "runtime"),
        ("libgfortran.so.5", "runtime"),
        ("libmpi.so.40", "mpi"),
        ("libmpichfort.so.12", "mpi"),
        ("libscalapack-openmpi.so.2.2", "library"),
    ],
)
def test_a_real_library_is_known_wherever_it_lies(name, owner):
    assert module_owner(copied(f"{SYSTEM}/{name}", "renamed.so")) == owner


def test_what_mpi_is_linked_against_is_mpis(library):
    zlib, mpi = copied(f"{SYSTEM}/libz.so.1", "libz.so.1"), f"{SYSTEM}/libmpi.so.40"
    hosts = [zlib, f"{SYSTEM}/libopen-rte.so.40", mpi, str(library)]
    assert module_owners(hosts) == ["mpi", "mpi", "mpi", "user"]
    assert module_owners([str(library), mpi, str(library)]) == ["user", "mpi", "user"]


def test_a_folder_does_not_make_a_librarys_source(library):
    assert frame_owner(str(library), "/home/u/petsc/src/solve.c", "exchange") == "user"
    assert frame_owner(str(library), "/home/u/mpi4py/solve.c", "exchange") == "user"


def test_an_error_in_the_users_library_stays_one(library):
    program = program_with(copied(library, "site-packages/ucx/libbooster.so"), "python3_model")
    outcome = checked(mpirun(1, program))
    assert (outcome.status, outcome.kinds) == (66, ["buffer-overlap"])
    assert outcome.places()["sent"] == at(NAME, "overlap")


@pytest.fixture
def hdf5_user(build):
    return program_with(copied(build(NAME, "-fPIC", "-shared", "-O2", "-DAS_HDF5"), "libhdf5.so"))


def test_a_known_librarys_own_liberty_is_a_note(hdf5_user):
    outcome = checked(mpirun(1, hdf5_user))
    outcome.assert_clean()
    assert outcome.places()["sent"] == at(NAME, "caller")


def test_a_library_call_that_left_no_frame(hdf5_user):
    (finding,) = checked(mpirun(3, hdf5_user, "differ")).findings
    assert [where["callee"] for where in finding["locations"]] == ["assemble", "measure"]
    assert "rank 0 is in assemble, and the others in measure" in finding["message"]
