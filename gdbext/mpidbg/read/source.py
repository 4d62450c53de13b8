"""The text of source lines."""

from __future__ import annotations

import os
from pathlib import Path

_LARGEST_FILE = 64 << 20
_LONGEST_LINE = 400


class SourceFiles:
    def __init__(self) -> None:
        self._lines: dict[str, list[bytes]] = {}

    def line(self, path: str, number: int, module: str | None) -> str | None:
        try:
            if path not in self._lines:
                readable = os.path.isfile(path) and os.path.getsize(path) <= _LARGEST_FILE
                self._lines[path] = Path(path).read_bytes().splitlines() if readable else []
            if not 0 < number <= len(self._lines[path]):
                return None
            text = self._lines[path][number - 1][:_LONGEST_LINE].decode("utf-8-sig", "replace")
            edited = module and os.path.getmtime(path) > os.path.getmtime(module)
        except (OSError, ValueError):
            return None
        return "(file changed since the build) " * bool(edited) + " ".join(text.split())
