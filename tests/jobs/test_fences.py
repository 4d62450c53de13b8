"""`--redzones --level watch` stops at the write past a heap block, and harms no correct program."""

import os
import re
import sysconfig
from pathlib import Path

import pytest

from tests.support.commands import checked
from tests.support.machine import CAN_STEP
from tests.support.mpi import mpirun
from tests.support.processes import processes_marked
from tests.support.programs import at, place, source

PROGRAM = "heap_overruns.c"
JEMALLOC = Path("/usr/lib", sysconfig.get_config_var("MULTIARCH"), "libjemalloc.so.2")

needs_steps = pytest.mark.skipif(not CAN_STEP, reason="needs x86-64 and syscall user dispatch")


def fenced(command, *options, without="", **env):
    env = {"MPIDBG_WATCH_WITHOUT": without, **env}
    return checked(command, "--redzones", "--level", "watch", *options, env=env)


def overruns(build, scenario, ranks=1, optimisation="-O0"):
    return mpirun(ranks, build(PROGRAM, "-fopenmp", "-w", optimisation), scenario)


def marked(name):
    """By the line of each write: the line of its block, that block's size, and the byte."""
    marks = re.findall(r"(?://|!|#) (\w+) (\d+) (\d+|-)$", source(name).read_text(), re.MULTILINE)
    return {at(name, mark): (at(name, f"{mark}_block"), size, byte) for mark, size, byte in marks}


def stopped(outcome):
    """As marked(), from the findings."""
    found = {}
    for finding in (f for f in outcome.findings if f["variant"] == "instruction"):
        written, allocated = finding["locations"]
        size = re.search(r"a block of ([\d,]+) byte", allocated["detail"])[1].replace(",", "")
        byte = re.search(r"at byte (\d+) ", written["detail"])[1]
        found[place(written)] = place(allocated), size, byte
    return found


def assert_all_stopped(outcome, name):
    found, expected = stopped(outcome), marked(name)
    for line in found.keys() & {line for line, (*_, byte) in expected.items() if byte == "-"}:
        found[line] = *found[line][:2], "-"
    assert found == expected, outcome.stderr
    assert outcome.kinds == ["corruption"] * len(expected) and outcome.status == 66


@needs_steps
@pytest.mark.parametrize("optimisation", ["-O0", "-O2"])
def test_each_write_is_named_with_its_block(build, optimisation):
    outcome = fenced(overruns(build, "all_threads", optimisation=optimisation), "--keep-going")
    assert_all_stopped(outcome, PROGRAM)
    assert "went on" in outcome.stdout and "1,000 bytes past its end" in outcome.stderr


@needs_steps
@pytest.mark.parametrize(
    "name",
    [
        "heap_overruns.cpp",
        "heap_overruns.f90",
        pytest.param("heap_overruns.py", marks=pytest.mark.debian),
    ],
)
def test_other_languages(build, name):
    assert_all_stopped(fenced(mpirun(1, build(name, "-O2")), "--keep-going"), name)


@needs_steps
def test_one_byte_past_a_block_of_any_size(build):
    outcome = fenced(overruns(build, "each_size"), "--keep-going")
    (finding,) = outcome.findings
    assert outcome.places()["written"] == at(PROGRAM, "EACH") and finding["count"] == 21


@pytest.mark.parametrize("without", ["", "steps"])
def test_the_job_is_ended_at_the_write(build, without):
    outcome = fenced(overruns(build, "one_rank", ranks=2), without=without)
    assert (outcome.status, list(stopped(outcome))) == (66, [at(PROGRAM, "whole")])
    assert outcome.findings[0]["ranks"] == [1] and "went on" not in outcome.stdout
    assert processes_marked(os.environ["TEST_MARK"]) == []


def test_before_mpi_init(build):
    outcome = fenced(overruns(build, "one_rank", ranks=2), EARLY="1")
    assert (outcome.status, list(stopped(outcome))) == (66, [at(PROGRAM, "whole")])
    assert outcome.kinds == ["corruption"] and "went on" not in outcome.stdout


def test_after_mpi_finalize(build):
    outcome = fenced(overruns(build, "after_finalize"))
    assert list(stopped(outcome)) == [at(PROGRAM, "whole")] and "ending the job" in outcome.stderr


def test_a_long_message_is_blamed_on_its_receive(build):
    outcome = fenced(overruns(build, "by_a_message", ranks=2))
    assert outcome.kinds == ["buffer-overrun", "corruption"] and not stopped(outcome)
    assert outcome.places()["posted"] == at(PROGRAM, "RECEIVED") and "errno" not in outcome.stderr


def test_without_steps_the_slack_is_checked_at_free(build):
    outcome = fenced(overruns(build, "one_element"), without="steps")
    assert outcome.places()["allocated"] == at(PROGRAM, "odd_block") and not stopped(outcome)
    assert any("up to their alignment" in reason for reason in outcome.blind["watch"])


def test_a_block_without_a_fence_is_checked_at_free(build):
    outcome = fenced(overruns(build, "unfenced"))
    assert outcome.places()["allocated"] == at(PROGRAM, "CROWDED") and not stopped(outcome)
    assert re.search(r"of 1[\d,]{5} heap blocks may show only at free: .*too many", outcome.stderr)
    assert outcome.report["ranks"][0]["watched"]["blocks"] >= 20_000
    assert "try --watch-size 64" in outcome.stderr
    chosen = checked(overruns(build, "unfenced"), "--watch-size", "64")
    assert list(stopped(chosen)) == [at(PROGRAM, "LAST")] and not chosen.blind


@needs_steps
def test_after_a_million_calls(build):
    outcome = fenced(overruns(build, "warmed_up"), "--keep-going", TURNS="1000000")
    assert set(stopped(outcome)) == {at(PROGRAM, "whole"), at(PROGRAM, "odd")}, outcome.stderr


def correct(build, scenario, ranks=1):
    return mpirun(
        ranks, build("fenced_blocks.c", "-fopenmp", "-O1", "-fno-builtin", "-w"), scenario
    )


@pytest.mark.parametrize("without", ["", "steps"])
def test_correct_uses_are_left_alone(build, without):
    library = build("fenced_library.c", "-shared", "-fPIC", "-Wl,-z,now", mpi=None)
    outcome = fenced(correct(build, "threads_and_all", 2), without=without, LIBRARY=str(library))
    outcome.assert_clean()
    assert re.search(r"fenced [1-9][\d,]+ of", outcome.stderr)


def test_another_allocator_gets_no_fences(build):
    outcome = fenced(overruns(build, "one_rank"), LD_PRELOAD=str(JEMALLOC))
    assert outcome.places()["allocated"] == at(PROGRAM, "whole_block") and not stopped(outcome)
    assert any("its allocator" in reason for reason in outcome.blind["watch"])


@pytest.mark.parametrize(
    ("scenario", "reason"),
    [
        pytest.param("many_mappings", "too many at once", marks=needs_steps),
        ("little_room", "memory was short"),
        pytest.param("hot_tail", "took too long", marks=needs_steps),
    ],
)
def test_fences_give_way(build, scenario, reason):
    outcome = fenced(correct(build, scenario))
    outcome.assert_clean()
    assert any(reason in given for given in outcome.blind["watch"]), outcome.stderr
