import compileall
import contextlib
import fcntl
import os
import shutil
import signal
import tempfile
from pathlib import Path

import pytest

import harness
from mpidbg.build.shim import shim_for


@contextlib.contextmanager
def _locked(folder, how):
    fd = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(fd, how)
        yield
    finally:
        os.close(fd)


@pytest.fixture(scope="session")
def _common(tmp_path_factory):
    """A folder that the workers of one run share."""
    own = tmp_path_factory.getbasetemp()
    return own.parent if "PYTEST_XDIST_WORKER" in os.environ else own


@pytest.fixture(scope="session", autouse=True)
def _session_environment(_common):
    for number in signal.SIGHUP, signal.SIGINT, signal.SIGQUIT:
        if signal.getsignal(number) == signal.SIG_IGN:  # as under nohup, which jobs would inherit
            signal.signal(number, lambda *_: None)
    with pytest.MonkeyPatch.context() as patch:
        for name, value in harness.MPI_SETTINGS.items():
            patch.setenv(name, value)
        patch.setenv("MPIDBG_CACHE", os.environ.get("TEST_CACHE", str(_common / "cache")))
        patch.setenv("PYTHONDONTWRITEBYTECODE", "1")
        patch.delenv("PYTHONUNBUFFERED", raising=False)  # it would hide a missing flush
        # So that a job behind a script, and a plain program, get this MPI's shim too.
        front = _common / "bin"
        patch.setenv("PATH", f"{front}:{os.environ['PATH']}")
        with _locked(_common, fcntl.LOCK_EX):
            if not front.exists():
                front.mkdir()
                (front / "mpicc").symlink_to(harness.mpi_tool("mpicc"))
            compileall.compile_dir(harness.ROOT / "gdbext", quiet=1)  # once, not in each command
            shim_for(harness.mpi_tool("mpicc"), print)
        yield


@pytest.fixture(autouse=True)
def _turn(request):
    """A test marked `alone` looks for "your only job", so no other test may have one running."""
    alone = request.node.get_closest_marker("alone")
    with contextlib.ExitStack() as turn:
        with _locked("/dev", fcntl.LOCK_EX):  # a queue, or it could wait for ever
            turn.enter_context(_locked("/dev/shm", fcntl.LOCK_EX if alone else fcntl.LOCK_SH))
        yield


@pytest.fixture(autouse=True)
def state_folder(tmp_path, monkeypatch, _turn):
    """Gives each test folders of its own, and ends whatever it started."""
    monkeypatch.chdir(tmp_path)
    shared = Path(tempfile.mkdtemp(prefix="test-", dir="/dev/shm"))
    (shared / "state").mkdir()
    monkeypatch.setenv("MPIDBG_STATE_DIR", str(shared / "state"))
    monkeypatch.setenv("TEST_MARK", shared.name)
    for name in "TMPDIR", "TMUX_TMPDIR", "UCX_POSIX_DIR":
        monkeypatch.setenv(name, str(shared))
    for component in "btl_vader", "btl_sm", "osc_rdma", "osc_sm":
        monkeypatch.setenv(f"OMPI_MCA_{component}_backing_directory", str(shared))
    yield shared / "state"
    harness.end_processes_marked(shared.name)
    shutil.rmtree(shared)


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    return harness.Builder(tmp_path_factory.mktemp("programs"))
