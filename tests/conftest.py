"""Every test gets a folder of its own. Only the tiers that run jobs get an MPI and a shim."""

import compileall
import contextlib
import ctypes
import fcntl
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from mpidbg.build.shim import shim_for
from tests.support.machine import ROOT, TESTS
from tests.support.mpi import MPI_SETTINGS, mpi_tool
from tests.support.processes import end_processes_marked, is_mapped, locked
from tests.support.programs import Builder

MPI_TIERS = [TESTS / tier for tier in ("jobs", "gdb", "cluster")]
SHARED_MEMORY = Path("/dev/shm")
_CLONE_NEWNS = 0x20000


@pytest.fixture(scope="session")
def _run_folder(tmp_path_factory):
    """A folder that the workers of one run share."""
    own = tmp_path_factory.getbasetemp()
    return own.parent if "PYTEST_XDIST_WORKER" in os.environ else own


@pytest.fixture(scope="session", autouse=True)
def _environment(_run_folder):
    for number in signal.SIGHUP, signal.SIGINT, signal.SIGQUIT:
        if signal.getsignal(number) == signal.SIG_IGN:  # as under nohup, which jobs would inherit
            signal.signal(number, lambda *_: None)
    with locked(_run_folder):
        compileall.compile_dir(ROOT / "gdbext", quiet=1)  # once, not in each command
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MPIDBG_CACHE", os.environ.get("TEST_CACHE", str(_run_folder / "cache")))
        patch.setenv("PYTHONDONTWRITEBYTECODE", "1")
        patch.delenv("PYTHONUNBUFFERED", raising=False)  # it would hide a missing flush
        for name in "MPIDBG_OPTIONS", "FORCE_COLOR":
            patch.delenv(name, raising=False)
        patch.setenv("NO_COLOR", "1")  # tests compare what a terminal shows
        yield patch


@pytest.fixture(scope="session")
def _mpi(_environment, _run_folder):
    for name, value in MPI_SETTINGS.items():
        _environment.setenv(name, value)
    # So that a job behind a script, and a plain program, get this MPI's shim too.
    front = _run_folder / "bin"
    _environment.setenv("PATH", str(front), prepend=os.pathsep)
    with locked(_run_folder):
        if not front.exists():
            front.mkdir()
            (front / "mpicc").symlink_to(mpi_tool("mpicc"))
        shim_for(mpi_tool("mpicc"), print)


@pytest.fixture(scope="session")
def build(_mpi, _run_folder):
    return Builder(_run_folder / "programs")


@pytest.fixture(scope="session")
def _has_own_shared_memory():
    """Only in a /dev/shm of its own can a worker tell who left a file. That takes root."""
    if ctypes.CDLL(None).unshare(_CLONE_NEWNS) != 0:
        return False
    subprocess.run(["mount", "--make-rslave", "/"], check=True)
    subprocess.run(["mount", "-t", "tmpfs", "tmpfs", SHARED_MEMORY], check=True)
    return True


@pytest.fixture
def _turn(_mpi, request):
    """A test marked `alone` looks for "your only job", so no other test may have one running."""
    alone = request.node.get_closest_marker("alone")
    with contextlib.ExitStack() as turn:
        with locked("/dev"):  # a queue, or it could wait for ever
            turn.enter_context(locked("/proc", fcntl.LOCK_EX if alone else fcntl.LOCK_SH))
        yield


def _remove_mpich_segments(files):
    """MPICH 5 removes its own only in MPI_Finalize, and cannot be told to put them elsewhere."""
    for path in files:
        if path.name.startswith("mpich_shm_") and not is_mapped(path):
            path.unlink(missing_ok=True)


@pytest.fixture
def state_folder(_turn, _has_own_shared_memory, monkeypatch):
    """Gives the test's jobs folders of their own, and ends whatever the test started."""
    shared = Path(tempfile.mkdtemp(prefix="test-", dir=SHARED_MEMORY))
    (shared / "state").mkdir()
    monkeypatch.setenv("MPIDBG_STATE_DIR", str(shared / "state"))
    monkeypatch.setenv("TEST_MARK", shared.name)
    for name in "TMPDIR", "TMUX_TMPDIR", "UCX_POSIX_DIR":
        monkeypatch.setenv(name, str(shared))
    for component in "btl_vader", "btl_sm", "osc_rdma", "osc_sm":
        monkeypatch.setenv(f"OMPI_MCA_{component}_backing_directory", str(shared))
    earlier = set(SHARED_MEMORY.iterdir())
    yield shared / "state"
    end_processes_marked(shared.name)
    shutil.rmtree(shared)
    _remove_mpich_segments(set(SHARED_MEMORY.iterdir()) - earlier)
    if _has_own_shared_memory:
        left = sorted(SHARED_MEMORY.iterdir())
        subprocess.run(["rm", "-rf", *left], check=True)  # or the next test would be blamed too
        assert not left, "the test left these behind"


@pytest.fixture
def tmp_path(tmp_path):
    """pytest gives a later test the same path again, but mpidbg remembers files by their paths."""
    return Path(tempfile.mkdtemp(prefix="", dir=tmp_path))


@pytest.fixture(autouse=True)
def _own_folders(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if any(tier in request.path.parents for tier in MPI_TIERS):
        request.getfixturevalue("state_folder")
    else:
        assert "_mpi" not in request.fixturenames, "`make check` runs this tier without an MPI"
