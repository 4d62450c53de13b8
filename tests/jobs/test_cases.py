"""The programs of tests/cases, each of which says in its first line what must be found."""

import re

import pytest

from tests.support.commands import checked
from tests.support.machine import CAN_TRAP, TESTS
from tests.support.mpi import IS_MPICH, MPI, mpirun
from tests.support.programs import at, place

CASES = {
    path.name: dict(re.findall(r"(\w+)=(\S+)", path.read_text().partition("\n")[0]))
    for path in sorted(TESTS.glob("cases/*.*"))
    if path.suffix != ".md"
}


def named(pattern):
    return [name for name, case in CASES.items() if re.fullmatch(pattern, case["expect"])]


def command(build, name, *flags):
    case = CASES[name]
    mpi = case.get("mpi", MPI)
    program = build(name, *flags, *case.get("flags", "").split(), mpi=mpi)
    return mpirun(case["ranks"], program, mpi=mpi)


@pytest.mark.parametrize("optimisation", ["-O0", "-O2"])
@pytest.mark.parametrize("name", named("buffer-.*|variable-.*"))
def test_buffer_bug_is_reported_on_its_line(build, name, optimisation):
    kind = CASES[name]["expect"]
    level = "watch" if kind in ("buffer-read", "buffer-write") else "check"
    option = CASES[name].get("options", f"--level={level}")
    outcome = checked(command(build, name, optimisation), option)
    assert (outcome.status, outcome.kinds) == (66, [kind]), outcome.stderr
    assert place(outcome.findings[0]["locations"][0]) == at(name, "BUG")


@pytest.mark.parametrize(
    "name", [n for n in named(r"(?!buffer-|variable-|clean).*") if "aslr" not in n]
)
def test_other_bug_is_reported_on_its_line(build, name):
    kind = CASES[name]["expect"]
    if kind in ("nan", "uninitialized") and not CAN_TRAP:
        pytest.skip("the processor cannot trap floating-point exceptions")
    options = ["--sync-sends"] if kind == "unsafe-send" else CASES[name].get("options", "").split()
    outcome = checked(command(build, name), *options)
    effects = CASES[name].get("also", "").split()
    status = 0 if kind == "handle-leak" and not IS_MPICH else 66  # a warning, until MPI runs out
    # Whether a rank survives the damage of an overrun is chance.
    kinds = [one for one in outcome.kinds if one != "crash" or "buffer-overrun" not in effects]
    assert (outcome.status, kinds) == (status, [kind, *effects]), outcome.stderr
    assert at(name, "BUG") in map(place, outcome.findings[0]["locations"][:2])


def test_only_the_collective_that_is_wrong_is_named(build):
    finding = checked(command(build, "stale_recvcounts.f90")).findings[0]
    assert set(map(place, finding["locations"])) == {at("stale_recvcounts.f90", "BUG")}


def test_a_burst_past_the_stand_ins_blinds_only_the_buffers(build):
    outcome = checked(command(build, "burst_then_deadlock.c"))
    assert outcome.blind.keys() == {"requests", "buffers"}


def test_a_truncation_has_both_amounts_in_one_unit(build):
    (finding,) = checked(command(build, "first_send_too_long.c")).findings
    assert finding["message"].endswith("20 doubles, room for 10")


LEVELS = ("record", ""), ("check", ""), ("watch", ""), ("watch", "keys"), ("watch", "keys,steps")
# The slow rank takes 8 s, and has no buffer for the watch's fallbacks to differ on.
CLEAN_RUNS = [
    (name, level, without)
    for name in named("clean")
    for level, without in LEVELS
    if not (name == "ok_slow_rank.c" and without)
]


@pytest.mark.parametrize(("name", "level", "without"), CLEAN_RUNS)
def test_correct_program_stays_clean(build, name, level, without):
    job = command(build, name, "-fopenmp", "-lm", "-O2" if without else "-O0")
    more = ["--nans", "--uninitialized"] if without == "keys" else []
    checked(job, "--level", level, *more, env={"MPIDBG_WATCH_WITHOUT": without}).assert_clean()
