"""The views of a job that `mpidbg inspect` and the gdb commands share."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from ..model import Call, Comm, Rank, Request, Site
from ..phrases import (
    called_from,
    counted,
    describe_call,
    describe_frame,
    describe_members,
    describe_site,
    describe_transfer,
    short_site,
)
from ..rankset import fold, name_ranks
from .stack_tree import StackNode, StackTree
from .terminal import columns, shorten

_SHOWN_PER_SITE = 8
_SHOWN_PER_RANK = 60
_LONGEST_SOURCE = 80

_REQUEST_STATES = {
    "inactive": "inactive",
    "done": "complete, not yet waited for",
    "matched": "matched, not yet received",
}
_CALL_STATES = {"running": "in progress", "failed": "failed", "abandoned": "left by a jump"}


def site_with_source(site: Site) -> str:
    source = site.where.text if site.where else None
    return f"{describe_site(site)}    {shorten(source or '', _LONGEST_SOURCE)}"


def activity(rank: Rank) -> str:
    thread = rank.lead_thread
    latest = rank.latest_call
    call = f"{describe_call(latest)} at {describe_site(latest.site)}" if latest else ""
    if rank.crash:
        return f"crashed of {rank.crash.signal} at {describe_site(rank.crash.site)}"
    if rank.phase == "finalized":
        return "finalized" if rank.alive else "ended"
    if not rank.alive:
        ended = "exited without MPI_Finalize" if rank.exited else "died"
        return f"{ended} {'in' if thread and thread.call else 'after'} {call}" if call else ended
    if rank.watching.held:
        return "held at a guilty instruction"
    if latest is None and rank.phase == "starting":
        return "before MPI_Init"
    if latest is None:  # without the shim, only a stack shows whether it is in a call
        return "outside MPI" if rank.phase != "unrecorded" and rank.stack.stack else "not recorded"
    if latest.repeats and latest.state in ("running", "empty"):
        return f"polling {call}"
    return f"in {call}" if latest.state == "running" else f"outside MPI, after {call}"


def rank_lines(ranks: Sequence[Rank], current: int | None = None) -> list[str]:
    rows = [
        (
            f"{'*' if rank.rank == current else ' '} {rank.rank}",
            str(rank.pid),
            rank.host,
            str(sum(request.state != "inactive" for request in rank.requests)),
            activity(rank),
        )
        for rank in ranks
    ]
    return columns([("  rank", "pid", "host", "pending", "doing"), *rows])


def _with_marks(text: str, marks: Iterable[str | None]) -> str:
    joined = ", ".join(filter(None, marks))
    return f"{text} [{joined}]" if joined else text


def describe_request(request: Request) -> str:
    marks = [_REQUEST_STATES.get(request.state)]
    if request.cancelled:
        marks.append("cancelled")
    if request.awaited_by is not None:
        marks.append("being waited for")
    if request.start_site:
        marks.append(f"started at {short_site(request.start_site)}")
    transfer = describe_transfer(request.arguments, typed=True)
    return _with_marks(f"#{request.number} {request.call} {transfer}".rstrip(), marks)


def _requests_by_site(requests: Sequence[Request], everything: bool) -> Iterator[str]:
    by_site: dict[Site, list[Request]] = {}
    for request in requests:
        by_site.setdefault(request.site, []).append(request)
    groups: dict[object, list[Request]] = {}
    for site, group in by_site.items():
        groups.setdefault((site.place, *called_from(site)), []).extend(group)
    room = len(requests) if everything else _SHOWN_PER_RANK
    for group in groups.values():
        group.sort(key=lambda request: request.number)
        shown = group if everything else group[: max(1, min(_SHOWN_PER_SITE, room))]
        room -= len(shown)
        yield f"  {site_with_source(group[0].site)}"
        yield from (f"  {line}" for line in called_from(group[0].site))
        yield from (f"    {describe_request(request)}" for request in shown)
        if len(shown) < len(group):
            yield f"    ... and {len(group) - len(shown)} more from this line"


def request_lines(ranks: Iterable[Rank], everything: bool = False) -> Iterator[str]:
    idle = []
    for rank in ranks:
        if rank.requests:
            yield f"rank {rank.rank}: {counted(len(rank.requests), 'request')}"
            yield from _requests_by_site(rank.requests, everything)
        else:
            idle.append((rank.rank, rank.phase == "unrecorded"))
    for unrecorded, numbers in fold(idle).items():
        yield f"{name_ranks(numbers)}: {'not recorded' if unrecorded else 'no requests'}"


def comm_origin(comm: Comm) -> str:
    return f"{comm.call} at {describe_site(comm.site)}" if comm.call else "predefined"


def comm_lines(ranks: Iterable[Rank]) -> list[str]:
    comms: dict[object, Comm] = {}
    for rank in ranks:
        for comm in rank.comms:
            is_self = not comm.call and comm.given_name == "MPI_COMM_SELF"
            if not is_self:
                comms.setdefault(comm.identity or (comm.handle, comm.call), comm)
    rows = [
        (comm.name, comm.kind, describe_members(comm), comm_origin(comm)) for comm in comms.values()
    ]
    return columns([("name", "kind", "members", "made by"), *rows])


def _history_line(call: Call) -> str:
    marks = []
    if call.request and not call.request_count:
        marks.append(f"request #{call.request}")
    if call.state == "empty":
        marks.append("found nothing")
    if call.repeats:
        marks.append(f"{call.repeats + 1} times")
    text = f"{call.number:>8}  {describe_call(call)} at {describe_site(call.site)}"
    return _with_marks(text, [*marks, _CALL_STATES.get(call.state)])


def history_lines(ranks: Iterable[Rank], most: int) -> Iterator[str]:
    def calls(rank: Rank) -> Iterator[str]:
        threads = [thread for thread in rank.threads if thread.history]
        for thread in threads:
            if len(threads) > 1:
                yield f"  thread {thread.tid}:"
            yield from map(_history_line, thread.history[-most:])

    for lines, numbers in fold((rank.rank, tuple(calls(rank))) for rank in ranks).items():
        yield f"{name_ranks(numbers)}:{'' if lines else ' no calls recorded'}"
        yield from lines


def without_repeats(lines: Iterable[str]) -> Iterator[str]:
    """Shows a run of equal lines, such as the frames of a recursion, once and with its count."""
    for line, same in groupby(lines):
        count = len(list(same))
        yield f"{line.rstrip()}  ({count} times)" if count > 1 else line.rstrip()


def _branch_lines(tree: StackTree, node: StackNode, indent: str) -> Iterator[str]:
    """One heading for each set of ranks and threads, and under it the frames that they share."""
    yield f"{indent}{tree.label(node)}:"
    while True:
        frame = node.frame
        source = shorten(frame.text or "", _LONGEST_SOURCE) if frame else ""
        yield f"{indent}  {describe_frame(frame)}    {source}"
        children = list(node.children.values())
        if len(children) != 1 or children[0].threads != node.threads:
            break
        node = children[0]
    for child in children:
        yield from _branch_lines(tree, child, indent + "  ")


def stack_lines(ranks: Sequence[Rank]) -> Iterator[str]:
    """Outermost frame first."""
    tree = StackTree(ranks)
    branches = tree.root.children.values()
    for branch in branches:
        yield from without_repeats(_branch_lines(tree, branch, ""))
    yield from tree.folded_lines()
    missing = {rank.rank for rank in ranks} - {r for branch in branches for r, _ in branch.threads}
    if missing:
        yield f"{name_ranks(missing)}: no stack"
