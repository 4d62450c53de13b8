"""Source files, and the text of their lines."""

from __future__ import annotations

import os
from functools import lru_cache
from pathlib import Path

from ... import environment
from ...model import Frame
from ...model.code import EDITED
from ...model.secrets import without_passwords
from ..containers import reachable
from .statements import Statements

_LARGEST_FILE = 64 << 20
_LONGEST_LINE = 400
_LONGEST_PARSED_LINE = 1 << 16  # one that is cut may leave a bracket open
_LONGEST_STATEMENT = 2000
_CONTEXT = 3


def source_folders() -> list[str]:
    folders = environment.SOURCE_PATH.value.split(":")
    return [os.path.abspath(folder) for folder in folders if folder and folder.isprintable()]


def current_path(path: str) -> str:
    """For a file that is gone, the one under `--source-path` whose path ends most like its own."""
    folders = source_folders()
    if not folders or os.path.isfile(reachable(path)):
        return path
    parts = [part for part in os.path.normpath(path).split("/") if part not in ("", "..")]
    endings = ("/".join(parts[first:]) for first in range(len(parts)))
    candidates = (os.path.join(folder, ending) for ending in endings for folder in folders)
    return next(filter(os.path.isfile, candidates), path)


@lru_cache(maxsize=1024)
def find_source(folder: str, name: str) -> str:
    """As gdb does: in the compiler's folder, and then in ours, in case the sources have moved."""
    given, base = os.path.join(folder, name), os.path.basename(name)
    if current_path(given) != given or reachable(given) != given:
        return os.path.normpath(given)  # whose code it is also depends on where it was
    found = filter(os.path.isfile, (given, name, os.path.join(folder, base), base))
    return next(map(os.path.realpath, found), os.path.normpath(given))


def _lines_of(path: str) -> list[bytes]:
    path = reachable(current_path(path))
    try:
        readable = os.path.isfile(path) and os.path.getsize(path) <= _LARGEST_FILE
        return Path(path).read_bytes().splitlines() if readable else []
    except (OSError, ValueError):
        return []


def _text(line: bytes, longest: int = _LONGEST_LINE) -> str:
    return without_passwords(line[:longest].decode("utf-8-sig", "replace"))


def all_lines(path: str) -> list[str]:
    return list(map(_text, _lines_of(path)))


def lines_around(path: str, number: int) -> dict[int, str]:
    first = max(number - _CONTEXT, 1)
    return dict(enumerate(map(_text, _lines_of(path)[first - 1 : number + _CONTEXT]), first))


def _changed_at(path: str) -> float:
    return os.path.getmtime(reachable(path))


class SourceFiles:
    def __init__(self) -> None:
        self._files: dict[str, Statements] = {}
        self._statements: dict[tuple[str, int], str] = {}

    def line(self, path: str, number: int, module: str | None) -> str | None:
        """The whole statement that the line is part of."""
        if path not in self._files:
            lines = [_text(line, _LONGEST_PARSED_LINE) for line in _lines_of(path)]
            self._files[path] = Statements(path, lines)
        if not 0 < number <= len(self._files[path].lines):
            return None
        try:
            is_image = reachable(path) != path  # whose files have the dates of their copying
            edited = module and not is_image and _changed_at(path) > _changed_at(module)
        except (OSError, ValueError):
            return None
        if (path, number) not in self._statements:
            self._statements[path, number] = self._files[path].at(number)[:_LONGEST_STATEMENT]
        text = self._statements[path, number]
        return EDITED + text if edited else text

    def with_text(self, frame: Frame) -> Frame:
        """Of a frame of the user's. A file that has moved has the date of its copying."""
        if not (frame.owner == "user" and frame.file and frame.line):
            return frame
        path = current_path(frame.file)
        module = frame.module if path == frame.file else None
        return frame._replace(file=path, text=frame.text or self.line(path, frame.line, module))
