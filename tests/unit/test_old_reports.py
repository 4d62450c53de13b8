"""Reports that an earlier release saved open whole. Beside each is what that release showed."""

import json
import re
from collections import Counter

import pytest

from mpidbg.report.load import load_report
from tests.support.commands import mpidbg
from tests.support.machine import TESTS
from tests.support.reports import validator

REPORTS = sorted(TESTS.glob("reports/*/*.json"))


def facts(text):
    """Numbers, addresses, lines and names from the program or MPI. Our own wording may change."""
    words = re.findall(r"\[[a-z-]+\]|\w+(?:[.:+]\w+)*", text)
    return Counter(word for word in words if re.search(r"[\d_[]|^[A-Z]+$", word))


def leaves(value, path=()):
    """Each value by its path, and the length of each list."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from leaves(inner, (*path, key))
    elif isinstance(value, list):
        yield path, f"a list of {len(value)}"
        for position, inner in enumerate(value):
            yield from leaves(inner, (*path, position))
    else:
        yield path, value


@pytest.mark.parametrize("path", REPORTS, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_an_old_report_opens_whole(path):
    old, outcome = json.loads(path.read_text()), mpidbg("inspect", path)
    has_error = any(finding["severity"] == "error" for finding in old["findings"])
    assert (outcome.status, outcome.stderr) == (66 if has_error else 0, "")
    assert facts(path.with_suffix(".txt").read_text()) - facts(outcome.stdout) == {}
    for finding in old["findings"]:
        for sentence in finding["message"], finding["advice"]:
            assert sentence in outcome.stdout
    del old["version"]  # that of the writer
    assert set(leaves(old)) - set(leaves(outcome.report)) == set()


@pytest.mark.parametrize("path", REPORTS, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_an_old_report_fits_the_schema(path):
    validator().validate(json.loads(path.read_text()))


def test_a_finding_of_an_old_report_has_the_fingerprint_of_a_new_run():
    """Both reports are of examples/wrong_tag.c, built in different folders."""
    for name in "format1.json", "0.1.0/deadlock.json":
        ((finding,),) = [job.findings for job in load_report(TESTS / "reports" / name)]
        assert (finding.fingerprint, finding.caused_by) == ("c56014c11f51d756", None)
