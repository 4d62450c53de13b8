"""A Python rank's variables, in the report of its crash or its exception."""

import json
from pathlib import Path

from tests.support.commands import checked, mpidbg
from tests.support.mpi import mpirun
from tests.support.programs import at, place

PROGRAM = "python_failures.py"
TOKEN, PASSWORD = "hx7Qp2Lm9Zr4Vt8K", "eouthols"
VARIABLES = {
    "address": "8",
    "word": "'(withheld)'",
    "token": "'$API_TOKEN'",
    "sizes": "{'cells': [1, 2]}",
}


def failed(build, *arguments):
    outcome = checked(mpirun(2, build(PROGRAM), *arguments), env={"API_TOKEN": TOKEN})
    written = outcome.stderr + json.dumps(outcome.report)
    assert TOKEN not in written and PASSWORD not in written
    return outcome


def test_a_crash_shows_the_variables_of_its_line(build):
    outcome = failed(build, "fault")
    crash = outcome.report["ranks"][1]["crash"]
    assert place(crash["where"]) == at(PROGRAM, "FAULT")
    assert crash["locals"] == {"way": "'fault'", **VARIABLES}
    assert "address = 8" in outcome.findings[0]["locations"][0]["detail"]


def test_a_crash_in_the_users_own_extension_shows_both_languages(build):
    outcome = failed(build, "extension", build("python_extension.c", "-shared", "-fPIC", mpi=None))
    crash = outcome.report["ranks"][1]["crash"]
    assert place(crash["where"]) == at("python_extension.c", "STORE")
    assert crash["locals"]["cell"] == "0x8"
    assert crash["python_locals"] == {"way": "'extension'", **VARIABLES}
    Path("saved.json").write_text(json.dumps(outcome.report))
    assert "  sizes = {'cells': [1, 2]}" in mpidbg("inspect", "saved.json").stdout


def test_an_exception_in_a_library_shows_the_variables_of_the_users_frame(build):
    outcome = failed(build, "raise")
    locations = (one for finding in outcome.findings for one in finding["locations"])
    (raised,) = (one for one in locations if place(one) == at(PROGRAM, "RAISE"))
    variables = "address = 8, way = 'raise', word = '(withheld)', token = '$API_TOKEN', sizes = "
    variables += VARIABLES["sizes"]
    assert raised["detail"].endswith(f"; {variables}")
