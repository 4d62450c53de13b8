"""Runs mpidbg as users type it, in the foreground or beside the test."""

import contextlib
import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from mpidbg.model.coverage import SELDOM_WHOLE
from tests.support.machine import HAS_PIDFDS
from tests.support.processes import DEADLINE, run, wait_until
from tests.support.programs import place
from tests.support.reports import assert_valid

MPIDBG = [sys.executable, "-m", "mpidbg"]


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
            if entry["state"] in ("partial", "blind") and entry["check"] not in SELDOM_WHOLE:
                reasons.setdefault(entry["check"], []).append(entry["reason"])
        return reasons

    def assert_clean(self):
        assert (self.status, self.kinds) == (0, []), self.stdout + self.stderr


def _outcome(status, stdout, stderr, report):
    assert "Traceback (most recent" not in stderr or "/mpidbg/" not in stderr, stderr
    assert "a bug in mpidbg" not in stderr, stderr
    content = json.loads(report.read_text()) if report.exists() else {}
    if content:
        assert_valid(content)
    report.unlink(missing_ok=True)
    return Outcome(status, stdout, stderr, content)


def mpidbg(*arguments, **options):
    """Also reads the JSON report, for the commands that have one."""
    report = Path("report.json")
    extra = ["--json", report] if arguments[0] in ("run", "inspect", "diff") else []
    done = run([*MPIDBG, arguments[0], *extra, *arguments[1:]], **options)
    return _outcome(done.returncode, done.stdout, done.stderr, report)


def checked(command, *options, **more):
    return mpidbg("run", *options, "--", *command, **more)


def saved_reports():
    return sorted(Path().glob("mpidbg-*.json"))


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

    def followed(self, ranks):
        """Once its `mpidbg run` would learn in which order they end."""
        if not HAS_PIDFDS:
            pytest.skip("needs pidfd_open() of Linux 5.3")
        listing = "ls", "-l", f"/proc/{self.pid}/fd"
        self.wait_for(lambda: run(listing).stdout.count("pidfd") == ranks, "all ranks were seen")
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
