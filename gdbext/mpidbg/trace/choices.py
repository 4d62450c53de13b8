"""Finds where a run had a choice, and writes that down for the ranks of a shuffled one.

cshim/contract/replay.h has the files' layout.
"""

from __future__ import annotations

import ctypes
import os
import struct
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from ..errors import MpidbgError
from ..model.calls import kind_of
from ..model.contract import CONSTANTS
from ..output import private_file
from .events import Event
from .folder import Trace
from .kernel import TAGS, ContestStruct, events_of, library, players_of
from .partings import Ranks
from .rank_file import Mark, RankTrace, Shape

MOST_CHOICES = 200_000  # of each kind and job. Later ones are left as MPI makes them.

_WILDCARDS, _PICKS, _SENDS = (
    CONSTANTS[f"CHOOSER_{name}"] for name in ("WILDCARDS", "PICKS", "SENDS")
)
_LONGEST = (1 << 31) - 1  # microseconds


Moment = tuple[int, int, int]  # a job, a position in the trace of a rank, and that rank


class Choice(NamedTuple):
    job: int
    rank: int
    chooser: int
    number: int  # among the rank's wildcards, picks or sends, from 1
    taken: int
    rivals: int  # for a send, microseconds
    line: Hashable  # of the receive or the wait
    moment: Moment  # of its outcome


def _is_send(shape: Shape) -> bool:
    return bool(shape.marks & Mark.SENDS)


def _send_numbers(trace: RankTrace) -> dict[tuple[int | None, int, int], int]:
    """By target, tag and place on that channel."""
    sent: Counter[tuple[int | None, int]] = Counter()
    numbers = {}
    for number, send in enumerate(islice(events_of(trace, _is_send), MOST_CHOICES), 1):
        channel = send.peer, send.tag_word % TAGS
        sent[channel] += 1
        numbers[(*channel, sent[channel])] = number
    return numbers


def _wildcards(trace: Trace, job: int, ranks: Ranks) -> Iterator[Choice]:
    """A receive that was posted early can only be turned by delaying the send that won it."""
    if not any(shape.marks & Mark.ANY_SOURCE for one in ranks.values() for shape in one.shapes):
        return
    (players, cursors), found = players_of(ranks), (ContestStruct * MOST_CHOICES)()
    count = ctypes.c_uint64(MOST_CHOICES)
    if not library().find_contests(players, len(players), found, ctypes.byref(count)):
        raise MpidbgError("there is not enough memory to find the receives that had a choice")
    contests = [(raw, cursors[raw.rank].event(raw.event)) for raw in found[: count.value]]
    turns = Counter((raw.rank, event.own.stack) for raw, event in contests)
    sends: dict[int, dict[tuple[int | None, int, int], int]] = {}
    for raw, event in contests:
        where = trace.sites[event.own.stack].place, (job, event.position, raw.rank)
        yield Choice(job, raw.rank, _WILDCARDS, raw.wildcard, event.source, raw.rivals, *where)
        if event.own.marks & Mark.REQUEST and event.peer is not None:
            if event.peer not in sends:
                sends[event.peer] = _send_numbers(ranks[event.peer])
            if number := sends[event.peer].get((raw.rank, event.tag_word % TAGS, raw.nth)):
                delay = _microseconds(trace) // turns[raw.rank, event.own.stack] + 1000
                yield Choice(job, event.peer, _SENDS, number, 0, min(delay, _LONGEST), *where)


def _is_pick_or_deed(shape: Shape) -> bool:
    is_call = shape.is_posting and kind_of(shape.call) not in ("wait_any", "poll")
    return is_call or shape.step == "pick"


def _picks(trace: Trace, job: int, own: RankTrace) -> Iterator[Choice]:
    """The rivals of one are those that complete after it, before the rank does anything else."""
    if not any(shape.step == "pick" for shape in own.shapes):
        return
    batches: list[list[Event]] = [[]]
    for event in islice(events_of(own, _is_pick_or_deed), MOST_CHOICES):
        if event.own.step == "pick":
            batches[-1].append(event)
        elif batches[-1]:
            batches.append([])
    picks = ((len(batch) - nth, one) for batch in batches for nth, one in enumerate(batch, 1))
    for number, (later, event) in enumerate(picks, 1):
        where = trace.sites[event.own.stack].place, (job, event.position, own.rank)
        yield Choice(job, own.rank, _PICKS, number, event.amount, max(later, 1), *where)


def _microseconds(trace: Trace) -> int:
    return min(int((trace.run.seconds or 1) * 1e6), _LONGEST)


def choices_in(trace: Trace) -> list[Choice]:
    wildcards = (one for job, ranks in trace.jobs.items() for one in _wildcards(trace, job, ranks))
    return [
        *wildcards,
        *(one for job, own in trace.rank_traces() for one in _picks(trace, job, own)),
    ]


def write_choices(folder: str, trace: Trace, choices: Iterable[Choice]) -> None:
    """Each rank gets a file, or it would shuffle everything."""
    tables: dict[tuple[int, int, int], dict[int, Choice]] = defaultdict(dict)
    for choice in choices:
        tables[choice.job, choice.rank, choice.chooser][choice.number] = choice
    for job, own in trace.rank_traces():
        parts = [tables[job, own.rank, chooser] for chooser in (_WILDCARDS, _PICKS, _SENDS)]
        counts = [max(part, default=0) for part in parts]
        with private_file(os.path.join(folder, f"job{job}.rank{own.rank}.choices"), "wb") as file:
            file.write(struct.pack("<4I", *counts, _microseconds(trace)))
            for part, count in zip(parts, counts):
                found = map(part.get, range(1, count + 1))
                file.writelines(struct.pack("<iI", *(one[4:6] if one else (0, 0))) for one in found)
