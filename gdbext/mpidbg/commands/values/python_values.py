"""The Python variables of the selected thread. Each function gives None if it is not in Python."""

from __future__ import annotations

import contextlib
import os
import re
from functools import lru_cache
from itertools import takewhile
from typing import Any, NamedTuple

import gdb

from ...errors import MpidbgError
from ...model.array_layout import ArrayLayout
from ...read import procfs
from ...read.cpython.arrays import Array
from ...read.cpython.expressions import NotPythonError
from ...read.cpython.frames import Frame
from ...read.cpython.objects import Object
from ...read.cpython.scope import Found, Scope, frame_words, scope_in, variables_of
from ...read.cpython.source import Source
from ...read.cpython.values import text_of
from ...read.memory.core import Core
from ...read.memory.space import Space, live_space
from ...read.symbols.elf import shared_elf
from ...read.symbols.source import lines_around
from ..lookup import names
from ..ranks.inferiors import adopt_core, frames, is_users
from .python_trees import tree_of
from .trees import Tree

_PRINT = re.compile(
    r"\s*(p|pr|pri|prin|print|inspect|out|output|whatis|ptype)\b\s*(-.*?--\s)?\s*(/\w+)?(.+)"
)
_VARIABLES = re.compile(r"\s*i(?:nfo?)?\s+(lo|ar)\w*\s*$")
_BACKTRACE = re.compile(r"\s*(?:bt|backtrace|where)(\s+-?full)?\s*$")
_LIST = re.compile(r"\s*(?:l|list)\s*$")
_ASSIGNMENT = re.compile(r"\s*set\s+var\w*\s+([A-Za-z_]\w*)")
_FORMATS: dict[str, Any] = {"/x": hex, "/o": oct, "/t": bin, "/d": str}
_ALL_ELEMENTS = 1 << 20


class PythonAnswer(NamedTuple):
    text: str
    place: str = ""  # of its variables
    is_far: bool = False  # from where the search for them began
    tree: Tree | None = None  # of all of the value


_core_at = lru_cache(maxsize=1024)(Core)


def selected_space() -> Space:
    pid = gdb.selected_inferior().pid
    path = adopt_core() if procfs.tracer(pid) != os.getpid() else None
    return _core_at(path) if path else live_space(pid)


def selected_tid() -> int:
    return gdb.selected_thread().ptid[1] or gdb.selected_inferior().pid


@lru_cache(maxsize=64)
def _embeds_python(program: str) -> bool:
    with contextlib.suppress(OSError, ValueError, MpidbgError):
        return "_PyRuntime" in shared_elf(program).variables()
    return True  # only its memory can tell


def _may_have_python() -> bool:
    """Far quicker than to go through the rank's mappings."""
    space = gdb.selected_inferior().progspace
    paths = (one.filename or "" for one in space.objfiles())
    is_named = any("python" in os.path.basename(path) for path in paths)
    return is_named or not space.filename or _embeds_python(space.filename)


def python_scope(function: str | None = None) -> Scope | None:
    """It starts in the innermost frame of `function`, or else of the user's own Python code."""
    return scope_in(selected_space(), selected_tid(), function) if _may_have_python() else None


def _is_in_extension() -> bool:
    """A program of the user's that embeds Python has its own frames outside the interpreter's."""
    selected = gdb.selected_frame()
    inner = takewhile(lambda frame: frame != selected, frames())
    return is_users(selected) and not any("_PyEval_" in (frame.name() or "") for frame in inner)


def own_python_scope() -> Scope | None:
    """Not if the thread is in compiled code of the user's own that Python has called."""
    return None if _is_in_extension() else python_scope()


def _path_of(frame: Frame) -> str:
    """Before 3.9, that of a script is as it was typed."""
    return os.path.join(os.path.realpath(f"/proc/{gdb.selected_inferior().pid}/cwd"), frame.file)


def python_position() -> tuple[str, str, int] | None:
    """The function, file and line."""
    with contextlib.suppress(MpidbgError, OSError):
        if scope := own_python_scope():
            frame = scope.frames[0]
            return frame.function, _path_of(frame), frame.line
    return None


def python_location(location: str) -> str | None:
    """FILE:LINE, for a bare line number or the name of a function in a file on the stack."""
    scope = own_python_scope() if re.fullmatch(r"\w[\w.]*", location) else None
    for frame in scope.frames if scope else ():
        source = Source(_path_of(frame))
        if line := location if location.isdecimal() else source.function_line(location):
            return f"'{frame.file}':{line}"
    return None


def _evaluate(scope: Scope, expression: str) -> Found | None:
    """Registers are left to gdb, and so are the variables of the user's own compiled code."""
    if re.match(r"""[^'"]*\$""", expression):
        return None
    start = gdb.selected_frame()
    if _is_in_extension() and not scope.is_chosen:
        try:
            names.lookup(expression)
            return None
        except MpidbgError:
            pass
        finally:
            start.select()
    try:
        return scope.evaluate(expression)
    except NotPythonError:
        if is_users(start):
            return None
        raise


def python_lookup(expression: str, function: str | None = None) -> Found | None:
    scope = python_scope(function)
    return _evaluate(scope, expression) if scope else None


def refuse_python(expression: str, verb: str) -> None:
    """gdb would take it for libc's function of that name, or find nothing."""
    with contextlib.suppress(NotPythonError):
        if python_lookup(expression):
            raise MpidbgError(f"{expression} is a Python variable, which cannot be {verb}")


def numpy_layout(expression: str, function: str | None = None) -> ArrayLayout | None:
    found = python_lookup(expression, function)
    if found and not isinstance(found.value, Array):
        raise MpidbgError(f"{expression} is no numpy array, but {text_of(found.value, 6)}")
    return found.value.layout if found else None


def _room(options: str | None) -> int:
    given = re.search(r"-el\w*\s+(\w+)", options or "")
    if given:
        return (int(given[1]) if given[1].isdecimal() else 0) or _ALL_ELEMENTS
    limit = gdb.parameter("print elements")
    return limit if isinstance(limit, int) and limit else _ALL_ELEMENTS


def _type_name(value: Any) -> str:
    if isinstance(value, Array):
        return f"array of {value.dtype}, shape {value.shape}"
    name = value.type.name if isinstance(value, Object) else type(value).__name__
    return "float" if isinstance(value, float) else name


def _print(scope: Scope, match: re.Match[str]) -> PythonAnswer | None:
    verb, options, style, expression = match.groups()
    if not (found := _evaluate(scope, expression)):
        return None
    place = found.where or frame_words(scope.frames[0]), bool(found.where)
    if verb in ("whatis", "ptype"):
        return PythonAnswer(f"type = {_type_name(found.value)}", *place)
    if style and (style not in _FORMATS or type(found.value) is not int):
        raise MpidbgError(f"in Python, only an int takes a format: one of {', '.join(_FORMATS)}")
    text = text_of(found.value, _room(options))
    if style and style != "/d":
        text = _FORMATS[style](found.value)
    return PythonAnswer(text, *place, tree_of(found.value))


def _variables(scope: Scope, only_arguments: bool) -> PythonAnswer:
    frame, room = scope.frames[0], _room(None)
    values = variables_of(frame)
    if only_arguments:
        values = {name: values[name] for name in frame.arguments if name in values}
    text = "\n".join(f"{name} = {text_of(value, room)}" for name, value in values.items())
    trees = [(name, tree_of(value)) for name, value in values.items()]
    return PythonAnswer(text or ("No arguments." if only_arguments else "No locals."), tree=trees)


def _backtrace(scope: Scope, is_full: bool) -> PythonAnswer:
    lines = []
    for depth, frame in enumerate(scope.stack):
        lines.append(f"#{depth:<2} {frame.function} () at {frame.file}:{frame.line}")
        if is_full and frame in scope.frames:
            lines += (f"        {n} = {text_of(v, 20)}" for n, v in variables_of(frame).items())
    return PythonAnswer("\n".join(lines))


def _listing(frame: Frame) -> PythonAnswer:
    lines = lines_around(_path_of(frame), frame.line).items()
    shown = (f"{'=>' if at == frame.line else '  '} {at}  {text}" for at, text in lines)
    return PythonAnswer("\n".join(shown) or f"cannot read {frame.file}")


def python_answer(command: str, function: str | None = None) -> PythonAnswer | None:
    """To those of gdb's commands that show variables and frames. None leaves it to gdb."""
    matches = [
        pattern.match(command) for pattern in (_PRINT, _ASSIGNMENT, _VARIABLES, _LIST, _BACKTRACE)
    ]
    printing, assignment, variables, listing, backtrace = matches
    scope = python_scope() if any(matches) else None
    if scope and function:
        function = function.removesuffix("()")
        is_level = function.isdecimal() and not _is_in_extension()
        is_python = is_level or any(frame.function == function for frame in scope.stack)
        scope = Scope(scope.stack, function) if is_python else None
    if not scope:
        return None
    if printing:
        return _print(scope, printing)
    if assignment:
        refuse_python(assignment[1], "changed")
        return None
    if not function and _is_in_extension():
        return None
    if variables:
        return _variables(scope, variables[1] == "ar")
    if listing:
        return _listing(scope.frames[0])
    return _backtrace(scope, bool(backtrace and backtrace[1]))
