"""Runs gdb's commands on a job that `mpidbg attach` starts."""

import os

from tests.support.commands import MPIDBG
from tests.support.processes import processes_marked, run


def started(command, *commands, through=()):
    """What the start printed, and then each command."""
    options = [word for one in commands for word in ("-ex", r"echo @@\n", "-ex", one)]
    grace = {"OMPI_MCA_odls_base_sigkill_timeout": "1"}  # as users have it
    done = run([*through, *MPIDBG, "attach", "-nx", "-batch", *options, "--", *command], env=grace)
    assert "Traceback" not in done.stderr and "Warning" not in done.stderr, done.stderr
    assert "a bug in mpidbg" not in done.stdout + done.stderr, done.stdout + done.stderr
    assert processes_marked(os.environ["TEST_MARK"]) == []
    return done.stdout.split("@@\n"), done


def play(command, script):
    """Each step is a command, and the texts that it must print. Returns what each printed."""
    merged = ["sh", "-c", 'exec "$@" 2>&1', "sh"]
    (_, *answers), done = started(command, *(step[0] for step in script), through=merged)
    assert "Python Exception" not in done.stdout, done.stdout
    assert len(answers) == len(script), done.stdout
    for (typed, *expected), answer in zip(script, answers):
        for text in expected:
            assert text in answer, f"`{typed}` did not print {text!r}:\n{done.stdout}"
    return answers
