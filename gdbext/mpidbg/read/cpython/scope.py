"""What the names in an expression mean, seen from the Python frames of one thread."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ...errors import MpidbgError
from ..memory.space import Space
from ..symbols.owners import script_owners
from .expressions import evaluate
from .frames import Frame, interpreter_in
from .objects import is_code, load
from .values import text_of

_MOST_LOCALS = 64
_ELEMENTS_OF_A_LOCAL = 48
_LONGEST_LOCAL = 200


class Found(NamedTuple):
    value: Any  # a builtin, or a class of objects.py or arrays.py
    where: str  # such as "in solve()"; empty for the frame where the search began


class UnknownNameError(MpidbgError):
    """No Python frame has it."""


def variables_of(frame: Frame) -> dict[str, Any]:
    """At the top of a module these are its globals, without what it has imported and defined."""
    values = {n: load(frame.heap, at) for n, at in frame.locals.items() if not n.startswith("__")}
    is_module = frame.function == "<module>"
    return {name: value for name, value in values.items() if not (is_module and is_code(value))}


def frame_words(frame: Frame) -> str:
    return "among the globals" if frame.function == "<module>" else f"in {frame.function}()"


class Scope:
    def __init__(self, stack: Sequence[Frame], function: str | None = None) -> None:
        """It starts in the innermost frame of `function`, or else of the user's own code."""
        owners = script_owners([frame.file for frame in stack])
        self.stack = stack
        own = [frame for frame, owner in zip(stack, owners) if owner == "user"]
        self.frames = own or list(stack)  # those that are searched, innermost first
        if function:
            start = next((i for i, frame in enumerate(stack) if frame.function == function), None)
            if start is None:
                raise MpidbgError(f"is not in {function}()")
            outer = zip(stack[start + 1 :], owners[start + 1 :])
            self.frames = [stack[start], *(frame for frame, owner in outer if owner == "user")]

    def _places(self, name: str) -> Iterator[tuple[dict[str, int], str]]:
        """A global hides the variable of a caller only if the code on the way uses it."""
        for depth, frame in enumerate(self.frames):
            yield frame.locals, frame_words(frame) if depth else ""
            if name in frame.used_names:
                yield frame.globals, "among the globals" if depth else ""
        for frame in self.frames:
            yield frame.globals, "among the globals"

    def _find(self, name: str) -> Found:
        places = (place for place in self._places(name) if name in place[0])
        names, where = next(places, ({}, ""))
        if not names:
            raise UnknownNameError(f"no Python frame has a variable {name}")
        return Found(load(self.frames[0].heap, names[name]), where)

    def evaluate(self, expression: str) -> Found:
        """Each name is searched for outward. `where` is that of the first one from further out."""
        places = []

        def variable(name: str) -> Any:
            value, where = self._find(name)
            places.append(where)
            return value

        value = evaluate(expression, variable)
        return Found(value, next(filter(None, places), ""))


def scope_in(space: Space, tid: int, function: str | None = None) -> Scope | None:
    """None if that thread is not in Python code."""
    interpreter = interpreter_in(space)
    stack = list(interpreter.frames(tid)) if interpreter else []
    return Scope(stack, function) if stack else None


def _short_text(value: Any) -> str:
    for room in (_ELEMENTS_OF_A_LOCAL, 12):  # so that the shape of an array stays in sight
        text = text_of(value, _LONGEST_LOCAL - 10 if isinstance(value, (str, bytes)) else room)
        if len(text) <= _LONGEST_LOCAL:
            return text
    return text[: _LONGEST_LOCAL - 3] + "..."


def printed_locals(space: Space, tid: int) -> dict[str, str]:
    """For a report: those of the thread's innermost Python frame of the user's own, if any."""
    with contextlib.suppress(MpidbgError, OSError):
        if scope := scope_in(space, tid):
            variables = list(variables_of(scope.frames[0]).items())[:_MOST_LOCALS]
            return {name: _short_text(value) for name, value in variables}
    return {}
