"""Writes jobs as a JSON report."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence

from ..model import Job

_compact = json.JSONEncoder(check_circular=False).encode


def report_chunks(jobs: Sequence[Job], notes: Sequence[str] = ()) -> Iterator[str]:
    """One JSON document, a rank at a time, since a rank may have a million requests."""
    # Most runs write no report, and should not wait for its declaration to load.
    from .schema.document import REPORT, Report, in_worlds
    from .schema.json_types import Context

    context = Context()
    report = Report(
        findings=in_worlds(job.findings for job in jobs),
        suppressed=in_worlds(job.suppressed for job in jobs),
        deadlocked=any(job.deadlocked for job in jobs),
        notes=list(dict.fromkeys([*(note for job in jobs for note in job.notes), *notes])),
        coverage=in_worlds(job.coverage for job in jobs),
        worlds=jobs,
        ranks=in_worlds(job.ranks for job in jobs),
        sites=context.positions,  # which fills as the ranks are written
    )
    content = REPORT.writer()(report, context)
    long_lists = {key: value for key, value in content.items() if isinstance(value, Iterator)}
    head = {key: value for key, value in content.items() if key not in long_lists}
    yield json.dumps(head, indent=1).removesuffix("\n}")
    for key, entries in long_lists.items():
        yield f',\n "{key}": ['
        separator = ""
        for entry in entries:
            yield f"{separator}\n  {_compact(entry)}"
            separator = ","
        yield "]"
    yield "\n}\n"
