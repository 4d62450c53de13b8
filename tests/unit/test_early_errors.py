"""What was printed while the job ran is not printed again."""

from dataclasses import replace

import pytest

from mpidbg.model import Coverage, Finding, Frame, Job, Location, Site
from mpidbg.run.notes import Notes
from mpidbg.run.printer import FindingPrinter


def error_at(*lines, kind="collective-mismatch", ranks=(0,)):
    locations = [Location("called", Site([Frame("main", "a.c", line)])) for line in lines]
    return Finding(kind, "error", f"ranks {ranks} differ", list(ranks), locations)


def test_a_finding_that_grows_is_not_told_again(capsys):
    printer = FindingPrinter()
    assert printer.tell([error_at(1, 2)], is_early=True)
    assert not printer.tell([error_at(2, 1, ranks=(0, 1))])
    assert not printer.tell([error_at(2, 1, 3)])
    told = capsys.readouterr().err
    assert [told.count(text) for text in ("error:", "a.c:2 in", "a.c:3 in")] == [1, 1, 1]


def test_another_finding_on_the_same_line_is_told():
    printer, others = FindingPrinter(), [error_at(1, 3), error_at(1, 2, kind="truncation")]
    printer.tell([error_at(1, 2)], is_early=True)
    assert printer.tell([*others, error_at(1, 2)]) == others


def test_an_error_that_was_told_stays_in_the_report():
    printer, error, job = FindingPrinter(), error_at(1), Job([])
    printer.tell([error], is_early=True)
    printer.restore(job)
    printer.restore(job)
    assert job.findings == [error]


@pytest.mark.parametrize(("lines", "is_another"), [((1, 2), False), ((3, 2), True)])
def test_an_error_is_not_replaced_by_a_note_that_shares_a_line_with_it(lines, is_another):
    printer, error = FindingPrinter(), error_at(1, 2)
    note = replace(error_at(*lines), severity="note")
    job, others = Job([], findings=[note]), [note] if is_another else []
    printer.tell([error], is_early=True)
    assert printer.tell(job.findings) == others
    printer.restore(job)
    assert job.findings == [error, *others]


def test_a_blind_spot_is_told_once_although_its_count_grows(capsys):
    notes = Notes(is_for_debugger=False)
    for reason in "7 requests were lost", "1,024 requests were lost":
        job = Job([], notes=[f"not checked: {reason}"])
        job.coverage = [Coverage("requests", "blind", [0], reason)]
        notes.tell_blind_spots(job)
    notes.tell([*job.notes, "another"])
    assert capsys.readouterr().err == "mpidbg: not checked: 7 requests were lost\nmpidbg: another\n"


def test_two_findings_on_the_same_lines_are_each_told_once():
    """Duplicates are merged for each detector, so those of two may be alike."""
    printer, job = FindingPrinter(), Job([], findings=[error_at(1), error_at(1, ranks=(1,))])
    assert printer.tell(job.findings, is_early=True) == job.findings
    assert not printer.tell(job.findings, is_early=True)
    printer.restore(job)
    assert [found.ranks for found in job.findings] == [[0], [1]]
