"""How other nodes make themselves known, and the command lines that reach them."""

import os
from pathlib import Path

import pytest

from mpidbg.cluster.job_folder import answer_host
from mpidbg.cluster.remote_command import with_terminal_on
from mpidbg.read.processes.hosts import Host, announced_hosts
from tests.support.processes import run


def test_only_a_plain_name_is_taken_for_a_host():
    for name in "n1@", "n2.site@77", "n1@.folder", "-v@", "a b@", "n3@x", "n4":
        Path(name).touch()
    assert announced_hosts(Path()) == [Host("n1"), Host("n2.site", "77")]
    assert announced_hosts(Path("gone")) == []


@pytest.mark.parametrize(
    ("folder", "answer"), [(Path("/state/job"), "/state/job"), (None, "/none")]
)
def test_an_answer_to_a_host_replaces_the_one_before(folder, answer):
    answer_host(Path(), Host("n1", "7"), Path("/earlier"))
    answer_host(Path(), Host("n1", "7"), folder)
    assert os.listdir() == ["n1@7.folder"] and os.readlink("n1@7.folder") == answer


def test_words_stay_words_in_the_shell_that_ssh_starts():
    words = ["two words", "$HOME", "it's", "*;"]
    program, *_, host, script = with_terminal_on(Host("n1"), ["printf", r"%s\n", *words])
    assert (program, host) == ("ssh", "n1")
    assert run(["sh", "-c", script]).stdout.splitlines() == words


def test_our_step_has_none_of_the_jobs_slurm_settings(monkeypatch):
    for name in "SLURM_NTASKS", "SRUN_CPUS_PER_TASK", "SLURM_CONF":
        monkeypatch.setenv(name, "9")
    monkeypatch.setattr("mpidbg.read.processes.hosts._slurm", lambda *command: "")
    command = with_terminal_on(Host("n1", "77"), ["gdb"])
    assert {"--jobid=77", "--nodelist=n1"} < set(command) and command[-2:] == ["--pty", "gdb"]
    inherited = run(command[: command.index("srun")]).stdout.splitlines()
    assert [line for line in inherited if line.startswith(("SLURM_", "SRUN_"))] == ["SLURM_CONF=9"]
