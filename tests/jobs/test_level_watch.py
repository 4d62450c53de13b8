"""Level `watch` stops at the guilty instruction, and harms nothing beside it."""

import os
import re
from pathlib import Path

import pytest

from tests.support.commands import checked
from tests.support.machine import CAN_STEP
from tests.support.mpi import IS_MPICH, mpirun
from tests.support.processes import processes_marked
from tests.support.programs import at, open_gate, scenarios, source

TOUCHES = {
    name: (access, byte)
    for name, access, byte in re.findall(
        r"// (\w+) (read|write) (\d+)", source("touches.c").read_text()
    )
}
ON_WHOLE_PAGES = "middle_of_a_gibibyte", "middle_of_a_large_send", "one_of_many_rows"

needs_steps = pytest.mark.skipif(not CAN_STEP, reason="needs x86-64 and syscall user dispatch")


def watched(command, *options, without="", **env):
    return checked(
        command, "--level", "watch", *options, env={"MPIDBG_WATCH_WITHOUT": without, **env}
    )


def touches(build, scenario, optimisation="-O0"):
    return mpirun(2, build("touches.c", "-fopenmp", optimisation), scenario)


def assert_stopped(outcome, scenario):
    access, byte = TOUCHES[scenario]
    (finding,) = outcome.findings
    touched, posted = finding["locations"]
    assert outcome.status == 66
    assert finding["kind"] == f"buffer-{access}" or (
        not CAN_STEP and "accessed" in finding["message"]
    )
    assert next(iter(outcome.places().values())) == at("touches.c", scenario)
    assert touched["stack"] and "MPI_" in posted["source"]
    assert scenario == "copied_by_libc" or f"at byte {byte} " in touched["detail"]
    assert processes_marked(os.environ["TEST_MARK"]) == []


@needs_steps
@pytest.mark.parametrize("scenario", TOUCHES)
def test_stops_at_the_instruction(build, scenario):
    assert_stopped(watched(touches(build, scenario)), scenario)


@pytest.mark.skipif(
    "ospke" not in Path("/proc/cpuinfo").read_text(), reason="needs protection keys"
)
@pytest.mark.parametrize("without", ["steps", "keys"])
def test_keys_are_used_unless_declined(build, without):
    outcome = watched(touches(build, ON_WHOLE_PAGES[1]), without=without)
    assert_stopped(outcome, ON_WHOLE_PAGES[1])
    assert ("with protection keys" in outcome.stderr) == (without != "keys")


@pytest.mark.parametrize("scenario", ON_WHOLE_PAGES)
def test_whole_pages_need_neither_keys_nor_steps(build, scenario):
    outcome = watched(touches(build, scenario, "-O1"), without="keys,steps")
    assert_stopped(outcome, scenario)
    assert "only on whole pages" in outcome.stderr


def test_without_steps_a_small_send_is_still_compared(build):
    outcome = watched(touches(build, "last_of_a_thousand"), without="keys,steps")
    assert outcome.kinds == ["buffer-write"] and "completed" in outcome.places()
    assert "watched 0 of 2,000 buffers byte for byte" in outcome.stderr


@needs_steps
def test_a_buffer_is_not_said_to_be_watched_beside_an_unknown_system_call(build):
    outcome = watched(mpirun(1, build("write_beside_a_call.c", "-pthread", "-w")))
    assert outcome.kinds == ["buffer-write"] and "completed" in outcome.places()
    assert "watched 0 of 1 buffer byte for byte" in outcome.stderr


@pytest.mark.parametrize("without", ["", "keys,steps"])
@pytest.mark.parametrize("scenario", scenarios("beside.c"))
def test_neighbours_are_unharmed(build, scenario, without):
    outcome = watched(mpirun(2, build("beside.c", "-fopenmp", "-O3"), scenario), without=without)
    outcome.assert_clean()
    lines = [line for line in outcome.stderr.splitlines() if "mpidbg:" in line or not IS_MPICH]
    assert lines and all("byte for byte" in line for line in lines), outcome.stderr


@needs_steps
@pytest.mark.parametrize("scenario", scenarios("beside.c"))
def test_the_buffer_is_still_watched_after_its_neighbours(build, scenario):
    command = mpirun(2, build("beside.c", "-fopenmp"), scenario)
    outcome = watched(command, "--keep-going", READ_IT="1")
    assert outcome.places()["read"] == at("beside.c", "READ"), outcome.stderr


def test_a_thread_that_is_older_than_mpi_can_read_a_send_buffer(build):
    watched(mpirun(1, build("early_thread.c"))).assert_clean()


@needs_steps
def test_hot_neighbours_are_owned_up_to(build):
    assert (
        "neighbours used up the budget" in watched(mpirun(2, build("ok_hot_stack_page.c"))).stderr
    )


def test_watch_site_narrows(build):
    open_gate()
    sites = "--watch-site", at("touches.c", "POST_LARGE"), "--watch-site", "nowhere.c:1"
    outcome = watched(touches(build, "two_sites"), *sites)
    assert outcome.places()["written"] == at("touches.c", "WRITE_LARGE")
    assert "no request was posted at nowhere.c:1" in outcome.stderr


@needs_steps
def test_keep_going_finds_them_all(build):
    open_gate()
    outcome = watched(touches(build, "two_sites"), "--keep-going")
    lines = [outcome.places(i)["written"] for i in range(len(outcome.findings))]
    assert lines == [at("touches.c", f"WRITE_{name}") for name in ("FIRST", "SECOND", "LARGE")]


def test_a_real_crash_is_still_a_crash(build):
    open_gate()
    outcome = watched(touches(build, "already_pending"), CRASH="1")
    assert outcome.status != 0 and "Segmentation fault" in outcome.stdout + outcome.stderr
