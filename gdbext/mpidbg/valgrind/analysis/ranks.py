"""Which rank each process was. valgrind itself knows only pids."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from ..model import Log, Process

_NAMED = re.compile(r"(?<![a-z])rank[._=-]?(\d{1,9})(?!\d)", re.IGNORECASE | re.ASCII)
_NUMBER = re.compile(r"([a-zA-Z]?)(\d+)(?=([a-zA-Z]?))", re.ASCII)
_SMALL = 1024  # a larger number in a name is likelier a job's than a rank's


class Numbering(NamedTuple):
    numbers: dict[Process, int]
    are_ranks: bool
    from_names: bool = False


class _Number(NamedTuple):
    value: int
    stands_apart: bool  # as in vg.3.log, but not in node3.log


def _is_of_one_rank(log: Log) -> bool:
    """Children that it forked write to its log too, but no banner."""
    return len(log.processes) == 1 or sum(process.started for process in log.processes) == 1


def _numbers_in(log: Log) -> list[_Number]:
    """The last first, and without the pid that %p puts there."""
    pids = {process.pid for process in log.processes if process.pid}
    found = _NUMBER.findall(os.path.basename(log.name))
    numbers = [_Number(int(digits), not (before or after)) for before, digits, after in found]
    return [number for number in reversed(numbers) if number.value not in pids]


def _by_position(logs: Sequence[Log]) -> list[int] | None:
    """The number that tells the names apart, as %q{OMPI_COMM_WORLD_RANK} makes them."""
    rows = [_numbers_in(log) for log in logs]
    is_sole = all(len(row) == 1 for row in rows)
    for column in zip(*rows):
        values = [number.value for number in column]
        stand_apart = all(number.stands_apart for number in column)
        if len(logs) > 1 and len(set(values)) == 1:
            continue
        if stand_apart and is_sole and max(values) < _SMALL:
            return values
        is_whole_job = len(logs) > 1 and set(values) == set(range(len(set(values))))
        has_pids = any(str(process.pid) in log.name for log in logs for process in log.processes)
        if is_whole_job and (stand_apart or (is_sole and not has_pids)):
            return values
    return None


def _from_names(logs: Sequence[Log]) -> dict[Process, int]:
    # An empty log is a rank of which valgrind -q had nothing to say.
    own = [log for log in logs if log.empty or _is_of_one_rank(log)]
    named = [_NAMED.findall(log.name) for log in own]
    ranks = [int(found[-1]) for found in named] if all(named) else []
    if len(set(ranks)) < min(len(own), 2):
        ranks = _by_position(own) or ranks
    return {process: rank for log, rank in zip(own, ranks) for process in log.processes}


def number_processes(logs: Sequence[Log]) -> Numbering:
    """By rank if that is known of all of them, and otherwise in order."""
    processes = sorted((p for log in logs for p in log.processes), key=lambda p: p.order)
    by_pid = {pid: rank for log in logs for pid, rank in log.ranks_by_pid.items()}
    if len({process.pid for process in processes}) < len(processes):
        by_pid = {}  # of several nodes, so a pid says too little
    told = {p: by_pid[p.pid] for p in processes if p.pid in by_pid}
    told.update({process: process.rank for process in processes if process.rank is not None})
    ranks = {**_from_names(logs), **told}
    if len(ranks) == len(processes):
        return Numbering({p: ranks[p] for p in processes}, True, len(told) < len(ranks))
    return Numbering({process: number for number, process in enumerate(processes)}, False)
