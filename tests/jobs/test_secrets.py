"""Reports hold no password and no value of a private environment variable."""

import json
from pathlib import Path

import pytest

from tests.support.commands import checked, saved_reports
from tests.support.mpi import mpirun


def everything_said(outcome):
    own = [line for line in outcome.stderr.splitlines() if not line.startswith("RuntimeError")]
    files = [Path("report.html"), *saved_reports()]
    return "\n".join([*own, json.dumps(outcome.report), *(path.read_text() for path in files)])


def with_variable(setting, command):
    """Only the job has it, as when a job script exports it."""
    Path("variables").write_text(f"export {setting}\n")
    return ["sh", "-c", '. ./variables; exec "$@"', "sh", *command]


@pytest.mark.parametrize("arguments", [[], ["late"]])
def test_a_token_in_an_exception(build, arguments):
    command = mpirun(2, build("token_in_exception.py"), *arguments)
    outcome = checked(with_variable("API_TOKEN=horse-battery-41", command), "--html", "report.html")
    assert "token=$API_TOKEN" in outcome.findings[0]["locations"][0]["detail"]
    assert "horse-" not in everything_said(outcome)


def test_variables_and_arguments_of_a_crash(build):
    command = mpirun(1, build("secret_keeper.c"), "crash", "postgres://ann:tr0ub4dor@db/x")
    command = with_variable("SITE_LOGIN=q7-horse-battery-staple BRANCH=main", command)
    outcome = checked(command, "--html", "report.html")
    values = outcome.report["ranks"][0]["crash"]["locals"]
    assert all("$SITE_LOGIN" in values[name] for name in ("login", "copy", "header")), values
    assert '"$LATE"' in values["late"] and '"the main branch"' in values["branch"]
    said = everything_said(outcome)
    assert "q7-horse" not in said and "tr0ub4dor" not in said


def test_a_name_that_outlives_its_rank(build):
    command = mpirun(1, build("secret_keeper.c"), "name")
    outcome = checked(
        with_variable("SITE_LOGIN=q7-horse-battery", command), "--html", "report.html"
    )
    assert outcome.kinds == ["request-leak"] and "$SITE_LOGIN" in outcome.stderr
    assert "q7-horse" not in everything_said(outcome)
