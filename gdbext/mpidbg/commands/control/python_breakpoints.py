"""Breakpoints and steps on lines of Python, for some of one node's ranks."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

import gdb

from ...errors import MpidbgError
from ...model.contract import CONSTANTS
from ...model.motion import Halt, Motion, Notice
from ...read import procfs
from ...read.cpython.expressions import is_true, names_in, parse
from ...read.cpython.frames import Frame
from ...read.cpython.scope import Scope
from ...read.cpython.source import Source, Span, find_files, is_named_by
from ...read.symbols.owners import script_owner
from ...snapshot.gdb_interface import Target
from ..ranks.inferiors import inferior_for, keeping_selection, select_target
from ..values.python_values import own_python_scope, selected_tid
from .breakpoints import Placed, Wish
from .halts import position
from .python_tracer import MOST_LINES, Step, Tracer
from .traps import Trap, tell

_LOCATION = re.compile(r"""(["']?)(.+\.py)\1:(.*)""")
_STEPS = "next", "step", "finish", "until"
_COMPREHENSIONS = "<listcomp>", "<setcomp>", "<dictcomp>", "<genexpr>"


class _Line(NamedTuple):
    file: str  # as the user named it
    span: Span
    wish: Wish


@dataclass
class _Rank:
    number: int
    tracer: Tracer
    lines: list[_Line] = field(default_factory=list)  # that of an `until` has the number 0
    motion: Motion | None = None  # with the times that are left
    step: Step = field(default_factory=Step)
    user_files: set[str] = field(default_factory=set)  # on the stack when it began
    told: set[int] = field(default_factory=set)  # of the trouble with these conditions

    def publish(self) -> None:
        self.tracer.publish([line.span for line in self.lines])

    def end_step(self) -> None:
        self.motion, self.lines = None, [line for line in self.lines if line.wish.number]
        self.tracer.set_step(Step())

    def begin_step(self, motion: Motion, scope: Scope) -> None:
        frame = scope.frames[0]
        leaves = Source(self.tracer.absolute(frame.file)).statement_at(frame.line)
        self.motion, self.user_files = motion, {one.file for one in scope.frames}
        self.step = Step(selected_tid(), frame.depth, leaves, motion.action == "step")
        if motion.action == "finish":
            self.step = Step(selected_tid(), frame.depth - 1)
        self.tracer.set_step(self.step)


_ranks: dict[int, _Rank] = {}  # by pid
_trap: _LineTrap | None = None


def is_python_location(location: str) -> bool:
    return bool(_LOCATION.fullmatch(location))


def _holds(rank: _Rank, wish: Wish, stack: list[Frame]) -> bool:
    try:
        scope = Scope(stack, stack[0].function)
        return not wish.condition or is_true(scope.evaluate(wish.condition).value)
    except MpidbgError as error:
        if wish.number not in rank.told:
            rank.told.add(wish.number)
            what = f"MPI breakpoint {wish.number} stops wherever its condition cannot be evaluated"
            tell(Notice(rank.number, f"{what}: {error}"))
        return True


def _is_at_breakpoint(rank: _Rank, stack: list[Frame], previous: int) -> bool:
    frame = stack[0]
    path = rank.tracer.absolute(frame.file)
    here = [one for one in rank.lines if one.span.has(frame.line) and is_named_by(path, one.file)]
    rank.tracer.reply(is_other_file=not here)
    is_within = frame.function in (*_COMPREHENSIONS, "<lambda>")
    entered = (one for one in here if not (one.span.last and (is_within or one.span.has(previous))))
    hits = [one for one in entered if _holds(rank, one.wish, stack)]
    for hit in (hit for hit in hits if hit.wish.is_temporary):
        rank.lines.remove(hit)
        rank.publish()
        tell(Notice(rank.number, "", ends=hit.wish.number))
    return bool(hits)


def _has_arrived(rank: _Rank, stack: list[Frame]) -> bool:
    frame, motion = stack[0], rank.motion
    is_own = frame.file in rank.user_files or script_owner(frame.file) == "user"
    rank.tracer.reply(is_other_file=not is_own)
    if not (motion and is_own) or frame.function in _COMPREHENSIONS:
        return False
    is_earlier = frame.depth == rank.step.depth and frame.line < rank.step.leaves.first
    if motion.action == "until" and is_earlier:
        return False
    if motion.times > 1:
        rank.begin_step(motion._replace(times=motion.times - 1), Scope(stack, frame.function))
    return motion.times <= 1


class _LineTrap(Trap):
    """There is one for all breakpoints and steps, since the shim wants one reply."""

    def fires(self, _: int) -> bool:
        rank = _ranks[gdb.selected_inferior().pid]
        asked = rank.tracer.read()
        if asked.reply:  # gdb may hit it again after a step that was cut short
            return False
        rank.tracer.reply(is_other_file=False)
        stack = list(rank.tracer.interpreter().frames(selected_tid()))
        if not stack or asked.asking == CONSTANTS["ASKING_NOTHING"]:
            return False
        if asked.asking == CONSTANTS["ASKING_LINE"]:
            stops = _is_at_breakpoint(rank, stack, asked.previous_line)
        else:
            stops = _has_arrived(rank, stack)
        if stops and rank.motion:
            rank.end_step()
            rank.publish()
        return stops

    def describe(self, halt: Halt) -> Halt:
        """The line may be a library's."""
        tracer = _ranks[gdb.selected_inferior().pid].tracer
        for frame in islice(tracer.interpreter().frames(halt.tid), 1):
            file = tracer.absolute(frame.file)
            return halt._replace(function=frame.function, file=file, line=frame.line)
        return halt


def _rank_of(target: Target) -> _Rank:
    global _trap
    if target.pid not in _ranks:
        _ranks[target.pid] = _Rank(target.rank, Tracer(target.pid))
    if not (_trap and _trap.is_valid()):
        _trap = _LineTrap("mpidbg_python_line", [])
    _trap.ranks[target.pid] = target.rank
    return _ranks[target.pid]


def _publish(pid: int) -> None:
    """And forgets a rank for which nothing is left."""
    rank = _ranks[pid]
    rank.publish()
    if not (rank.lines or rank.motion):
        del _ranks[pid]
        if _trap:
            _trap.ranks.pop(pid, None)
    if _trap and not _ranks:
        _trap.discard()


def _find_line(tracer: Tracer, wish: Wish) -> tuple[_Line, bool]:
    """And whether its file is there to check it."""
    match = _LOCATION.fullmatch(wish.location)
    if not match:
        raise MpidbgError(f"in Python, give a location as FILE.py:LINE, not as {wish.location}")
    _, file, place = match.groups()
    interpreter = tracer.interpreter()
    stack = [frame for tid in interpreter.threads for frame in interpreter.frames(tid)]
    known = [tracer.absolute(frame.file) for frame in stack]
    own = [os.path.dirname(path) for path in reversed(known) if script_owner(path) == "user"]
    search_path = procfs.environment(tracer.pid).get("PYTHONPATH", "").split(":")
    folders = filter(os.path.isdir, [*own, *map(tracer.absolute, search_path)])
    sources = [Source(path) for path in find_files(file, known, folders)]
    line = int(place) if place.isdecimal() and len(place) < 10 else None
    if len(sources) != 1:
        if not line:
            raise MpidbgError(f"cannot tell which file {file} is, so give a line in it")
        return _Line(file, Span(line), wish), bool(sources)
    if not (line := line or sources[0].function_line(place)):
        raise MpidbgError(f"{file} has no line or function '{place}'")
    for name in names_in(parse(wish.condition)) if wish.condition else ():
        is_around = any(name in frame.locals or name in frame.globals for frame in stack)
        if not (is_around or sources[0].mentions(name)):
            raise MpidbgError(f"the condition cannot be evaluated: {file} has no variable {name}")
    return _Line(file, sources[0].stop_for(line), wish), True


def _add_line(rank: _Rank, line: _Line) -> None:
    if len(rank.lines) >= MOST_LINES:
        raise MpidbgError(f"a rank can have {MOST_LINES} breakpoints in Python")
    rank.lines.append(line)


def _tell_of_delay(rank: _Rank, target: Target) -> None:
    """Only the main thread can start the tracing, and it has to be in Python for that."""
    others = {**rank.tracer.interpreter().trace_functions(), target.pid: 1}
    if not all(others.values()):
        with keeping_selection():
            select_target(target)
            call = position(target.pid)[-1]
        if call:
            delay = f"no thread can stop in Python until the main one returns from {call}"
            tell(Notice(target.rank, delay))


def add(targets: Sequence[Target], wish: Wish) -> dict[int, Placed]:
    if wish.condition:
        names_in(parse(wish.condition))
    answers, found = {}, None
    for target in filter(inferior_for, targets):
        try:
            rank = _rank_of(target)
            line, is_there = found = found or _find_line(rank.tracer, wish)
            _add_line(rank, line)
            _tell_of_delay(rank, target)
            place = f"{os.path.basename(line.file)}:{line.span.first}"
            answers[target.rank] = Placed(place if is_there else "")
        except MpidbgError as error:
            answers[target.rank] = Placed(refusal=str(error))
        if target.pid in _ranks:
            _publish(target.pid)
    return answers


def delete(targets: Sequence[Target], number: int) -> None:
    for pid in {target.pid for target in targets} & _ranks.keys():
        _ranks[pid].lines = [line for line in _ranks[pid].lines if line.wish.number != number]
        _ranks[pid].told.discard(number)
        _publish(pid)


def begin_step(target: Target, motion: Motion) -> bool:
    """Whether the selected thread is in Python. It then only has to run, and will be stopped."""
    is_elsewhere = motion.location and not is_python_location(motion.location)
    if motion.action not in _STEPS or is_elsewhere:
        return False
    if not ((scope := own_python_scope()) or motion.location):
        return False
    rank = _rank_of(target)
    try:
        if motion.location:
            _add_line(rank, _find_line(rank.tracer, Wish(0, motion.location))[0])
            rank.motion = motion
        elif scope:
            rank.begin_step(motion, scope)
    finally:
        _publish(target.pid)
    return True


def end_steps() -> None:
    for pid, rank in list(_ranks.items()):
        is_attached = procfs.tracer(pid) and _trap and pid in _trap.ranks
        if not is_attached:
            rank.motion, rank.lines = None, []
        elif rank.motion:
            rank.end_step()
        elif rank.lines:
            continue
        _publish(pid)
