"""The views of Open MPI's own structures."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

from ..model.internals import (
    NO_LINK,
    ClassInfo,
    Fifo,
    Internals,
    Message,
    ObjectInfo,
    PendingRequest,
    describe_word,
)
from ..phrases import counted, describe_damage
from ..rankset import fold, format_ranks, name_ranks
from .terminal import columns

_FEW_ROWS, _MOST_ROWS = 12, 60
_LONGEST_TAGS = 20
_PLACES = "unexpected", "fifo", "fastbox", "backlog"


class _Entry(NamedTuple):
    """A message or a receive, as a row of a table."""

    first_columns: tuple[str, ...]
    tag: int | None  # None for any
    bytes: int | None
    last_columns: tuple[str, ...]


def _rank(rank: int | None, unknown: str) -> str:
    return unknown if rank is None else f"rank {rank}" if rank >= 0 else "another job"


def _sizes(entries: Iterable[_Entry]) -> str:
    sizes = {entry.bytes for entry in entries if entry.bytes is not None}
    if len(sizes) > 1:
        return f"{min(sizes)} to {max(sizes)} bytes"
    return "".join("1 byte" if size == 1 else f"{size} bytes" for size in sizes)


def _tags(entries: Iterable[_Entry]) -> str:
    tags = {entry.tag for entry in entries if entry.tag is not None}
    if len(tags) <= 1:
        return f"tag {tags.pop()}" if tags else "any tag"
    if min(tags) >= 0 and len(listed := format_ranks(tags)) <= _LONGEST_TAGS:
        return f"tags {listed}"
    return f"{len(tags)} tags, {min(tags)} to {max(tags)}"


def _groups(counts: Counter[_Entry], everything: bool) -> list[list[_Entry]]:
    """Groups equal entries. If that gives too many rows, it ignores tags, and then sizes too."""
    keys: list[Callable[[_Entry], object]] = [
        lambda entry: entry,
        lambda entry: entry._replace(tag=entry.tag is None),
        lambda entry: entry._replace(tag=entry.tag is None, bytes=None),
    ]
    for key in keys:
        groups: dict[object, list[_Entry]] = {}
        for entry in counts:
            groups.setdefault(key(entry), []).append(entry)
        if everything or len(groups) <= _FEW_ROWS:
            break
    return list(groups.values())


def _table_lines(entries: Iterable[_Entry], indent: str, everything: bool) -> Iterator[str]:
    counts = Counter(entries)
    groups = _groups(counts, everything)
    totals = [sum(counts[entry] for entry in group) for group in groups]
    width = len(str(max(totals, default=0)))
    rows = [
        (
            f"{total:{width}} x",
            *group[0].first_columns,
            _tags(group),
            _sizes(group),
            *group[0].last_columns,
        )
        for total, group in zip(totals, groups)
    ]
    shown = len(rows) if everything else _MOST_ROWS
    yield from (indent + line for line in columns(rows[:shown]))
    if rows[shown:]:
        yield f"{indent}... and {sum(totals[shown:]):,} more"


def _marks(*marks: str | None) -> str:
    return ", ".join(filter(None, marks))


def _collective_mark(item: Message | PendingRequest) -> str | None:
    return "inside a collective" if item.internal else None


def _arrival_order(message: Message) -> tuple[int, int]:
    return -1 if message.source is None else message.source, _PLACES.index(message.place)


def _problem_lines(ranks: Mapping[int, Internals]) -> Iterator[str]:
    for rank, found in ranks.items():
        for damage in found.damage[:_FEW_ROWS]:
            yield f"rank {rank}: {describe_damage(damage)}, at {damage.address:#x}"
    problems = fold((rank, found.problem) for rank, found in ranks.items() if found.problem)
    yield from (f"{name_ranks(some)}: {problem}" for problem, some in problems.items())


def _link(link: int) -> str:
    """A link in a FIFO is a local rank, and an offset in that rank's segment."""
    if link == NO_LINK:
        return "empty"
    return f"{link >> 32}:{link & 0xFFFFFFFF:#x}" if 0 <= link < 1 << 48 else describe_word(link)


def _fifo_row(rank: int, fifo: Fifo) -> tuple[str, ...]:
    depth = "?" if fifo.depth is None else str(fifo.depth)
    ends = _link(fifo.head), _link(fifo.tail)
    return str(rank), f"{fifo.address:#x}", *ends, depth, fifo.problem or ""


def _message_entry(message: Message, other_end: str) -> _Entry:
    marks = _marks(_collective_mark(message), message.held)
    return _Entry((other_end,), message.tag, message.bytes, (message.comm, message.place, marks))


def _undelivered_lines(rank: int, found: Internals, everything: bool) -> Iterator[str]:
    if found.messages or found.unseen:
        total = len(found.messages) + sum(unseen.messages for unseen in found.unseen)
        yield f"to rank {rank}: {counted(total, 'undelivered message')}"
        entries = (
            _message_entry(message, f"from {_rank(message.source, 'an unknown rank')}")
            for message in sorted(found.messages, key=_arrival_order)
        )
        yield from _table_lines(entries, "  ", everything)
        for source, comm, count in found.unseen:
            yield f"  {count:,} from rank {source} on {comm}: on the way, where we cannot look"
    if found.backlog:
        yield f"from rank {rank}: {counted(len(found.backlog), 'message')} to ranks not read"
        entries = (
            _message_entry(
                message, f"to {_rank(message.target, f'local rank {message.neighbour}')}"
            )
            for message in found.backlog
        )
        yield from _table_lines(entries, "  ", everything)


def without_collectives(found: Internals) -> Internals:
    return found._replace(
        messages=tuple(message for message in found.messages if not message.internal),
        requests=tuple(request for request in found.requests if not request.internal),
    )


def fifo_lines(ranks: Mapping[int, Internals], everything: bool = False) -> Iterator[str]:
    fifos = {rank: found.fifo for rank, found in ranks.items() if found.fifo}
    is_long = len(fifos) > _FEW_ROWS and not everything
    empty = {r for r, fifo in fifos.items() if is_long and fifo.depth == 0 and not fifo.problem}
    if rows := [_fifo_row(rank, fifo) for rank, fifo in fifos.items() if rank not in empty]:
        yield from columns([("rank", "FIFO at", "head", "tail", "depth", ""), *rows])
    if empty:
        yield f"{name_ranks(empty)}: the FIFO is empty"
    for rank, found in ranks.items():
        yield from _undelivered_lines(rank, found, everything)
    whole = {rank: found for rank, found in ranks.items() if not found.problem}
    if idle := [rank for rank, found in whole.items() if not (found.messages or found.unseen)]:
        yield f"to {name_ranks(idle)}: no undelivered messages"
    if alone := [rank for rank, found in whole.items() if not found.fifo]:
        yield f"{name_ranks(alone)}: no FIFO, as shared memory is not in use"
    yield from _problem_lines(ranks)


def _posted_entry(request: PendingRequest) -> _Entry:
    is_probe = request.kind == "probe"
    marks = _marks(_collective_mark(request), "persistent" if request.persistent else None)
    before = "probe" if is_probe else "posted", f"from {_rank(request.peer, 'any rank')}"
    return _Entry(before, request.tag, None if is_probe else request.bytes, (marks,))


def _unexpected_entry(message: Message) -> _Entry:
    before = "unexpected", f"from {_rank(message.source, 'an unknown rank')}"
    marks = _marks(_collective_mark(message), message.held)
    return _Entry(before, message.tag, message.bytes, (marks,))


def _queue_lines(found: Internals, everything: bool) -> Iterator[str]:
    queues: dict[tuple[int, str], list[_Entry]] = {(c.identity, c.name): [] for c in found.comms}
    posted = (r for r in found.requests if r.kind in ("recv", "probe") and r.state == "active")
    for request in sorted(posted, key=lambda request: request.sequence):
        queues.setdefault((request.identity, request.comm), []).append(_posted_entry(request))
    for message in (message for message in found.messages if message.place == "unexpected"):
        queues.setdefault((message.identity, message.comm), []).append(_unexpected_entry(message))
    for (_, name), entries in queues.items():
        if entries:
            yield f"  {name}"
            yield from _table_lines(entries, "    ", everything)
    coming = sum(message.place != "unexpected" for message in found.messages)
    if coming := coming + sum(unseen.messages for unseen in found.unseen):
        yield f"  {counted(coming, 'message')} yet to reach these queues; see `mpi fifos`"


def queue_lines(ranks: Mapping[int, Internals], everything: bool = False) -> Iterator[str]:
    listings = ((rank, tuple(_queue_lines(found, everything))) for rank, found in ranks.items())
    known = ((rank, lines) for rank, lines in listings if lines or not ranks[rank].problem)
    for lines, some in fold(known).items():
        yield f"{name_ranks(some)}:{'' if lines else ' nothing posted or unexpected'}"
        yield from lines
    yield from _problem_lines(ranks)


def describe_object(info: ObjectInfo) -> str:
    """One line, as for a pretty-printer."""
    references = counted(info.references, "reference") if info.references is not None else None
    text = _marks(info.class_name, references, info.state)
    return f"{text}: {info.why}" if info.why else text


def object_lines(info: ObjectInfo) -> Iterator[str]:
    yield f"{info.address:#x}: {describe_object(info)}"
    yield from (f"  derives from {parent}" for parent in info.parents)


def class_lines(classes: Iterable[ClassInfo], containing: str = "") -> list[str]:
    """A tree of the classes that have `containing` in their name, their subclasses and parents."""
    paths = {(*reversed(found.parents), found.name): found for found in classes}
    wanted = [path for path in paths if any(containing in name for name in path)]
    shown = {path[:depth] for path in wanted for depth in range(1, len(path) + 1)}
    rows = [
        ("  " * (len(path) - 1) + found.name, str(found.size), "yes" if found.used else "")
        for path in sorted(shown)
        if (found := paths.get(path))
    ]
    if not rows:
        return [f"no class has '{containing}' in its name"]
    return columns([("class", "bytes", "used"), *rows])
