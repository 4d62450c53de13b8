"""What commands ask of one rank, on whichever node it is."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from typing import TypeVar

from ...errors import MpidbgError, UsageError
from ...model import Request
from ...read.memory.space import LiveSpace, Space
from ...read.ompi import list_classes, read_object
from ...render.internals import class_lines, object_lines
from ...snapshot.gdb_interface import Target
from .. import session
from ..lookup import names
from ..values.handles import Handle, handle_of
from ..values.python_values import python_position
from .inferiors import keeping_selection, select_target

T = TypeVar("T")


def _evaluate_here(expression: str, is_handle: bool) -> Handle:
    with keeping_selection():
        value = names.lookup(expression)
        return handle_of(value) if is_handle else Handle(int(value))


def _evaluate(targets: Sequence[Target], expression: str, is_handle: bool) -> dict[int, Handle]:
    answers = {}
    with keeping_selection():
        for target in targets:
            select_target(target)
            answers[target.rank] = _evaluate_here(expression, is_handle)
    return answers


def _only(job: session.Session, rank: int, answers: dict[int, T]) -> T:
    if answers:
        return answers[rank]
    is_alive = any(status.rank == rank and status.alive for status in job.statuses())
    raise MpidbgError(f"rank {rank} {'is not attached' if is_alive else 'has ended'}")


def evaluate(job: session.Session, rank: int, expression: str, is_handle: bool) -> Handle:
    """In the selected frame, if the rank is the selected one."""
    if rank == job.selected_rank():
        return _evaluate_here(expression, is_handle)
    job.rank_numbers(str(rank))  # which a pane refuses
    return _only(job, rank, job.ask_by_rank(_evaluate, [rank], expression, is_handle))


def named_request(job: session.Session, rank: int, name: str) -> Request:
    """The one with this number, or in this variable. The newest wins where MPI reused a handle."""
    number = re.fullmatch(r"#?(\d{1,18})", name)
    handle = None if number else evaluate(job, rank, name, is_handle=True)
    for found in (found for found in job.read().ranks if found.rank == rank):
        if found.phase == "unrecorded":
            raise MpidbgError(f"rank {rank} has no recorded state: use `mpidbg run`")
        for request in reversed(found.requests):
            if (number and request.number == int(number[1])) or (
                handle and request.handle and handle.names(request.handle, request.fortran)
            ):
                return request
    raise UsageError(f"{name} is no pending request of rank {rank}; see `mpi requests`")


def _python_places(targets: Sequence[Target]) -> dict[int, str]:
    places = {}
    with keeping_selection():
        for target in targets:
            select_target(target)
            if position := python_position():
                function, path, line = position
                places[target.rank] = f"{os.path.basename(path)}:{line} in {function}"
    return places


def python_place(job: session.Session, rank: int) -> str | None:
    return job.ask_by_rank(_python_places, [rank]).get(rank)


def _space_of(target: Target) -> Space:
    job = session.current()
    own = [process for process in job.live.ranks if process.rank == target.rank] if job else []
    return own[0].space() if own else LiveSpace(target.pid)


def _objects(targets: Sequence[Target], address: int) -> dict[int, list[str]]:
    return {t.rank: [*object_lines(read_object(_space_of(t), address))] for t in targets}


def _classes(targets: Sequence[Target], text: str) -> dict[int, list[str]]:
    return {t.rank: [*class_lines(list_classes(_space_of(t)), text)] for t in targets}


def describe_object(job: session.Session, rank: int, expression: str) -> list[str]:
    address = evaluate(job, rank, expression, is_handle=False).value
    return _only(job, rank, job.ask_by_rank(_objects, [rank], address))


def describe_classes(job: session.Session, rank: int, text: str) -> list[str]:
    job.rank_numbers(str(rank))  # which a pane refuses
    return _only(job, rank, job.ask_by_rank(_classes, [rank], text))
