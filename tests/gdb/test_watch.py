"""`mpi watch` on real jobs."""

import os
import re

import pytest

from tests.support.commands import Background
from tests.support.debugger import gdb_answers
from tests.support.mpi import mpirun
from tests.support.programs import at, line_of

PROGRAM = "overwrite_later.c"
HIDDEN = "maint info breakpoints"


def watched(build, mode, *commands):
    job = Background(mpirun(2, build(PROGRAM), mode)).ready(2)
    steps = [command.replace("OPEN", f"shell touch {os.getcwd()}/go") for command in commands]
    return job, gdb_answers(job.pid, *steps)


@pytest.mark.parametrize("watch", ["mpi watch", "mpi watch -r 1 2", "mpi watch -r 1 requests[1]"])
def test_stops_on_the_line_that_overwrites_a_send_buffer(build, watch):
    steps = "mpi rank 1", "up", watch, "OPEN", "continue", "print rank"
    job, (_, _, coverage, _, hit, rank) = watched(build, "write", *steps)
    assert f"rank 1: #2 MPI_Isend from {at(PROGRAM, 'ISEND')}: watching all 16 bytes" in coverage
    assert re.search(r"send buffer written while in flight +\[buffer-write\] +rank 1", hit)
    assert re.search(rf"written +{at(PROGRAM, 'WRITE')} .*\n.*byte 8 ", hit)
    assert re.search(rf"posted +{at(PROGRAM, 'ISEND')} ", hit)
    assert rank.endswith("= 1\n")
    assert job.finish().stdout.count("got 2") == 2


def test_stops_on_a_read_of_a_receive_buffer(build):
    _, (_, _, hit) = watched(build, "read", "mpi watch", "OPEN", "continue")
    assert "[buffer-read]" in hit and at(PROGRAM, "READ") in hit and at(PROGRAM, "IRECV") in hit


def test_ignores_mpi_and_ends_with_the_request(build):
    end = f"break {PROGRAM}:{line_of(PROGRAM, 'FINALIZE')}"
    job, (*_, stop, left) = watched(
        build, "wait", "mpi watch -r 1", end, "OPEN", "continue", HIDDEN
    )
    assert "error" not in stop and "hit Breakpoint" in stop
    assert "request #2 is over" in stop
    assert "watchpoint" not in left
    job.finish().assert_clean()


def test_unwatch(build):
    commands = "mpi watch", HIDDEN, "info watchpoints", "mpi unwatch 1", "mpi unwatch", HIDDEN
    _, (said, hidden, listed, one, rest, left) = watched(build, "write", *commands)
    assert "Hardware" not in said and "hw watchpoint" in hidden and listed == "No watchpoints.\n"
    assert "1 request." in one and "3 requests." in rest and "watchpoint" not in left


def touching(build, scenario, *commands, level="check", env=None):
    command = mpirun(2, build("touches.c", "-fopenmp", "-O0"), scenario)
    job = Background(command, "--level", level, env=env).ready(2)
    return job, gdb_answers(job.pid, *commands, f"shell touch {os.getcwd()}/go", "continue")


@pytest.mark.parametrize("level", ["record", "check", "watch"])
def test_a_large_buffer_is_guarded_from_the_next_call(build, level):
    job, (coverage, _, hit) = touching(build, "already_pending", "mpi watch", level=level)
    assert re.search(r"bytes 0-23, 1048568-1048575 now and bytes \d+-\d+ from its next", coverage)
    assert re.search(rf"written +{at('touches.c', 'WRITE_PENDING')} .*\n(.*\n)?.*byte 524288 ", hit)
    assert "SIGSEGV" not in hit and "Stopped in rank 1" in hit
    assert job.finish().kinds == ["buffer-write"]


@pytest.mark.parametrize("which", ["SECOND", "LARGE"])
def test_follows_the_future_requests_of_a_site(build, which):
    _, (_, _, hit) = touching(build, "two_sites", f"mpi watch {at('touches.c', f'POST_{which}')}")
    assert re.search(rf"written +{at('touches.c', f'WRITE_{which}')} ", hit)
    assert hit.count("error:") == 1 and "is over" not in hit


def test_a_real_crash_still_stops(build):
    _, (_, _, stop) = touching(build, "already_pending", "mpi watch", env={"CRASH": "1"})
    assert "SIGSEGV" in stop and "// CRASH" in stop


def test_a_line_that_repeats_is_still_watched_after_a_hit(build):
    job = Background(mpirun(1, build("repeats.c"), "watched_line"), "--level", "record").ready(1)
    watch, go = f"mpi watch {at('repeats.c', 'WATCHED')}", f"shell touch {os.getcwd()}/go"
    *_, first, second = gdb_answers(job.pid, watch, go, "continue", "continue")
    assert at("repeats.c", "WRITTEN TWICE") in first
    assert at("repeats.c", "WRITTEN TWICE") in second
