"""Writes findings as JUnit XML, which CI servers show as tests."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from ..model import Finding, Job, Severity, variants
from ..model.coverage import SELDOM_WHOLE
from ..model.findings import distinct
from ..phrases import describe_frame
from ..render.findings import finding_lines
from ..render.terminal import as_text, printable


def _add(parent: Element, tag: str, **attributes: str) -> Element:
    """XML has no way to write most control characters."""
    return SubElement(parent, tag, {key: printable(text) for key, text in attributes.items()})


def _add_finding(suite: Element, finding: Finding, fail_on: Severity) -> None:
    frame = finding.locations[0].site.where if finding.locations else None
    # Servers follow a test by its name, so that has no line number.
    place = (frame and frame.function) or describe_frame(frame and frame._replace(offset=0))
    name = f"{finding.kind} in {place} [{finding.fingerprint}]"
    source = {"file": frame.file, "line": str(frame.line)} if frame and frame.file else {}
    case = _add(suite, "testcase", classname=f"mpidbg.{finding.kind}", name=name, **source)
    if finding.suppressed_by:
        outcome = _add(case, "skipped", message=f"set aside by {finding.suppressed_by}")
    elif finding.is_at_least(fail_on):
        outcome = _add(case, "failure", message=finding.message, type=finding.kind)
    elif finding.variant == variants.CUT_SHORT:
        outcome = _add(case, "error", message=finding.message, type=finding.kind)
    else:
        outcome = _add(case, "system-out")
    outcome.text = as_text(finding_lines(finding))


def _add_coverage(suite: Element, jobs: Sequence[Job]) -> None:
    """A test that is always there, so that a clean run has one and an unchecked run shows."""
    case = _add(suite, "testcase", classname="mpidbg", name="the job was checked")
    entries = (one for job in jobs for one in job.coverage if one.check not in SELDOM_WHOLE)
    if reasons := dict.fromkeys(entry.reason for entry in entries if entry.state == "blind"):
        _add(case, "skipped", message="; ".join(reasons))
    elif not jobs:
        _add(case, "skipped", message="no MPI job was seen")


def junit_chunks(jobs: Sequence[Job], notes: Sequence[str], fail_on: Severity) -> Iterator[str]:
    suites = Element("testsuites")
    suite = _add(suites, "testsuite", name="mpidbg")
    _add_coverage(suite, jobs)
    for finding in distinct(f for job in jobs for f in (*job.findings, *job.suppressed)):
        _add_finding(suite, finding, fail_on)
    counted = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
    for attribute, tag in counted.items():
        suite.set(attribute, str(len(list(suite.iter(tag)))))
    every_note = dict.fromkeys([*(note for job in jobs for note in job.notes), *notes])
    _add(suite, "system-err").text = as_text(every_note)
    ElementTree.indent(suites)
    yield '<?xml version="1.0" encoding="UTF-8"?>\n'
    yield ElementTree.tostring(suites, encoding="unicode") + "\n"
