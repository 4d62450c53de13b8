"""The shim and `mpidbg run` take their environment variables from one table."""

import re

from mpidbg.read.processes.job_folders import JobFolder
from mpidbg.read.state.options import SET_BY_RUN, SET_BY_USER
from mpidbg.run import environment
from mpidbg.run.options import RunOptions, Steering, StopAt
from tests.support.machine import ROOT


def variables_of_job(tmp_path, monkeypatch, inherited, **options):
    """Those of the command, and those that another node gets."""
    monkeypatch.setattr(environment.procfs, "environment", lambda pid: inherited)
    folder = JobFolder(tmp_path / "job", owner=1, owner_start_time=1)
    folder.path.mkdir()
    (tmp_path / "cache").mkdir()
    shim = tmp_path / "cache/build/libmpidbg.so"
    here = environment.job_environment(shim, folder, RunOptions(["true"], **options))
    carried = (tmp_path / "cache/job/settings").read_text()
    return [set(re.findall(r"MPIDBG_\w+", text)) for text in (" ".join(here), carried)]


def test_the_shim_reads_every_option_and_no_other_variable():
    sources = "".join(path.read_text() for path in ROOT.glob("cshim/*/*.[ch]"))
    read = {f"MPIDBG_{name}" for name in re.findall(r"\(OPTION_(\w+)\)", sources)}
    assert read == SET_BY_RUN | SET_BY_USER
    assert re.findall(r'"MPIDBG_\w+', sources) == []


def test_every_option_reaches_every_node(tmp_path, monkeypatch):
    switches = "held_start", "cores", "keep_going", "no_aslr", "redzones", "sync_sends"
    switches += "nans", "uninitialized", "all_traps", "leaks"
    options = {**dict.fromkeys(switches, True), "watch_sites": ["halo.c:1"], "watch_size": 0}
    options["steering"] = Steering("a", 4096, "b", StopAt(0, 1), 0, "c", sync_collectives=True)
    here, there = variables_of_job(
        tmp_path, monkeypatch, dict.fromkeys(SET_BY_USER, "2"), **options
    )
    assert here == there == SET_BY_RUN | SET_BY_USER


def test_the_switches_of_an_outer_run_are_not_inherited(tmp_path, monkeypatch):
    here, there = variables_of_job(tmp_path, monkeypatch, dict.fromkeys(SET_BY_RUN, "1"))
    assert here == there == {"MPIDBG_JOB", "MPIDBG_HOSTS", "MPIDBG_LEVEL"}
