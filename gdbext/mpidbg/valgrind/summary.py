"""Reads the logs of one job, and reports each bug in them once."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace

from .. import exit_status
from ..errors import MpidbgError, UsageError
from ..model import Frame, Job, Site
from ..model.suppressions import Suppressions
from ..output import Reports, say, show
from ..phrases import counted
from ..read.symbols.source import SourceFiles
from ..render.findings import verdict_lines
from ..report.suppression_file import apply_suppressions
from .analysis.folding import Folder
from .analysis.job import job_of
from .model import Log
from .read.log import read_log

# A log may be a stranger's, and must not get a line of just any file into the report.
_SOURCE = re.compile(r"/.*\.(c|cc|cpp|cxx|cu|h|hh|hpp|f|for|f\d\d)", re.IGNORECASE)


def _distinct(paths: Sequence[str], reports: Reports) -> list[str]:
    by_file: dict[str, str] = {}
    for path in paths:
        by_file.setdefault(path if path == "-" else os.path.realpath(path), path)
    if not by_file:
        raise UsageError("give valgrind's logs, or - for standard input")
    for option, path in reports.paths.items():
        if log := by_file.get(os.path.realpath(path)):
            raise UsageError(
                f"the report would replace the log {log}; give --{option} another name"
            )
    return list(by_file.values())


def _add_source(job: Job) -> None:
    """Only where the log gives a whole path: a bare name could be any file's."""
    files = SourceFiles()

    def with_text(frame: Frame) -> Frame:
        if frame.owner == "user" and frame.file and frame.line and _SOURCE.fullmatch(frame.file):
            return frame._replace(text=files.line(frame.file, frame.line, frame.module))
        return frame

    for position, finding in enumerate(job.findings):
        locations = [
            location._replace(site=Site([with_text(frame) for frame in location.site.stack]))
            for location in finding.locations
        ]
        job.findings[position] = replace(finding, locations=locations)


def _lines(job: Job, logs: Sequence[Log]) -> Iterator[str]:
    yield from verdict_lines(job)
    reports = counted(sum(process.reports for log in logs for process in log.processes), "report")
    findings = counted(len(job.findings), "finding") if job.findings else "no finding"
    yield f"mpidbg: {findings} from {reports}"


def summarise_logs(
    paths: Sequence[str], reports: Reports, known: Suppressions | None = None
) -> int:
    """A log that cannot be read costs only itself, but then the job does not pass for clean."""
    distinct = _distinct(paths, reports)
    reports.check()
    folder = Folder()
    logs, problems, failure = [], [], 0
    for number, path in enumerate(distinct):
        log = Log("standard input" if path == "-" else path, number)
        try:
            read_log(path, log, folder.add)
        except MpidbgError as error:
            problems.append(f"cannot read {log.name}: {error}")
            say(problems[-1])
            status = exit_status.USAGE if isinstance(error, UsageError) else exit_status.FAILED
            failure = max(failure, status)
            if not any(process.reports for process in log.processes):
                continue
        logs.append(log)
    job = job_of(logs, folder)
    _add_source(job)
    if known:
        apply_suppressions(known, [job])
    reports.write([job], problems)
    if logs:
        show(_lines(job, logs), sys.stdout)
    return exit_status.of_jobs([job], reports.fail_on) or failure
