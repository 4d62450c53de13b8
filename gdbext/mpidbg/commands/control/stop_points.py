"""The user's numbered breakpoints, watches and displays, as the prompt knows them.

What stops a rank for one of them is a trap in the gdb of the rank's node: see traps.py.
"""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from ...analysis.buffers.findings import buffer_finding
from ...analysis.crashes.red_zones import stopped_write
from ...errors import MpidbgError
from ...model.motion import Notice
from ...rankset import name_ranks
from ...render.findings import finding_lines
from ...render.motion import rank_texts
from .. import session
from ..console import show
from . import started_job

_points: dict[int, StopPoint] = {}
_next_number = 1


class StopPoint:
    """A kind of stop point is a subclass that says how one is set, described and removed."""

    noun: str

    def __init__(self, ranks: Iterable[int]) -> None:
        self.number = _next_number
        self.asked = list(ranks)
        self.ranks: set[int] = set()  # where it is in force

    @property
    def title(self) -> str:
        return f"MPI {self.noun} {self.number}"

    def install(self, job: session.Session) -> Mapping[int, str]:
        """On the ranks that were asked for. Returns each one's refusal, which is empty if none."""
        raise NotImplementedError

    def reinstall(self, job: session.Session) -> Mapping[int, str]:
        """In a job that has been restarted."""
        return self.install(job)

    def remove(self, job: session.Session, ranks: Sequence[int]) -> None:
        """Whatever it has left in the gdbs."""

    def after_stop(self, job: session.Session) -> None:
        """The ranks have run, and the prompt is about to come back."""

    def details(self) -> str:
        raise NotImplementedError

    def __str__(self) -> str:
        return f"{self.title} {self.details()}, on {name_ranks(self.ranks)}"


def split_condition(text: str) -> tuple[str, str]:
    """Of `WHAT [if CONDITION]`."""
    what, *rest = re.split(r"(?:^|\s+)(?:if|IF|If)(?:\s+|(?=\()|$)", text, maxsplit=1)
    if rest and not (what and rest[0]):
        raise MpidbgError("`if` needs something to stop at before it, and a condition after it")
    return what, "".join(rest)


def listed() -> list[StopPoint]:
    return list(_points.values())


def _take_answers(point: StopPoint, answers: Mapping[int, str]) -> list[str]:
    """Returns a line for each cause of refusal."""
    point.ranks = {rank for rank, refusal in answers.items() if not refusal}
    absent = dict.fromkeys(point.asked, "has ended, or is not attached")
    return rank_texts(sorted(pair for pair in {**absent, **answers}.items() if pair[1]))


def add(job: session.Session, point: StopPoint) -> None:
    """It is refused if it can be set on no rank."""
    global _next_number
    if job.live.is_in_cores:
        raise MpidbgError(f"a core does not run, so a {point.noun} would do nothing")
    try:
        answers = point.install(job)
        refusals = _take_answers(point, answers)
        if not answers and started_job.can_restart(job):
            point.ranks, refusals = set(point.asked), ["It takes effect with `mpi restart`."]
        if not point.ranks:
            raise MpidbgError("; ".join(refusals))
    except MpidbgError:
        point.remove(job, point.asked)  # some nodes may have set it
        raise
    point.asked = sorted(point.ranks)
    _points[point.number], _next_number = point, point.number + 1
    show([str(point), *refusals])


def remove(job: session.Session, point: StopPoint, ranks: Iterable[int] | None = None) -> None:
    """From all its ranks, unless some are given."""
    chosen = set(point.asked if ranks is None else ranks)
    point.remove(job, sorted(chosen))
    point.ranks -= chosen
    point.asked = [rank for rank in point.asked if rank not in chosen]
    if not point.ranks:
        del _points[point.number]


def _reinstall(job: session.Session, point: StopPoint) -> None:
    try:
        refusals = _take_answers(point, point.reinstall(job))
    except MpidbgError as error:
        point.ranks, refusals = set(), [str(error)]
    if point.ranks:
        _points[point.number] = point
        show([str(point), *refusals])
    else:
        show([f"{point.title} {point.details()} is deleted: {'; '.join(refusals)}"])


@contextlib.contextmanager
def carried_over(job: session.Session) -> Iterator[None]:
    """To the job that the block starts. They are listed again even if it fails to."""
    points = dict(_points)
    for point in points.values():
        point.remove(job, point.asked)
    _points.clear()
    try:
        yield
    except BaseException:
        _points.update(points)
        raise
    for point in points.values():
        _reinstall(session.required(), point)


def after_stop(job: session.Session) -> None:
    for point in listed():
        point.after_stop(job)


def announce(notices: Sequence[Notice]) -> None:
    for notice in notices:
        if notice.observation:
            session.required().observations.append((notice.rank, notice.observation))
            show(finding_lines(buffer_finding(notice.observation, notice.rank)))
            show([f"Stopped in rank {notice.rank}, just {notice.when} that instruction."])
        if notice.overrun:
            show(finding_lines(stopped_write(notice.rank, notice.overrun)))
            show([f"Stopped in rank {notice.rank}, at that instruction."])
        if notice.finding:
            show(finding_lines(notice.finding))
        if point := _points.get(notice.ends):
            point.ranks.discard(notice.rank)
            if not point.ranks:
                del _points[point.number]
    show(rank_texts((notice.rank, notice.text) for notice in notices if notice.text))
