"""The shim's records and the source lines of this gdb's ranks. A hidden gdb has no session."""

from __future__ import annotations

from functools import cache

import gdb

from ...errors import MpidbgError
from ...model import Overrun, Site
from ...read.memory.space import LiveSpace
from ...read.processes.discovery import RankProcess, find_job
from ...read.processes.incidents import overrun_of
from ...read.rank import RankReader
from ...read.symbols import Symbols
from .. import session
from .stacks import thread_stack

_found: dict[int, RankProcess] = {}  # by pid
_own_symbols = cache(Symbols)


def _symbols() -> Symbols:
    job = session.current()
    return job.symbols if job else _own_symbols()


def process_of(pid: int) -> RankProcess:
    if job := session.current():
        _found.update((process.pid, process) for process in job.live.ranks)
    if pid not in _found:
        _found.update((process.pid, process) for process in find_job(pid).ranks)
    return _found[pid]


def fresh_reader(process: RankProcess) -> RankReader:
    if process.state is None:
        raise MpidbgError("it has no recorded state: use `mpidbg run`")
    process.state.refresh()
    return RankReader(process.state, _symbols().resolved_site)


def latest_overrun(pid: int) -> Overrun | None:
    found = (one for rank in find_job(pid).ranks if rank.pid == pid for one in rank.overruns)
    incident = max(found, key=lambda one: one.origin.nanoseconds, default=None)
    overrun = overrun_of(incident, _symbols()) if incident else None
    _symbols().resolve()
    return overrun


def site_of_access() -> Site:
    """Of the instruction for which a watchpoint has stopped the selected thread."""
    mappings = LiveSpace(gdb.selected_inferior().pid)
    # The trap comes after the instruction, as a return address comes after its call.
    return _symbols().resolved_site(tuple(mappings.locate(pc, False) for pc, *_ in thread_stack()))
