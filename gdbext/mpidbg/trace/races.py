"""The choices that tell a failed run from one that passed, as a finding."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from ..model import Finding, Location, Site, kinds, roles
from .choices import MOST_CHOICES
from .events import Event
from .folder import Trace
from .kernel import events_of
from .partings import is_choice
from .rank_file import Mark, RankTrace
from .wording import iteration_of

_MOST_SHOWN = 3


class OtherChoice(NamedTuple):
    site: Site
    passed: Event
    failed: Event


def _by_line(trace: Trace, own: RankTrace) -> dict[Hashable, list[Event]]:
    lines: dict[Hashable, list[Event]] = {}
    for event in islice(events_of(own, is_choice), MOST_CHOICES):
        lines.setdefault(trace.sites[event.own.stack].place, []).append(event)
    return lines


def _outcome(event: Event) -> object:
    return event.amount if event.own.step == "pick" else (event.peer_word, event.tag_word)


def _other_choices(passed: Trace, failed: Trace) -> Iterator[OtherChoice]:
    for job, own in failed.rank_traces():
        other = passed.jobs.get(job, {}).get(own.rank)
        before = _by_line(passed, other) if other else {}
        for line, events in _by_line(failed, own).items():
            pairs = zip(before.get(line, ()), events)
            if pair := next(((a, b) for a, b in pairs if _outcome(a) != _outcome(b)), None):
                yield OtherChoice(failed.sites[pair[1].own.stack], *pair)


def first_choices(passed: Trace, failed: Trace) -> dict[Hashable, OtherChoice]:
    """For each line that chose differently, the first time that it did. The earliest come first."""
    first: dict[Hashable, OtherChoice] = {}
    for one in sorted(_other_choices(passed, failed), key=lambda one: one.failed.call_number):
        first.setdefault(one.site.place, one)
    return first


def _taken(event: Event) -> str:
    if event.own.step == "pick":
        return f"request {event.amount}"
    tag = f" with tag {event.tag_word - 1}" if event.own.marks & Mark.ANY_TAG else ""
    return "nothing" if event.peer is None else f"rank {event.peer}'s message{tag}"


def race_finding(choices: Sequence[OtherChoice], run: int) -> Finding:
    shown, is_pick = choices[:_MOST_SHOWN], choices[0].failed.own.step == "pick"
    locations = [
        Location(
            roles.WAITS if one.failed.own.step == "pick" else roles.RECEIVED,
            one.site,
            f"rank {one.failed.trace.rank}, iteration {iteration_of(one.failed):,}:"
            f" {one.failed.own.call} took {_taken(one.failed)} in run {run},"
            f" but {_taken(one.passed)} in run 1, which passed",
        )
        for one in shown
    ]
    what = "request completes first" if is_pick else "message this receive takes"
    advice = (
        "MPI may complete requests in any order. Go by the index that it returns."
        if is_pick
        else "MPI may give a wildcard any message that matches it. Name the source, give each round"
        " a tag of its own, or go by the status."
    )
    if len(choices) > 1:
        advice += " These lines all chose differently, and none of them alone made a run fail."
    message = f"whether the job fails depends on which {what}"
    ranks = (one.failed.trace.rank for one in shown)
    return Finding.of(kinds.MESSAGE_RACE, message, ranks, locations, advice)
