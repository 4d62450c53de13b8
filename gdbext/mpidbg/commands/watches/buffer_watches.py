"""Starts and ends the watching of requests' buffers, on one node's ranks."""

from __future__ import annotations

import contextlib
import mmap
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import gdb

from ...analysis.buffers.debug_registers import describe_coverage
from ...errors import MpidbgError
from ...model.contract import CONSTANTS
from ...phrases import short_site
from ...read.processes.discovery import RankProcess
from ...read.rank import RankReader
from ...snapshot.control_block import SitePattern
from ...snapshot.gdb_interface import Target
from ..control.conditions import language_here
from ..lookup import names
from ..ranks.inferiors import inferior_for, keeping_selection, select_target
from ..ranks.local_ranks import fresh_reader, process_of
from ..values.handles import find_request, handle_of, kind_of
from . import page_protection
from .variable_places import select_scope
from .watchpoints import add_watchpoints, remove_watchpoints, watchpoints_of

_MOST_LISTED = 8
_MOST_CONSIDERED = 16
NO_REQUEST = 0  # they are numbered from 1


class Watched(NamedTuple):
    refusal: str = ""
    coverage: Sequence[str] = ()


def _is_named_like(reader: RankReader, raw: Any, expression: str) -> bool:
    """Open MPI's Fortran handles are 1, 2, 3 and so on, which any counter may hold by chance."""
    where = reader.request(raw).site.where
    last_argument = r"\s*(\([^()]*\))?\s*(,[^,]*)?\)[^()]*$"  # but for the error code
    name = re.findall(r"[a-z_]\w*", re.sub(r"\(.*?\)", "", expression.lower()))[-1]
    statement = (where.text or "").lower() if where else ""
    return "req" in name or bool(re.search(rf"\b{name}{last_argument}", statement))


def _request_in(target: Target, expression: str) -> int | None:
    select_scope(target)
    value = names.lookup(expression)
    is_handle = kind_of(value.type) == "request"
    is_integer = value.type.strip_typedefs().code == gdb.TYPE_CODE_INT and value.type.sizeof == 4
    if not is_handle and not (is_integer and language_here() == "fortran"):
        return None
    reader = fresh_reader(process_of(target.pid))
    raw = find_request(reader, handle_of(value))
    if is_handle:
        return int(raw.number) if raw else NO_REQUEST
    return int(raw.number) if raw and _is_named_like(reader, raw, expression) else None


def requests_in(targets: Sequence[Target], expression: str) -> dict[int, int]:
    """The number of the request that it holds, for the ranks where it stands for a request."""
    found = {}
    for target in filter(inferior_for, targets):
        with keeping_selection(), contextlib.suppress(MpidbgError, gdb.error, IndexError):
            if (number := _request_in(target, expression)) is not None:
                found[target.rank] = number
    return found


def _cover(process: RankProcess, reader: RankReader, raws: list[Any]) -> Iterator[str]:
    active = [
        raw
        for raw in raws
        if raw.state == CONSTANTS["REQUEST_ACTIVE"] and (raw.buffers or any(reader.buffers(raw)))
    ]
    wanted = [(reader.request(raw), list(reader.buffers(raw))) for raw in active[:_MOST_CONSIDERED]]
    add_watchpoints(process, wanted)
    page_protection.apply_watch_list(process)
    for request, buffers in wanted[:_MOST_LISTED]:
        chunks = [p.chunk for p in watchpoints_of(process) if p.request.number == request.number]
        name = f"#{request.number} {request.call} from {short_site(request.site)}"
        yield f"{name}: {describe_coverage(buffers, chunks, mmap.PAGESIZE)}"
    if len(active) > _MOST_LISTED:
        rest = len(active) - _MOST_LISTED
        yield f"{rest} more: the pages that they fill, from its next MPI call"


def _watch(target: Target, point: int, number: int | None, site: SitePattern | None) -> Watched:
    process = process_of(target.pid)
    reader = fresh_reader(process)
    watched, raws = page_protection.watch_list_of(process), reader.raw_requests
    select_target(target)
    if site:
        watched.sites.add(site)
        raws = []
    elif number is None:
        watched.up_to = raws[-1].number if raws else 0
    elif raws := [raw for raw in raws if raw.number == number]:
        page_protection.forget_ended(process, reader)
        watched.numbers[number] = point
    else:
        return Watched("that is no pending request; see `mpi requests`")
    return Watched("", list(_cover(process, reader, raws)))


def watch(
    targets: Sequence[Target], point: int, numbers: dict[int, int], site: SitePattern | None
) -> dict[int, Watched]:
    """The request that `numbers` has for a rank, what `site` posts, or else all pending ones."""
    answers = {}
    with keeping_selection():
        for target in filter(inferior_for, targets):
            try:
                answers[target.rank] = _watch(target, point, numbers.get(target.rank), site)
            except MpidbgError as error:
                answers[target.rank] = Watched(str(error))
    return answers


def unwatch(
    targets: Sequence[Target], numbers: dict[int, int], site: SitePattern | None, is_all: bool
) -> int:
    """Returns how many requests had debug registers. The arguments are those of watch(), and
    `is_all` ends every watch on a buffer."""
    dropped = set()
    for target in filter(inferior_for, targets):
        if not (watched := page_protection.existing_watch_list(target.pid)):
            continue
        number, points = numbers.get(target.rank), watchpoints_of(watched.process)
        if is_all:
            watched.numbers, watched.sites, watched.up_to = {}, set(), 0
        elif site:
            points = [point for point in points if site.matches(point.request.site)]
            watched.sites.discard(site)
        elif number is not None:
            points = [point for point in points if point.request.number == number]
            watched.numbers.pop(number, None)
        else:
            points = [
                p for p in points if not p.by_site and p.request.number not in watched.numbers
            ]
            watched.up_to = 0
        dropped |= {(target.rank, point.request.number) for point in points}
        remove_watchpoints(points)
        page_protection.apply_watch_list(watched.process)
    return len(dropped)
