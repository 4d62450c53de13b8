"""`mpidbg inspect` on saved reports, whole and damaged."""

import json
import re
from pathlib import Path

import pytest

from tests.support.commands import mpidbg
from tests.support.machine import TESTS


def test_a_report_of_the_first_release_opens_whole():
    old = TESTS / "reports/format1.json"
    outcome = mpidbg("inspect", old, "--html", "page.html")
    assert (TESTS / "reports/format1.txt").read_text() in outcome.stdout
    assert "in MPI_Recv(4 bytes from rank 0, tag 150, MPI_COMM_WORLD)" in outcome.stdout

    def assert_kept(before, after):
        if isinstance(before, dict):
            for key, value in before.items():
                assert_kept(value, after[key])
        elif isinstance(before, list):
            assert len(before) == len(after)
            list(map(assert_kept, before, after))
        else:
            assert before == after

    assert_kept(json.loads(old.read_text()), outcome.report)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda text: text[: len(text) // 2], "is cut off at line|is damaged"),
        (lambda text: text.replace('"format": 1', '"format": 9'), "format 9, which needs a newer"),
        (lambda text: "See below:\n" + text, "neither a core nor a report"),
        (lambda text: "", "neither a core nor a report"),
        (lambda text: '{"format": 1}', "'ranks' is missing"),
    ],
)
def test_a_damaged_report_is_named(change, words):
    Path("bad.json").write_text(change((TESTS / "reports/format1.json").read_text()))
    outcome = mpidbg("inspect", "bad.json")
    assert (outcome.status, outcome.stderr.count("\n")) == (125, 1) and re.search(
        words, outcome.stderr
    )
