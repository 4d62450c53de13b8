"""What wildcard requests had taken, in a run that ended before they completed.

A rank learns a request's match only at its end. But if a receive waits in vain although its message
was sent, then a wildcard that was posted before it has taken that message.
"""

from __future__ import annotations

import struct
from collections import Counter
from itertools import islice

from ..model.calls import kind_of
from ..model.contract import CONSTANTS
from ..output import private_file
from .events import Event
from .folder import INFERRED, Trace
from .kernel import count_events, events_of
from .partings import Ranks
from .rank_file import Mark, RankTrace, Shape

_MOST_EVENTS = 1_000_000  # of one rank. A longer trace has nothing inferred.
_EARLY_WILDCARD = Mark.ANY_SOURCE | Mark.REQUEST

Channel = tuple[int, int]  # the words of a peer and a tag


def _is_of_receive(shape: Shape) -> bool:
    posts_one = shape.is_posting and kind_of(shape.call) == "recv"
    return posts_one or bool(shape.marks & Mark.WILDCARD) or shape.step == "received"


def _was_sent(ranks: Ranks, target: int, channel: Channel, received: int) -> bool:
    """Whether there was one more message than that."""
    sender = ranks.get(channel[0] - CONSTANTS["PARTY_RANK_0"])
    sends = events_of(sender, lambda shape: shape.marks & Mark.SENDS) if sender else ()
    own = (
        1 for one in islice(sends, _MOST_EVENTS) if (one.peer, one.tag_word) == (target, channel[1])
    )
    return sum(own) > received


def inferred_matches(ranks: Ranks, own: RankTrace) -> dict[int, Event]:
    """By the number of the wildcard, as if they had been received."""
    has_requests = any(shape.marks & _EARLY_WILDCARD == _EARLY_WILDCARD for shape in own.shapes)
    if (
        own.ending != "killed"
        or not has_requests
        or count_events(own, _is_of_receive) > _MOST_EVENTS
    ):
        return {}
    pending: dict[int, Event] = {}
    received, waiting, wildcards = Counter[Channel](), Counter[Channel](), 0
    for event in events_of(own, _is_of_receive):
        shape, channel = event.own, (event.peer_word, event.tag_word)
        received[channel] += shape.step == "received"
        if not shape.marks & Mark.WILDCARD:
            waiting[channel] += 1 if shape.is_posting else -1
        elif not shape.is_posting:
            pending.pop(wildcards - event.words[CONSTANTS["MATCH_OVERTAKEN"]], None)
        else:
            wildcards += 1
            pending[wildcards] = event
    starved = [
        c
        for c, count in waiting.items()
        if count > 0 and _was_sent(ranks, own.rank, c, received[c])
    ]
    matches = {}
    for number, post in pending.items():
        fitting = [channel for channel in starved if post.tag_word in (0, channel[1])]
        if fitting and post.own.marks & _EARLY_WILDCARD == _EARLY_WILDCARD:
            starved.remove(fitting[0])
            shape = post.own._replace(step="received")
            matches[number] = post._replace(shape=shape, words=(*fitting[0], *post.words[2:]))
    return matches


def save_inferred_matches(trace: Trace) -> None:
    """For a replay, as struct mpidbg_inferred_match."""
    for job, own in trace.rank_traces():
        if matches := inferred_matches(trace.jobs[job], own):
            with private_file(f"{own.path}{INFERRED}", "wb") as file:
                for number, event in matches.items():
                    file.write(struct.pack("<Qii", number, event.peer, event.tag_word - 1))
