"""A finding shows the variables that sent its ranks different ways."""

from pathlib import Path

import pytest

from tests.support.commands import checked
from tests.support.mpi import mpirun
from tests.support.programs import at, place

TOKEN = "abcDEF123456789xyz"
SHOWN = {
    "local_step": {"dt": {"0.1": [0], "0.09999999999999998": [1], "0.10000000000000009": [2]}},
    "more_steps": {"options.every": {"6": [0], "5": [1, 2]}},
    "local_convergence": {
        "converged": {"0": [0, 1], "1": [2]},
        "residual": {"8": [0, 1], "0.125": [2]},
    },
    "no_cells": {"cells": {"10": [0, 2], "0": [1]}},
    "short_broadcast": {"count": {"8": [0], "4": [1, 2]}},
    "stale_tag": {"round": {"7": [0, 1], "8": [2]}},
    "secret_format": {
        "options.format": {'"$API_TOKEN"': [0], '"text"': [1, 2]},
        "api_key": {"(withheld)": [0], "0": [1, 2]},
    },
    "hidden_condition": {"options.verbose": {"0": [0, 2], "1": [1]}},
    "only_the_root": {},
}


def shown(finding):
    return {
        one["expression"]: {held["value"]: held["ranks"] for held in one["values"]}
        for one in finding["variables"]
    }


@pytest.mark.parametrize("scenario", SHOWN)
def test_only_the_variables_that_decide_are_shown(build, scenario):
    outcome = checked([*mpirun(3, build("parting.c")), scenario], env={"API_TOKEN": TOKEN})
    assert outcome.status == 66 and TOKEN not in outcome.stderr
    assert shown(outcome.findings[0]) == SHOWN[scenario], outcome.stderr
    assert outcome.stderr.count("What differs") == bool(SHOWN[scenario])


def test_a_rank_that_waits_after_its_destructors_neither_crashes_nor_shows_freed_memory(build):
    outcome = checked(mpirun(2, build("parting_at_exit.cpp", "-pthread")))
    (finding,) = outcome.findings
    assert (finding["kind"], shown(finding)) == ("early-exit", {"cells": {"10": [0], "0": [1]}})


def test_python_with_a_password(build):
    outcome = checked(mpirun(2, build("parting.py")), "--html", "page.html")
    page = Path("page.html").read_text()
    assert 'options["every"] is 2 on rank 0, and 5 on rank 1' in outcome.stderr
    assert 'options["password"] is (withheld) on rank 0, and (withheld) on rank 1' in outcome.stderr
    assert "is 2 on rank 0, and 5 on rank 1" in page
    assert "hunter" not in f"{outcome.stderr}{outcome.report}{page}"


@pytest.mark.parametrize(
    ("scenario", "marker"), [("swapped_once", "ENERGY"), ("swapped_wrappers", "WRAPPED")]
)
def test_swapped_reductions_get_a_note(build, scenario, marker):
    """The first after a million calls in the right order."""
    outcome = checked([*mpirun(2, build("swapped.c")), scenario], env={"ROUNDS": "500002"})
    (note,) = outcome.findings
    assert (outcome.status, note["kind"], note["severity"]) == (0, "swapped-reductions", "note")
    assert at("swapped.c", marker) in map(place, note["locations"])


@pytest.mark.parametrize(("ranks", "optimisation"), [(2, "-O0"), (3, "-O2")])
def test_matching_reductions_on_different_lines_get_none(build, ranks, optimisation):
    flags = [] if optimisation == "-O0" else [optimisation]
    outcome = checked([*mpirun(ranks, build("swapped.c", *flags)), "correct"])
    assert (outcome.status, outcome.findings) == (0, [])
