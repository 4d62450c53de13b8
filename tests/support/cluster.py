"""A real cluster in namespaces: a head node and three others, with ssh, Slurm and two users.

Nodes share the homes and the checkout, but not their network, processes, /tmp or /dev/shm.
The MPI is Debian's Open MPI. cluster.sh builds it all, so quickly that each test can have its own.
"""

import itertools
import os
import shlex
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from mpidbg.build.shim import shim_for
from mpidbg.read.races import judge
from tests.support.machine import ROOT, TESTS
from tests.support.mpi import mpi_tool
from tests.support.processes import DEADLINE, wait_until

NODES = ("n1", "n2", "n3")
ALL_NODES = ("head", *NODES)
USERS = ("alice", "bob")

# Each of the three launchers starts 6 ranks, 2 to a node.
SHAPE = ["--nodes=3", "--ntasks=6", "--ntasks-per-node=2"]
SALLOC = ["salloc", "--quiet", *SHAPE]
MPIRUN_SSH = ["mpirun", "--host", "n1:2,n2:2,n3:2", "-n", "6"]
MPIRUN_SLURM = ["mpirun", "-n", "6"]  # behind SALLOC, or in a script for Cluster.sbatch()
SRUN = ["srun", "--mpi=pmix", *SHAPE]
# Ranks spin while they wait, and the scheduler shares the cores between sessions first.
MODEST = ["sh", "-c", '{ echo 10 >/proc/self/autogroup; } 2>/dev/null; exec nice -n10 "$@"', "sh"]
LAUNCHERS = {
    "ssh": [*MPIRUN_SSH, *MODEST],
    "salloc": [*SALLOC, *MPIRUN_SLURM, *MODEST],
    "srun": [*SRUN, *MODEST],
}

_AS_ROOT = ["sudo", "-n"] if os.geteuid() else []
_ROOT_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"
_INSIDE = PurePosixPath("/run/cluster")


class Process(NamedTuple):
    pid: int  # as its node sees it
    command: str


def _words(command):
    return ["sh", "-c", command] if isinstance(command, str) else [str(word) for word in command]


def _text(path):
    return path.read_text(errors="replace") if path.exists() else ""


def _start_as_root(words, **options):
    """Away from the test's environment and process group, so that neither can end it halfway."""
    command = [*_AS_ROOT, "env", "-i", f"PATH={_ROOT_PATH}", *_words(words)]
    env = {"PATH": _ROOT_PATH}
    return subprocess.Popen(command, cwd="/", env=env, start_new_session=True, **options)


class _Running:
    """Something that runs while the test looks at it. It ends with the cluster."""

    def __init__(self, cluster, stem):
        self._cluster = cluster
        self._out, self._err = stem.with_suffix(".out"), stem.with_suffix(".err")

    @property
    def stdout(self):
        return _text(self._out)

    @property
    def stderr(self):
        return _text(self._err)

    def wait_for(self, condition, what):
        def met():
            ended = self.poll() is not None
            result = condition()
            assert result or not ended, f"it ended before {what}"
            return result

        try:
            return wait_until(met, what)
        except AssertionError as error:
            raise AssertionError(f"{error}:\n{self.stdout}{self.stderr}") from None

    def ready(self, ranks):
        self.wait_for(lambda: self.stdout.count("ready") >= ranks, "its ranks were ready")
        return self

    def finish(self):
        self.wait_for(lambda: self.poll() is not None, f"{self.args} ended")
        return subprocess.CompletedProcess(self.args, self.poll(), self.stdout, self.stderr)


class Command(_Running):
    def __init__(self, cluster, stem, entry, args, node, stdin):
        super().__init__(cluster, stem)
        self.args, self.node = args, node
        self._pid_file = stem.parent / "pids" / stem.name
        script = 'umask 022; echo $$ >"$0"; exec "$@"'
        noting_pid = ["sh", "-c", script, _INSIDE / "pids" / stem.name]
        with self._out.open("a") as out, self._err.open("a") as err:
            for path in self._out, self._err:
                path.chmod(0o666)  # or the user could not open /dev/stdout
            self.process = _start_as_root(
                [*cluster.entering(node), *noting_pid, *entry, *args],
                stdin=stdin,
                stdout=out,
                stderr=err,
            )

    @property
    def pid(self):
        """As its node sees it."""
        return int(self.wait_for(lambda: _text(self._pid_file), "it started"))

    def poll(self):
        return self.process.poll()

    def send_signal(self, number):
        self._cluster.kill(self.node, self.pid, number)


class BatchJob(_Running):
    def __init__(self, cluster, stem, args, job_id):
        super().__init__(cluster, stem)
        self.args, self.job_id = args, job_id

    def poll(self):
        ended = "--states=completed,failed,cancelled,timeout,node_fail"
        asked = ["squeue", "-h", f"--jobs={self.job_id}", ended, "--Format=exit_code"]
        status = self._cluster.admin(asked)
        return os.waitstatus_to_exitcode(int(status)) if status else None

    def send_signal(self, number):
        """To the script's own process."""
        self._cluster.admin(["scancel", "--batch", f"--signal={int(number)}", self.job_id])


class Cluster:
    """A command is a list of words or a shell script. It starts in its user's home."""

    def __init__(self, *folders, slurm=""):
        """The folders are seen on every node as the checkout is: read-only, at their own paths.

        `slurm` is added to slurm.conf.
        """
        self._slurm = f"MORE_SLURM={slurm}"
        self._shared = [ROOT, *(Path(folder).resolve() for folder in folders)]
        self._numbers = itertools.count(1)
        self._commands = []

    def __enter__(self):
        self._log = tempfile.TemporaryFile("a+", errors="replace")
        script = TESTS / "support/cluster.sh"
        self._keeper = _start_as_root(
            [self._slurm, "sh", script, "keep", os.geteuid(), os.getegid(), *self._shared],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            text=True,
        )
        try:
            self._folder = Path(self._keeper.stdout.readline().strip())
            wait_until(self._has_booted, "the cluster to start")
            self.wait_until_idle()
            # The scheduler reads its settings on its first round, which a job's end brings on.
            self.admin(["srun", "true"])
            self.wait_until_idle()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self._keeper.communicate(timeout=DEADLINE)  # closing its input is the signal
        for command in self._commands:
            command.process.wait(DEADLINE)
        self._log.close()

    @property
    def log(self):
        """What the daemons have said."""
        self._log.seek(0)
        return self._log.read()

    def start(self, command, user="alice", node="head", env=None, stdin=subprocess.DEVNULL):
        home = self.home_inside(user)
        variables = {
            "HOME": home,
            "USER": user,
            "LOGNAME": user,
            "SHELL": "/bin/bash",
            "LANG": "C.UTF-8",
            "PATH": _ROOT_PATH if user == "root" else "/usr/local/bin:/usr/bin:/bin",
            **(env or {}),
        }
        entry = [
            *("setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups"),
            *("env", "-i", "--default-signal", f"--chdir={home}"),
            *(f"{name}={value}" for name, value in variables.items()),
        ]
        stem = self._folder / f"command{next(self._numbers)}"
        self._commands.append(Command(self, stem, entry, _words(command), node, stdin))
        return self._commands[-1]

    def run(self, command, user="alice", node="head", env=None, input=""):
        with tempfile.TemporaryFile("w+") as stdin:
            stdin.write(input)
            stdin.seek(0)
            return self.start(command, user, node, env, stdin).finish()

    def sbatch(self, command, user="alice", env=None, options=SHAPE):
        """Submits the command as a batch script. `sbatch --wait` would take seconds longer."""
        script = command if isinstance(command, str) else "exec " + shlex.join(_words(command))
        name = f"batch{next(self._numbers)}"
        submit = ["sbatch", "--parsable", f"--output={name}.out", f"--error={name}.err", *options]
        done = self.run(submit, user, env=env, input=f"#!/bin/sh\n{script}\n")
        assert done.returncode == 0, done.stderr
        return BatchJob(self, self.home(user) / name, command, int(done.stdout))

    def admin(self, command, node="head"):
        """The output of a command that root runs, and that must succeed."""
        done = self.run(command, "root", node)
        assert done.returncode == 0, f"{command}: {done.stderr}"
        return done.stdout

    def home(self, user="alice"):
        """Where the test finds it."""
        return self._folder / "home" / user

    @staticmethod
    def home_inside(user="alice"):
        return PurePosixPath("/" if user == "root" else f"/home/{user}")

    def copy_in(self, program, user="alice"):
        """Puts it in the user's home, and returns its path on the nodes."""
        copy = self.home(user) / Path(program).name
        copy.unlink(missing_ok=True)  # an earlier copy may be running
        shutil.copyfile(program, copy)
        copy.chmod(0o755)
        return self.home_inside(user) / copy.name

    def copy_shim_in(self, user="alice", mpi="openmpi"):
        """Saves the user's first `mpidbg run` from building it, and the judge of races."""
        shim = shim_for(mpi_tool("mpicc", mpi), print)
        for built in shim, Path(judge.library()._name):
            copy = self.copy_in(built, user)
            cached = f".cache/mpidbg/{built.parent.name}/{built.name}"
            done = self.run(f"install -D {copy} {cached} && rm -f {copy}", user)
            assert done.returncode == 0, done.stderr

    def processes(self, node, user="alice"):
        listing = self.admin(["ps", "-eww", "-o", "user=,stat=,pid=,args="], node)
        rows = [line.split(None, 3) for line in listing.splitlines()]
        return [
            Process(int(pid), command)
            for owner, state, pid, command in rows
            if owner == user and not state.startswith("Z")
        ]

    def files(self, node, user="alice"):
        """What the user has in the node's /tmp and /dev/shm."""
        find = ["find", "/tmp", "/dev/shm", "-xdev", "-ignore_readdir_race", "-user", user]
        # A folder that vanishes while find reads it is no error.
        return sorted(self.run(find, "root", node).stdout.splitlines())

    def kill(self, node, pid, number=signal.SIGKILL):
        self.admin(["kill", f"-{int(number)}", pid], node)

    def cut_off(self, node):
        """Pulls its cable. It runs on, and commands can still be started on it."""
        self.admin(["ip", "link", "set", node, "down"], "switch")

    def reconnect(self, node):
        self.admin(["ip", "link", "set", node, "up"], "switch")
        for each in ALL_NODES:
            self.admin(["ip", "neighbour", "flush", "all"], each)
        # Makes slurmd report in now. The controller would take minutes to ask.
        self.admin(f"kill -HUP $(cat /run/slurm/{node}.pid)", node)
        usable = "idle", "mixed", "allocated"
        wait_until(lambda: self._states()[node] in usable, f"Slurm to take {node} back")

    def wait_until_idle(self):
        """Slurm holds the nodes for a moment after a job, and says so to one that must queue."""
        wait_until(lambda: set(self._states().values()) == {"idle"}, "Slurm's nodes to be idle")

    def entering(self, node):
        """The words that take root's command into a node."""
        nsenter = ["nsenter", "--target", self._init_pid(node), "--no-fork"]
        # timeout is here only to fork. nsenter would stop whenever its child did, and stay so.
        fork = ["timeout", "--foreground", "0"]
        return [*nsenter, "--net", "--mount", "--uts", "--ipc", "--pid", *fork]

    def _init_pid(self, node):
        return _text(self._folder / "pids" / node).strip()

    def _has_booted(self):
        failed = self._keeper.poll() is not None or (self._folder / "failed").exists()
        assert not failed, f"the cluster did not start:\n{self.log}"
        return all(map(self._init_pid, ("switch", *ALL_NODES)))

    def _states(self):
        listing = self.admin(["sinfo", "--noheader", "--Node", "--format=%N %T"])
        return dict(line.split() for line in listing.splitlines())
