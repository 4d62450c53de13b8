"""Checks stay sharp, in the same memory, however many tags, communicators and types come and go."""

import re
from pathlib import Path

import pytest

from tests.support.commands import Background, checked
from tests.support.mpi import mpirun
from tests.support.programs import line_with, open_gate, place, source

PAST_EVERY_TABLE = 9000
SILENT = {
    "write": "buffer-write",
    "operation": "collective-mismatch",
    "type": "type-mismatch",
    "unreceived": "unreceived-message",
}


def line(marker):
    text = source("long_run.c").read_text()
    (marked,) = re.findall(rf"^.*// (?:\w+ )*{marker}\b", text, re.MULTILINE)
    return f"long_run.c:{line_with('long_run.c', marked)}"


def long_run(build, wear, bug="none", when="end", steps=PAST_EVERY_TABLE, ranks=2):
    return mpirun(ranks, build("long_run.c"), steps, wear, bug, when)


def named(outcome):
    """The lines of each kind of error."""
    errors = [found for found in outcome.findings if found["severity"] != "note"]
    assert len({found["kind"] for found in errors}) == len(errors), outcome.stderr
    return {found["kind"]: set(map(place, found["locations"])) for found in errors}


@pytest.mark.parametrize(("when", "steps"), [("start", 9000), ("middle", 9000), ("end", 100_000)])
def test_silent_bugs_are_all_named(build, when, steps):
    outcome = checked(long_run(build, "all", "silent", when, steps))
    lines = named(outcome)
    assert lines.keys() == set(SILENT.values()), outcome.stderr
    for marker, kind in SILENT.items():
        assert line(marker) in lines[kind]
    assert not outcome.blind.keys() - {"lines"}


@pytest.mark.parametrize(
    ("bug", "kind"),
    [("deadlock", "deadlock"), ("skipped", "deadlock"), ("truncation", "truncation")],
)
def test_a_late_bug_that_stops_the_job_is_named(build, bug, kind):
    outcome = checked(long_run(build, "tags comms", bug))
    assert line(bug) in named(outcome).get(kind, ()), outcome.stderr


@pytest.mark.parametrize(
    ("bug", "wear", "kind"),
    [
        ("turn_type", "tags", "type-mismatch"),
        ("turn_unreceived", "tags", "unreceived-message"),
        ("turn_operation", "comms", "collective-mismatch"),
        ("turn_pairs", "comms", "collective-mismatch"),
        ("turn_absent", "comms", "collective-mismatch"),
    ],
)
def test_one_wrong_turn_is_named_long_after_its_counters_are_folded(build, bug, wear, kind):
    outcome = checked(long_run(build, wear, bug, "middle", 2 * PAST_EVERY_TABLE))
    lines = named(outcome)
    assert list(lines) == [kind] and line(bug) in lines[kind], outcome.stderr


def test_too_many_lost_messages_to_tell_apart_are_still_named(build):
    outcome = checked(long_run(build, "tags", "flood", "middle", 2 * PAST_EVERY_TABLE))
    assert named(outcome) == {"unreceived-message": {line("flood")}}
    assert outcome.findings[0]["count"] == 20000
    assert "too many to tell apart" in outcome.blind["deadlocks"][0]


@pytest.mark.parametrize(
    ("wear", "check", "words", "missed"),
    [
        ("freed", "messages", "the program freed its request", {"type", "unreceived"}),
        ("loose_type", "messages", "types of old messages are not compared", set()),
        ("loose_step", "collectives", "older ones are not compared", set()),
        ("lines comms", None, None, set()),
    ],
)
def test_past_a_limit_of_the_counts_the_rest_is_still_checked(build, wear, check, words, missed):
    outcome = checked(long_run(build, wear, "silent"))
    lines = named(outcome)
    assert lines.keys() == {kind for marker, kind in SILENT.items() if marker not in missed}
    assert all(line(marker) in lines[SILENT[marker]] for marker in SILENT.keys() - missed)
    assert any(words in reason for reason in outcome.blind[check]) if check else not outcome.blind


@pytest.mark.parametrize("ranks", [1, 3])
def test_a_correct_long_run_is_clean_and_nowhere_blind(build, ranks):
    outcome = checked(long_run(build, "all", ranks=ranks))
    outcome.assert_clean()
    assert not outcome.blind


def test_the_state_stops_growing(build, state_folder):
    Path("wait").touch()
    sizes = []
    for steps in 20_000, 80_000:
        job = Background(long_run(build, "tags comms types sizes groups", steps=steps, ranks=1))
        job.ready(1)
        sizes.append(sum(path.stat().st_size for path in state_folder.rglob("*.state")))
        open_gate()
        job.finish().assert_clean()
        Path("go").unlink()
    assert 0 < sizes[1] == sizes[0] < 8 << 20
