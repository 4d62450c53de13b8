"""The programs of tests/cases, each of which says in its first line what must be found."""

import re

import pytest

from harness import TESTS, at, checked, mpirun, place

CASES = {
    path.name: (int(match[1]), match[2])
    for path in sorted(TESTS.glob("cases/*.*"))
    if (match := re.search(r"ranks=(\d+) expect=(\S+)", path.read_text()))
}


def named(pattern):
    return [name for name, (_, kind) in CASES.items() if re.fullmatch(pattern, kind)]


@pytest.mark.parametrize("optimisation", ["-O0", "-O2"])
@pytest.mark.parametrize("name", named("buffer-.*"))
def test_buffer_bug_is_reported_on_its_line(build, name, optimisation):
    ranks, kind = CASES[name]
    level = "watch" if kind in ("buffer-read", "buffer-write") else "check"
    outcome = checked(mpirun(ranks, build(name, optimisation)), "--level", level)
    assert (outcome.status, outcome.kinds) == (66, [kind]), outcome.stderr
    assert place(outcome.findings[0]["locations"][0]) == at(name, "BUG")


@pytest.mark.parametrize("name", named(r"(?!buffer-|clean|crash).*"))
def test_hang_or_mismatch_is_reported_on_its_line(build, name):
    ranks, kind = CASES[name]
    outcome = checked(mpirun(ranks, build(name)), *["--sync-sends"] * (kind == "unsafe-send"))
    assert (outcome.status, outcome.kinds) == (66, [kind]), outcome.stderr
    assert at(name, "BUG") in map(place, outcome.findings[0]["locations"][:2])


@pytest.mark.parametrize(
    ("level", "without"),
    [("record", ""), ("check", ""), ("watch", ""), ("watch", "keys"), ("watch", "keys,steps")],
)
@pytest.mark.parametrize("name", named("clean"))
def test_correct_program_stays_clean(build, name, level, without):
    if name == "ok_slow_rank.c" and level != "check":
        command = mpirun(1, build(name))  # it has no buffers, and no rank 1 to wait for
    else:
        command = mpirun(CASES[name][0], build(name, "-fopenmp", "-O2" if without else "-O0"))
    checked(command, "--level", level, env={"MPIDBG_WATCH_WITHOUT": without}).assert_clean()
