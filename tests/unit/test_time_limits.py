"""Times on the command line, and the loop in a history of calls."""

import pytest

from mpidbg.analysis.hangs.cut_short import loop_of
from mpidbg.cli._durations import seconds_in
from mpidbg.errors import UsageError
from mpidbg.model import Arguments, Call, Frame, Site
from tests.support.commands import mpidbg


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        *[
            ("90", 90),
            ("1000000000", 1e9),
            (".5", 0.5),
            ("10s", 10),
            ("90m", 5400),
            ("2h", 7200),
            ("1.5H", 5400),
        ],
        *[("1h30m", 5400), ("1d1s", 86401), ("01:00:00", 3600), ("48:00:30", 172830)],
        *[("90:30", 5430), ("1-12", 129600), ("1-12:30", 131400), ("1-12:00:05", 129605)],
    ],
)
def test_times(text, seconds):
    assert seconds_in(text, "--timeout") == seconds


@pytest.mark.parametrize("text", ["", "0", "0h", "-1", "h", "1h30", "30m1h", "1:60", "1e3", "inf"])
def test_what_is_no_time(text):
    with pytest.raises(UsageError):
        seconds_in(text, "--timeout")


@pytest.mark.parametrize("option", ["--timeout", "--stall-after"])
def test_a_bad_time_gets_one_line(option):
    outcome = mpidbg("run", option, "2 hours", "--", "true")
    (line,) = outcome.stderr.splitlines()
    assert outcome.status == 2 and option in line and "'2 hours'" in line


@pytest.mark.parametrize(
    ("history", "loop"),
    [
        ("123", ""),
        ("1244444", "4"),
        ("11156756756", "567"),
        ("6756756", "567"),
        ("1555655565556", "56"),
        ("156565658", "56"),
        ("11234567", ""),
    ],
)
def test_the_loop_in_a_history(history, loop):
    calls = [Call("MPI_Barrier", Arguments(), Site([Frame("f", "a.c", int(n))])) for n in history]
    assert "".join(str(call.site.where.line) for call in loop_of(calls)) == loop
