"""Builds programs, and runs real jobs and a real gdb through the commands that users type."""

import contextlib
import json
import os
import re
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from mpidbg.read import procfs
from mpidbg.read.symbols import Symbols

TESTS = Path(__file__).resolve().parent
ROOT = TESTS.parent
MPIDBG = [sys.executable, "-m", "mpidbg"]
GDB = os.environ.get("MPIDBG_GDB", "gdb")
DEADLINE = int(os.environ.get("TEST_DEADLINE", "120"))  # only a failing test waits this long

# TEST_MPI is openmpi or mpich for Debian's, or the prefix of another Open MPI.
MPI = os.environ.get("TEST_MPI", "openmpi")
IS_MPICH = MPI == "mpich"
# From conda-forge, for what Debian's versions lack. scripts/install-tools makes them.
OPEN_MPI_5, MPICH_5, OLD_GLIBC = (
    str((ROOT / "build/tools" / name).resolve()) for name in ("openmpi5", "mpich5", "glibc")
)
PYTHON = os.environ.get("TEST_PYTHON", "/usr/bin/python3")

_KERNEL = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2]))
CAN_STEP = os.uname().machine == "x86_64" and _KERNEL >= (5, 11)

MPI_SETTINGS = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "PRTE_MCA_hwloc_default_binding_policy": "none",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_osc": "^ucx",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_odls_base_sigkill_timeout": "0",
    "OMPI_CC": "gcc",
    "OMPI_CXX": "g++",
    "OMPI_FC": "gfortran",
    "MPICH_CC": "gcc",
    "MPICH_CXX": "g++",
    "MPICH_FC": "gfortran",
    "FI_PROVIDER": "shm",
    "HYDRA_IFACE": "lo",
    "UCX_TLS": "self,sm",
    "OPENBLAS_NUM_THREADS": "1",
}
_OWN_NETWORK = ["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
if os.geteuid():
    _OWN_NETWORK[1:1] = ["--map-current-user", "--keep-caps"]


def mpi_tool(name, mpi=MPI):
    return f"{mpi}/bin/{name}" if "/" in mpi else f"/usr/bin/{name}.{mpi}"


def mpirun(ranks, program, *arguments, options=(), mpi=MPI):
    interpreter = [PYTHON] if str(program).endswith(".py") else []
    launcher = [mpi_tool("mpirun", mpi), *options, "-n", str(ranks)]
    if mpi == OPEN_MPI_5 != MPI:  # it cannot be told to keep to loopback
        launcher = [*_OWN_NETWORK, *launcher]
    return [*launcher, *interpreter, str(program), *map(str, arguments)]


def source(name):
    (path,) = [*TESTS.glob(f"*/{name}"), *ROOT.glob(f"examples/{name}")]
    return path


def scenarios(name):
    return re.findall(r"SCENARIO\((\w+)\)", source(name).read_text())


def line_of(name, marker):
    """The number of the line whose comment starts with the marker."""
    lines = source(name).read_text().splitlines()
    pattern = re.compile(rf"(//|!|#) {re.escape(marker)}\b")
    (number,) = [i for i, line in enumerate(lines, 1) if pattern.search(line)]
    return number


def line_with(name, text):
    lines = source(name).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


def at(name, marker):
    return f"{name}:{line_of(name, marker)}"


def place(location):
    """Of a frame or location in a JSON report, as at() spells it."""
    return f"{os.path.basename(location['file'] or '')}:{location['line']}"


class Builder:
    def __init__(self, folder):
        self._folder = folder
        self._built = {}

    def __call__(self, name, *flags, mpi=MPI):
        path = source(name)
        if path.suffix == ".py":
            return path
        key = name, flags, mpi
        if key not in self._built:
            compiler = {".c": "mpicc", ".cpp": "mpicxx"}.get(path.suffix, "mpif90")
            folder = self._folder / str(len(self._built))
            folder.mkdir(exist_ok=True)
            command = [
                mpi_tool(compiler, mpi) if mpi else "gcc",
                "-g",
                f"-I{TESTS}/programs",
                f"-iquote{ROOT}/cshim",
                path,
                *flags,
            ]
            if mpi == MPICH_5:
                command.append(f"-Wl,-rpath,{mpi}/lib")
            if compiler == "mpif90":
                command.append("-fallow-argument-mismatch")
            done = run([*command, "-pthread", "-o", folder / path.stem], cwd=folder)
            assert done.returncode == 0, done.stderr
            self._built[key] = folder / path.stem
        return self._built[key]


def run(command, env=None, **options):
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    return subprocess.run(
        [str(word) for word in command],
        env={**os.environ, **(env or {})},
        capture_output=True,
        text=True,
        errors="replace",
        timeout=DEADLINE,
        **options,
    )


@dataclass
class Outcome:
    status: int
    stdout: str
    stderr: str
    report: dict

    @property
    def findings(self):
        return self.report["findings"]

    @property
    def kinds(self):
        return [finding["kind"] for finding in self.findings if finding["severity"] != "note"]

    def places(self, position=0):
        return {where["role"]: place(where) for where in self.findings[position]["locations"]}

    @property
    def blind(self):
        """The reasons for which each check saw less than all of the job."""
        reasons = {}
        for entry in self.report["coverage"]:
            if entry["state"] in ("partial", "blind"):
                reasons.setdefault(entry["check"], []).append(entry["reason"])
        return reasons

    def assert_clean(self):
        assert (self.status, self.kinds) == (0, []), self.stdout + self.stderr


def _outcome(status, stdout, stderr, report):
    assert "Traceback (most recent" not in stderr or "/mpidbg/" not in stderr, stderr
    content = json.loads(report.read_text()) if report.exists() else {}
    report.unlink(missing_ok=True)
    return Outcome(status, stdout, stderr, content)


def mpidbg(*arguments, **options):
    """Also reads the JSON report, for the commands that have one."""
    report = Path("report.json")
    extra = ["--json", report] if arguments[0] in ("run", "inspect") else []
    done = run([*MPIDBG, arguments[0], *extra, *arguments[1:]], **options)
    return _outcome(done.returncode, done.stdout, done.stderr, report)


def checked(command, *options, **more):
    return mpidbg("run", *options, "--", *command, **more)


def saved_reports():
    return sorted(Path().glob("mpidbg-*.json"))


def wait_until(condition, what):
    end = time.monotonic() + DEADLINE
    while not (result := condition()):
        assert time.monotonic() < end, f"gave up waiting for {what}"
        time.sleep(0.01)
    return result


class Background:
    """A job that runs while the test looks at it. The test's fixture ends it."""

    count = 0

    def __init__(self, command, *options, shim=True, env=None):
        Background.count += 1
        self._out, self._err, self._report = (
            Path(f"job{Background.count}.{suffix}") for suffix in ("out", "err", "json")
        )
        prefix = [*MPIDBG, "run", "--json", self._report, *options, "--"] if shim else []
        with self._out.open("w") as out, self._err.open("w") as err:
            self.process = subprocess.Popen(
                [str(word) for word in (*prefix, *command)],
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                env={**os.environ, **(env or {})},
            )
        self.pid = self.process.pid

    @property
    def stdout(self):
        return self._out.read_text(errors="replace")

    @property
    def stderr(self):
        return self._err.read_text(errors="replace")

    def wait_for(self, condition, what):
        def met():
            ended = self.process.poll() is not None
            result = condition()
            assert result or not ended, f"it ended before {what}:\n{self.stdout}{self.stderr}"
            return result

        return wait_until(met, what)

    def ready(self, ranks):
        self.wait_for(lambda: self.stdout.count("ready") >= ranks, "its ranks were ready")
        return self

    def snapshot(self):
        import mpidbg as api
        from mpidbg.errors import UsageError

        with contextlib.suppress(UsageError):
            return api.open(self.pid)

    def blocked(self, ranks):
        """Once every rank has said that it is ready, and then entered an MPI call."""
        self.ready(ranks)
        self.wait_for(
            lambda: all(rank.lead_thread.call for rank in self.snapshot().ranks), "it blocked"
        )
        return self

    @property
    def rank_pids(self):
        return [rank.pid for rank in self.snapshot().ranks]

    def finish(self):
        status = self.process.wait(DEADLINE)
        return _outcome(status, self.stdout, self.stderr, self._report)


class NoLines(Symbols):
    """Spares each of the many rounds a run of gdb."""

    def _open(self, module):
        return None


def open_gate(name="go"):
    Path(name).touch()


def gdb(pid, *commands):
    """Both streams of `gdb -x mpidbg.py attach PID`, with the commands run in batch mode."""
    options = [word for command in commands for word in ("-ex", command)]
    done = subprocess.run(
        [GDB, "-x", "mpidbg.py", "attach", *([str(pid)] if pid else []), "-nx", "-batch", *options],
        cwd=ROOT / "gdbext",
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        timeout=DEADLINE,
    )
    assert "Traceback" not in done.stdout and "Python Exception" not in done.stdout, done.stdout
    assert done.returncode in (0, 1), done.stdout  # that of its last command
    return done.stdout


def gdb_answers(pid, *commands):
    """What each command printed."""
    marked = [part for command in commands for part in (r"echo @@\n", command)]
    return gdb(pid, *marked, r"echo @@\n").split("@@\n")[1:-1]


def processes_marked(value):
    """Those that this test started: they all inherit its mark."""
    return [
        pid
        for pid in procfs.own_pids()
        if procfs.environment(pid).get("TEST_MARK") == value and procfs.process(pid)
    ]


def end_processes_marked(value):
    def none_left():
        pids = processes_marked(value)
        for pid in pids:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        return not pids

    wait_until(none_left, "the test's processes to end")


def is_running_freely(pid):
    found = procfs.process(pid)
    return found is not None and found.state not in "Tt" and not procfs.tracer(pid)
