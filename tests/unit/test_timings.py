"""Which numbers `diff` takes for times that the program has measured."""

import math
import random
from types import SimpleNamespace

import pytest

from mpidbg.trace import excuses
from mpidbg.trace.rank_file import Mark

RANKS, INTERVALS = 4, 2000
SINCE_BOOT, SINCE_1970 = 4e4, 1.8e9


def are_durations(values, run_seconds, count=1):
    shape, trace = (
        SimpleNamespace(content="reals", width=8, marks=Mark.JOINS),
        SimpleNamespace(size=RANKS),
    )
    common = {"own": shape, "trace": trace, "amount": 8 * count, "call_number": INTERVALS}
    events = (SimpleNamespace(**common, is_whole=count == 1, values=[one]) for one in values)
    return excuses.are_durations(*events, run_seconds)


def timer(generator, run_seconds, origin):
    """The sum of many intervals, as a program adds them up."""
    ticks = sorted(generator.randrange(int(run_seconds * 1e9)) for _ in range(2 * INTERVALS))
    total = 0
    for start, end in zip(ticks[::2], ticks[1::2]):
        total += (origin + end * 1e-9) - (origin + start * 1e-9)
    return total


def as_traced(total):
    """A trace keeps 37 bits of the sum of an array."""
    fraction, exponent = math.frexp(total)
    return math.ldexp(math.floor(fraction * 2**37), exponent - 37)


@pytest.fixture(autouse=True)
def _whole_arrays_differ(monkeypatch):
    monkeypatch.setattr(excuses, "changed_unit", lambda *_: None)


@pytest.mark.parametrize("origin", [0, SINCE_BOOT, SINCE_1970])
@pytest.mark.parametrize("run_seconds", [0.1, 3, 20, 300, 20_000])
def test_timers_are_recognised_in_short_and_long_runs(run_seconds, origin):
    generator = random.Random(run_seconds)
    for _ in range(3):
        pair = [[timer(generator, run_seconds, origin) for _ in range(RANKS)] for _ in "ab"]
        assert are_durations(map(max, pair), run_seconds)
        assert are_durations((sum(times) / RANKS for times in pair), run_seconds)
        assert are_durations((as_traced(sum(times)) for times in pair), run_seconds, count=8)


@pytest.mark.parametrize(("largest", "run_seconds"), [(1e-6, 3), (1, 3), (200, 60)])
def test_results_are_seldom_taken_for_timers(largest, run_seconds):
    generator = random.Random(largest)
    pairs = ([generator.uniform(0, largest) / 1.01 for _ in "ab"] for _ in range(1000))
    assert sum(are_durations(pair, run_seconds) for pair in pairs) <= 10


@pytest.mark.parametrize(
    "result",
    [lambda x: round(x * 65536) / 65536, lambda x: (1000 + x / 1000) - 1000, lambda x: x * 1e-10],
    ids=["share_of_a_grid", "drift_of_an_energy", "residual"],
)
def test_results_with_few_digits_are_seldom_taken_for_timers(result):
    generator = random.Random(1)
    pairs = ([result(generator.random()) for _ in "ab"] for _ in range(1000))
    assert sum(are_durations(pair, 300) for pair in pairs) <= 100  # a drift has the grid of a timer


@pytest.mark.parametrize(("run_seconds", "expected"), [(3.0, True), (0.7, False)])
def test_a_mean_of_times_is_no_longer_than_the_run(run_seconds, expected):
    values = 2.7309765625, 2.7934765625  # four times each is whole nanoseconds
    assert are_durations(values, run_seconds) == expected
