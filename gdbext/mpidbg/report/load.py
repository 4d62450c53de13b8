"""Reads a JSON report back into jobs."""

from __future__ import annotations

import json
import os
from collections import defaultdict

from ..errors import DamagedError
from ..model import Frame, Job
from ..read.symbols.source import SourceFiles, current_path, source_folders
from .schema.document import ANY_FORMAT, REPORT, Report
from .schema.json_types import Context

LARGEST_REPORT = 1 << 31


def _parse(path: str) -> object:
    if os.path.getsize(path) > LARGEST_REPORT:
        raise DamagedError(f"{path} is past the limit of 2 GiB for a report")
    try:
        with open(path, "rb") as file:
            return json.loads(file.read(LARGEST_REPORT))
    except json.JSONDecodeError as error:
        if not error.doc.lstrip().startswith("{"):
            raise DamagedError(
                f"{path} is neither a core nor a report, which starts with {{"
            ) from None
        is_cut = not error.doc[error.pos :].strip() or error.msg.startswith("Unterminated")
        cause = "is cut off" if is_cut else f"is damaged: {error.msg}"
        raise DamagedError(f"the report {path} {cause} at line {error.lineno}") from None
    except (ValueError, RecursionError):
        raise DamagedError(f"{path} is neither a core nor a report, or is damaged") from None


def _jobs(report: Report, problems: list[str]) -> list[Job]:
    worlds = report.worlds or [Job([], deadlocked=report.deadlocked)]
    jobs = defaultdict(lambda: Job([]), enumerate(worlds))
    for rank, world in report.ranks:
        jobs[world].ranks.append(rank)
    for finding, world in report.findings:
        jobs[world].findings.append(finding)
    for finding, world in report.suppressed:
        jobs[world].suppressed.append(finding)
    for coverage, world in report.coverage:
        jobs[world].coverage.append(coverage)
    jobs[max(jobs)].notes = [*report.notes, *problems]
    return [jobs[world] for world in sorted(jobs)]


def _has_moved(frame: Frame) -> bool:
    return bool(frame.file and current_path(frame.file) != frame.file)


def _add_moved_sources(job: Job) -> None:
    """The text of the lines that the run could not find."""
    sources = SourceFiles()
    sites = {where.site for finding in job.findings for where in finding.locations}
    for rank in job.ranks:
        sites.update((request.site for request in rank.requests), [rank.stack])
        sites.update(call.site for thread in rank.threads for call in thread.history)
        sites.update([rank.crash.site] if rank.crash else [])
    for site in sites:
        site.fill([sources.with_text(frame) if _has_moved(frame) else frame for frame in site])


def load_report(path: str) -> list[Job]:
    """One job for each world in it."""
    content, context = _parse(path), Context()
    try:
        ANY_FORMAT.read(content, "", context)
        jobs = _jobs(REPORT.read(content, "", context), context.problems)
    except DamagedError as error:
        raise DamagedError(f"the report {path} cannot be read: {error}") from None
    for job in jobs if source_folders() else ():
        _add_moved_sources(job)
    return jobs
