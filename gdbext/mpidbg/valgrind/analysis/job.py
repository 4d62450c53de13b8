"""Makes a job of memcheck's logs: its findings, what was set aside, and what the logs lack."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ...model import Job, Rank
from ...phrases import counted
from ...rankset import name_ranks
from ..model import Log, Remark
from .findings import finding_of
from .folding import MOST_SYMPTOMS, Folder
from .ranks import Numbering, number_processes

_REMARKS: dict[Remark, str] = {
    "launcher": "valgrind ran the launcher, not the program; put it after: mpirun valgrind ./app",
    "cut": "the log ends before valgrind's summary, so later errors and leaks are missing",
    "capped": "valgrind stopped reporting at its limit; --error-limit=no lifts it",
    "unlisted errors": "valgrind's summary counts errors that are not in the log",
    "unlisted leaks": "memory was lost, and only --leak-check=full would tell whose",
}
_MOST_NAMED = 8


def _some(items: Sequence[str]) -> str:
    more = len(items) - _MOST_NAMED
    named = ", ".join(items[:_MOST_NAMED])
    return f"{named} and {more:,} more" if more > 0 else named


def _numbering_notes(numbering: Numbering, logs: Sequence[Log]) -> Iterator[str]:
    if numbering.from_names:
        yield "ranks are taken from the names of the files"
    if not numbering.are_ranks:
        named = [
            f"{number} is pid {process.pid or 'unknown'}"
            + (f" in {process.log}" if len(logs) > 1 else "")
            for process, number in numbering.numbers.items()
        ]
        yield (
            "the logs do not give each process's rank, so the ranks here are only processes,"
            f" numbered in order: {_some(named)}"
        )


def _noise_notes(folder: Folder, numbering: Numbering) -> Iterator[str]:
    for noise, count in sorted(folder.noise.items(), key=lambda item: (-item[1].reports, item[0])):
        ranks = name_ranks(numbering.numbers[process] for process in count.processes)
        yield f"set aside {counted(count.reports, 'report')} of {ranks}: {noise.reason}"


def _gap_notes(logs: Sequence[Log], folder: Folder, numbering: Numbering) -> Iterator[str]:
    for remark, words in _REMARKS.items():
        if ranks := [n for process, n in numbering.numbers.items() if remark in process.remarks]:
            yield f"{name_ranks(ranks)}: {words}"
    if names := [log.name for log in logs if log.empty]:
        yield f"{_some(names)}: empty, so either valgrind -q found nothing or it never ran"
    if names := [log.name for log in logs if log.mixed]:
        yield (
            f"{_some(names)}: the XML of several processes is mixed, so an error may be put down"
            " to the wrong one; use --xml-file=vg.%p.xml"
        )
    if names := [log.name for log in logs if log.unread]:
        entries = counted(sum(log.unread for log in logs), "stack")
        yield f"{_some(names)}: left out {entries}, damaged or under no error of memcheck's"
    if folder.dropped:
        yield f"left out {counted(folder.dropped, 'report')} after {MOST_SYMPTOMS:,} different ones"


def job_of(logs: Sequence[Log], folder: Folder) -> Job:
    numbering = number_processes(logs)
    pids: dict[int, int] = {}
    for process in sorted(numbering.numbers, key=lambda process: not process.started):
        pids.setdefault(numbering.numbers[process], process.pid)
    return Job(
        [
            Rank(n, pid, alive=False, phase="unrecorded", level="")
            for n, pid in sorted(pids.items())
        ],
        [finding_of(group, numbering.numbers) for group in folder.groups()],
        [
            *_noise_notes(folder, numbering),
            *_gap_notes(logs, folder, numbering),
            *_numbering_notes(numbering, logs),
        ],
    )
