"""What a Python source file says about a place to stop at."""

from __future__ import annotations

import ast
import contextlib
import os
import re
import warnings
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ...errors import MpidbgError

_MOST_FOLDERS = 2000
_LARGEST_FILE = 4 << 20
_FUNCTIONS = ast.FunctionDef, ast.AsyncFunctionDef


class Span(NamedTuple):
    """The lines of a statement, which the interpreter may go back and forth between."""

    first: int
    last: int = 0  # 0 for a single line, where each visit counts

    def has(self, line: int) -> bool:
        return self.first <= line <= max(self.first, self.last)


def is_named_by(path: str, name: str) -> bool:
    """`path` is absolute. The user's `name` may be any part at its end."""
    paths = os.path.normpath(path), os.path.realpath(path)
    if os.path.isabs(name) or name.startswith(".."):
        return os.path.realpath(name) in paths
    return any(one.endswith("/" + os.path.normpath(name)) for one in paths)


def find_files(name: str, known: Iterable[str], folders: Iterable[str]) -> list[str]:
    """Those among the known files, or else in the folders, or else beneath the first of them."""
    folders = list(folders)
    walk = islice(os.walk(folders[0]), _MOST_FOLDERS) if folders else ()
    for paths in (
        known,
        (os.path.abspath(os.path.join(folder, name)) for folder in folders),
        (os.path.join(folder, os.path.basename(name)) for folder, _, _ in walk),
    ):
        found = {os.path.realpath(p) for p in paths if os.path.isfile(p) and is_named_by(p, name)}
        if found:
            return sorted(found)
    return []


def _runs(statement: ast.stmt) -> bool:
    is_text = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    is_declaration = isinstance(statement, ast.AnnAssign) and not statement.value
    return not (is_text or is_declaration or isinstance(statement, (ast.Global, ast.Nonlocal)))


def _is_compound(statement: ast.AST) -> bool:
    return hasattr(statement, "body") or hasattr(statement, "cases")


@lru_cache(maxsize=16)
def _nodes_of(text: str) -> list[ast.AST]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return list(ast.walk(ast.parse(text)))
    except (SyntaxError, ValueError, RecursionError, MemoryError):  # it may be of a later Python
        return []


class Source:
    """If it cannot be read or parsed, each line stands for itself."""

    def __init__(self, path: str) -> None:
        self._name, self._text = os.path.basename(path), ""
        with contextlib.suppress(OSError, ValueError):
            if os.path.isfile(path) and os.path.getsize(path) <= _LARGEST_FILE:
                self._text = Path(path).read_text("utf-8-sig", "replace")
        self._nodes = _nodes_of(self._text)

    def mentions(self, name: str) -> bool:
        return not self._text or bool(re.search(rf"\b{re.escape(name)}\b|import \*", self._text))

    def _heads(self) -> Iterator[Span]:
        """Of statements. That of an `if` or a loop ends before its body."""
        for node in self._nodes:
            if isinstance(node, ast.ExceptHandler) or (isinstance(node, ast.stmt) and _runs(node)):
                yield Span(node.lineno, 0 if _is_compound(node) else node.end_lineno or 0)
            elif hasattr(node, "pattern") and hasattr(node, "body"):  # a case
                yield Span(node.pattern.lineno)

    def _can_follow_itself(self, line: int) -> bool:
        """Before 3.10, `while True:` has no line of its own between two turns."""
        loops = (node for node in self._nodes if isinstance(node, ast.While))
        return any([one.lineno for one in loop.body] == [line] for loop in loops)

    def statement_at(self, line: int) -> Span:
        around = [span for span in self._heads() if span.has(line)]
        is_plain = len(around) == 1 and not self._can_follow_itself(around[0].first)
        return around[0] if is_plain else Span(line)

    def stop_for(self, line: int) -> Span:
        """As in gdb, a line without code stands for the next one that has some."""
        if not (self._text and self._nodes):
            return Span(line)
        inside = self.statement_at(line)
        if inside.first < line:
            # Such a line is of interest for itself only if it holds a function's body.
            bodies = (node for node in self._nodes if isinstance(node, ast.Lambda))
            return Span(line) if any(one.body.lineno == line for one in bodies) else inside
        later = [span.first for span in self._heads() if span.first >= line]
        if not later:
            raise MpidbgError(f"{self._name} has no code at or after line {line}")
        return self.statement_at(min(later))

    def function_line(self, name: str) -> int | None:
        """The first of its body. `name` may be CLASS.METHOD."""
        owner, _, name = name.rpartition(".")
        nodes: Iterable[ast.AST] = self._nodes
        if owner:
            classes = (one for one in nodes if isinstance(one, ast.ClassDef) and one.name == owner)
            nodes = (member for one in classes for member in one.body)
        found = [node for node in nodes if isinstance(node, _FUNCTIONS) and node.name == name]
        if len(found) > 1:
            lines = ", ".join(str(node.lineno) for node in found)
            raise MpidbgError(f"{self._name} defines {name} at lines {lines}: give a line")
        return next(filter(_runs, found[0].body), found[0].body[0]).lineno if found else None
