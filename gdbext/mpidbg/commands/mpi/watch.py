"""`mpi watch` and `mpi unwatch`."""

from __future__ import annotations

import mmap
from argparse import Namespace
from collections.abc import Iterator
from typing import Any

import gdb

from ...analysis.buffers.debug_registers import describe_coverage
from ...errors import MpidbgError
from ...model.contract import CONSTANTS
from ...phrases import counted, short_site
from ...rankset import name_ranks
from ...read.processes.discovery import RankProcess
from ...snapshot.control_block import SitePattern
from .. import page_protection, session
from ..arguments import Parser
from ..base import Command
from ..console import show
from ..handles import named_request
from ..inferiors import inferior_of, keeping_selection, select_thread
from ..watchpoints import add_watchpoints, remove_watchpoints, watchpoints_of

_MOST_LISTED = 8
_MOST_CONSIDERED = 16


def _watch(job: session.Session, process: RankProcess, raws: list[Any]) -> Iterator[str]:
    reader = job.reader(process)
    inferior = inferior_of(process.pid)
    if inferior is None:
        raise MpidbgError(f"rank {process.rank} is not attached")
    active = [
        raw
        for raw in raws
        if raw.state == CONSTANTS["REQUEST_ACTIVE"] and (raw.buffers or any(reader.buffers(raw)))
    ]
    wanted = [(reader.request(raw), list(reader.buffers(raw))) for raw in active[:_MOST_CONSIDERED]]
    select_thread(inferior, process.pid)
    add_watchpoints(process, wanted)
    page_protection.apply_watch_list(process)
    for request, buffers in wanted[:_MOST_LISTED]:
        chunks = [p.chunk for p in watchpoints_of(process) if p.request.number == request.number]
        name = f"#{request.number} {request.call} from {short_site(request.site)}"
        yield f"rank {process.rank}: {name}: {describe_coverage(buffers, chunks, mmap.PAGESIZE)}"
    if len(active) > _MOST_LISTED:
        rest = len(active) - _MOST_LISTED
        yield f"rank {process.rank}: {rest} more: the pages that they fill, from its next MPI call"


def _attached(job: session.Session, ranks: str | None) -> list[RankProcess]:
    return [p for p in job.local_ranks(ranks) if inferior_of(p.pid) and p.state]


def _is_site(text: str) -> bool:
    file, colon, line = text.rpartition(":")
    return bool(colon) and line.strip().isdecimal() and "(" not in file


class Watch(Command):
    """Stop at the instruction that touches the buffer of a pending request.

    Then use `continue`. A write to a send buffer stops the job, and so does any
    access to a receive buffer. MPI's own accesses do not, and a watch ends with its
    request.

    Debug registers cover 32 bytes of a rank at once. From the rank's next MPI call
    on, the shim also protects every page that a buffer fills."""

    name = "watch"
    completer = gdb.COMPLETE_EXPRESSION

    def add_arguments(self, parser: Parser) -> None:
        parser.add_ranks()
        parser.add_argument(
            "what",
            nargs="?",
            default="",
            metavar="REQUEST | FILE:LINE",
            help="REQUEST is one request of the current rank: its number, or a variable that holds"
            " it. FILE:LINE is every request that this line posts from now on. Without either, it"
            " watches all pending requests.",
        )

    def run(self, arguments: Namespace) -> None:
        job = session.required()
        if job.live.is_in_cores:
            raise MpidbgError("a core does not run, so there is nothing to watch")
        if _is_site(arguments.what):
            return self._watch_site(
                SitePattern.parse(arguments.what), _attached(job, arguments.ranks)
            )
        if arguments.what:
            process, raw = named_request(job, arguments.ranks, arguments.what)
            page_protection.forget_ended(process, job.reader(process))
            page_protection.watch_list_of(process).numbers.add(raw.number)
            targets = [(process, [raw])]
        else:
            targets = [(p, job.reader(p).raw_requests) for p in _attached(job, arguments.ranks)]
            for process, raws in targets:
                page_protection.watch_list_of(process).up_to = raws[-1].number if raws else 0
        with keeping_selection():
            lines = [line for process, raws in targets for line in _watch(job, process, raws)]
        show(lines or ["No buffer is in flight. `mpi watch FILE:LINE` waits for one."])

    def _watch_site(self, site: SitePattern, processes: list[RankProcess]) -> None:
        if not processes:
            raise MpidbgError("no attached rank runs under the shim: use `mpidbg run`")
        for process in processes:
            page_protection.watch_list_of(process).sites.add(site)
            page_protection.apply_watch_list(process)
        ranks = name_ranks(process.rank for process in processes)
        show([f"{ranks}: watching what {site} posts: up to 32 bytes, and the pages that it fills"])


class Unwatch(Command):
    """Stop watching buffers."""

    name = "unwatch"
    completer = gdb.COMPLETE_EXPRESSION

    def add_arguments(self, parser: Parser) -> None:
        parser.add_ranks()
        parser.add_argument(
            "what",
            nargs="?",
            default="",
            metavar="REQUEST | FILE:LINE",
            help="Without a request or a line, it stops watching them all.",
        )

    def run(self, arguments: Namespace) -> None:
        job = session.required()
        site = SitePattern.parse(arguments.what) if _is_site(arguments.what) else None
        processes, number = _attached(job, arguments.ranks), None
        if arguments.what and not site:
            process, raw = named_request(job, arguments.ranks, arguments.what)
            processes, number = [process], raw.number
        dropped = set()
        for process in processes:
            watched = page_protection.watch_list_of(process)
            points = [
                point
                for point in watchpoints_of(process)
                if (
                    site.matches(point.request.site)
                    if site
                    else number in (None, point.request.number)
                )
            ]
            dropped |= {(process.rank, point.request.number) for point in points}
            remove_watchpoints(points)
            if arguments.what:
                watched.numbers -= {number}
                watched.sites -= {site}
            else:
                watched.numbers, watched.sites, watched.up_to = set(), set(), 0
            page_protection.apply_watch_list(process)
        show([f"No longer watching {site or counted(len(dropped), 'request')}."])
