"""Takes measurements in turns, and prints them."""

import os
import subprocess
import time
from statistics import median, quantiles

TURNS = int(os.environ.get("BENCH_TURNS", "7"))


def output_of(command, statuses=(0,), **options):
    done = subprocess.run(
        [str(word) for word in command], capture_output=True, text=True, **options
    )
    assert done.returncode in statuses, f"{command}\n{done.stdout}{done.stderr}"
    return done


def seconds_for(action):
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def in_turns(measures, turns=TURNS):
    """Each one's values. A machine's speed drifts, so only those of one turn compare well."""
    values = {name: [] for name in measures}
    for turn in range(turns):
        for name in list(measures)[:: -1 if turn % 2 else 1]:
            values[name].append(measures[name]())
    return values


def spread(values):
    """The median, and the quartiles."""
    digits = 2 if median(values) < 10 else 0
    low, middle, high = quantiles(values, method="inclusive") if values[1:] else values * 3
    return f"{middle:.{digits}f} ({low:.{digits}f}–{high:.{digits}f})"  # noqa: RUF001 (a range)


def ratios(values, name, base="native"):
    return spread([one / other for one, other in zip(values[name], values[base])])


def duration(seconds):
    units = (1, "s"), (1e3, "ms"), (1e6, "µs")
    scale, unit = next((pair for pair in units if seconds * pair[0] >= 1), (1e9, "ns"))
    return f"{seconds * scale:.3g} {unit}"


def heading(title, *columns):
    print(f"\n{title}\n")
    row(*columns)
    print("|---" * len(columns) + "|")


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)
