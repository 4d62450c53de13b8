"""What the names in an expression mean, seen from the Python frames of one thread."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from ...errors import MpidbgError
from ...model.secrets import secret_strings
from ..memory.space import Space
from ..symbols.owners import script_owners
from .arrays import Array
from .expressions import NotPythonError, evaluate
from .frames import Frame, interpreter_in
from .objects import is_code, load
from .values import text_of

_MOST_LOCALS = 64
_LONGEST_LOCAL = 200
_MOST_SEARCHED = 500  # variables, for secrets


class Found(NamedTuple):
    value: Any  # a builtin, or a class of objects.py or arrays.py
    where: str  # such as "in solve()"; empty for the frame where the search began


def variables_of(frame: Frame) -> dict[str, Any]:
    """At the top of a module these are its globals, without what it has imported and defined."""
    values = {n: load(frame.heap, at) for n, at in frame.locals.items() if not n.startswith("__")}
    is_module = frame.function == "<module>"
    return {name: value for name, value in values.items() if not (is_module and is_code(value))}


def frame_words(frame: Frame) -> str:
    return "among the globals" if frame.function == "<module>" else f"in {frame.function}()"


class Scope:
    def __init__(self, stack: Sequence[Frame], function: str | None = None) -> None:
        """It starts in the innermost frame of `function`, which may also be a frame's number, or
        else in the innermost of the user's own code."""
        owners = script_owners([frame.file for frame in stack])
        self.stack, self.is_chosen = stack, bool(function)
        own = [frame for frame, owner in zip(stack, owners) if owner == "user"]
        self.frames = own or list(stack)  # those that are searched, innermost first
        if function:
            levels = (i for i, frame in enumerate(stack) if function in (frame.function, str(i)))
            if (start := next(levels, None)) is None:
                raise MpidbgError(f"has no Python frame {function}")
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
            raise NotPythonError(f"no Python frame has a variable {name}")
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


def _short_text(value: Any, longest: int) -> str:
    rooms = [longest - 10] if isinstance(value, (str, bytes)) else [48, 12, 3, 1]
    for room in rooms:  # so that the shape of an array stays in sight
        if len(text := text_of(value, room)) <= longest:
            return text
    return text[: longest - 3] + "..."


def short_texts(frame: Frame, longest: int = _LONGEST_LOCAL) -> dict[str, str]:
    variables = list(variables_of(frame).items())[:_MOST_LOCALS]
    return {name: _short_text(value, longest) for name, value in variables}


def secrets_in(scope: Scope) -> list[tuple[str, str]]:
    """A report shows one frame, which may have got a caller's or a global under another name."""
    spaces = (names for frame in scope.frames for names in (frame.locals, frame.globals))
    variables = dict.fromkeys(one for names in spaces for one in names.items())
    values = ((name, load(scope.frames[0].heap, at)) for name, at in variables if name[:2] != "__")
    data = (one for one in values if not (is_code(one[1]) or isinstance(one[1], Array)))
    texts = ((name, text_of(value)) for name, value in islice(data, _MOST_SEARCHED))
    return [secret for name, text in texts for secret in secret_strings(name, text)]


def printed_locals(space: Space, tid: int) -> dict[str, str]:
    """For a report: those of the thread's innermost Python frame of the user's own, if any."""
    with contextlib.suppress(MpidbgError, OSError):
        if scope := scope_in(space, tid):
            return short_texts(scope.frames[0])
    return {}
