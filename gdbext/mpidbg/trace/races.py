"""The choices that tell a failed run from one that passed, as a finding."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from itertools import chain, islice
from typing import NamedTuple

from ..model import Finding, Location, Site, kinds, roles
from ..phrases import counted
from .choices import MOST_CHOICES, Moment
from .events import Event
from .folder import Trace
from .kernel import events_of
from .partings import is_choice
from .pending import inferred_matches
from .rank_file import Mark, RankTrace

_MOST_SHOWN = 3


class OtherChoice(NamedTuple):
    site: Site
    moment: Moment  # in the run that passed
    iteration: int
    passed: Event
    failed: Event


def _by_line(trace: Trace, job: int, own: RankTrace) -> dict[Hashable, list[Event]]:
    lines: dict[Hashable, list[Event]] = {}
    events = islice(events_of(own, is_choice), MOST_CHOICES)
    for event in chain(events, inferred_matches(trace.jobs[job], own).values()):
        lines.setdefault(trace.sites[event.own.stack].place, []).append(event)
    return lines


def _outcome(event: Event) -> object:
    return event.amount if event.own.step == "pick" else (event.peer_word, event.tag_word)


def other_choices(passed: Trace, failed: Trace) -> list[OtherChoice]:
    """Each time that a line chose differently, the earliest first."""
    found = []
    for job, own in failed.rank_traces():
        other = passed.jobs.get(job, {}).get(own.rank)
        before = _by_line(passed, job, other) if other else {}
        for line, events in _by_line(failed, job, own).items():
            found += [
                OtherChoice(failed.sites[b.own.stack], (job, a.position, own.rank), iteration, a, b)
                for iteration, (a, b) in enumerate(zip(before.get(line, ()), events), 1)
                if _outcome(a) != _outcome(b)
            ]
    return sorted(found, key=lambda one: one.moment)


def _taken(event: Event) -> str:
    if event.own.step == "pick":
        return f"request {event.amount} (from 0)"
    tag = f" with tag {event.tag_word - 1}" if event.own.marks & Mark.ANY_TAG else ""
    return "nothing" if event.peer is None else f"rank {event.peer}'s message{tag}"


def _location(choices: Sequence[OtherChoice], run: int) -> Location:
    """The last is nearest to the failure."""
    one = choices[-1]
    detail = (
        f"rank {one.failed.trace.rank}, iteration {one.iteration:,}:"
        f" {one.failed.own.call} took {_taken(one.failed)} in run {run},"
        f" but {_taken(one.passed)} in run 1, which passed"
    )
    if choices[1:]:
        detail += f"; {counted(len(choices) - 1, 'earlier choice')} here differed too"
    return Location(
        roles.WAITS if one.failed.own.step == "pick" else roles.RECEIVED, one.site, detail
    )


def race_finding(choices: Sequence[OtherChoice], run: int) -> Finding:
    lines: dict[Hashable, list[OtherChoice]] = {}
    for one in choices:
        lines.setdefault(one.site.place, []).append(one)
    shown, is_pick = [*lines.values()][:_MOST_SHOWN], choices[0].failed.own.step == "pick"
    locations = [_location(some, run) for some in shown]
    what = "request completes first" if is_pick else "message this receive takes"
    advice = (
        "MPI may complete requests in any order. Go by the index that it returns."
        if is_pick
        else "MPI may give a wildcard any message that matches it. Name the source, give each round"
        " a tag of its own, or go by the status."
    )
    if len(lines) > 1:
        advice += " These lines all chose differently, and none of them alone made a run fail."
    message = f"whether the job fails depends on which {what}"
    ranks = (some[-1].failed.trace.rank for some in shown)
    return Finding.of(kinds.MESSAGE_RACE, message, ranks, locations, advice)
