"""The one way back into a rank: its control block, which it obeys at its next MPI call."""

from __future__ import annotations

import contextlib
import os
import re
import struct
from collections.abc import Sequence
from typing import NamedTuple

from ..errors import UsageError
from ..model import Site
from ..model.contract import CONSTANTS, layout
from ..read.processes.discovery import RankProcess

SLOTS = CONSTANTS["WATCH_SLOTS"]

_FORMATS = {"start": "<Q", "watched_up_to": "<Q", "watched": f"<{SLOTS}Q"}


class SitePattern(NamedTuple):
    """FILE:LINE, where FILE may be any tail of the path."""

    file: str
    line: int

    @classmethod
    def parse(cls, text: str) -> SitePattern:
        match = re.fullmatch(r"\s*(.+?)\s*:\s*(\d{1,9})\s*", text)
        if not match:
            raise UsageError(f"'{text}' is not a site; write it like halo.c:31")
        return cls(re.sub(r"^(\.\./)+", "", os.path.normpath(match[1])), int(match[2]))

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"

    def matches(self, site: Site) -> bool:
        tail = f"/{self.file.lstrip('/')}"
        files = (frame.file for frame in site.stack if frame.line == self.line)
        return any(f"/{file}".endswith(tail) for file in files)


def _write(process: RankProcess, fields: dict[str, Sequence[int]]) -> None:
    if process.path is None:
        return
    with contextlib.suppress(FileNotFoundError), process.path.open("r+b", buffering=0) as file:
        for name, values in fields.items():
            file.seek(layout("header").offsets["control"] + layout("control").offsets[name])
            file.write(struct.pack(_FORMATS.get(name, "<I"), *values))


def _slots(numbers: Sequence[int]) -> list[int]:
    return [*numbers, *[0] * (SLOTS - len(numbers))]


def steer(process: RankProcess, watched: Sequence[int] | None = None, **fields: int) -> None:
    """Sets fields of the control block, and has the rank apply them."""
    changes: dict[str, Sequence[int]] = {name: [value] for name, value in fields.items()}
    if watched is not None:
        changes["watched"] = _slots(watched)
    if process.state:
        process.state.refresh()
        _write(process, {**changes, "generation": [process.state.control.generation % 2**31 + 1]})


def set_named(process: RankProcess, numbers: Sequence[int]) -> None:
    """Changes only whose end the rank tells us of, which needs no new look at its requests."""
    _write(process, {"watched": _slots(numbers)})


def set_debugger(process: RankProcess, state: int) -> None:
    """Without raising the generation, which would let a held rank go."""
    _write(process, {"debugger": [state]})


def start(process: RankProcess) -> None:
    """Lets it go, if it is held at its start."""
    _write(process, {"start": [1]})


def release_crashed(process: RankProcess) -> None:
    """It goes on to die, and its record stays."""
    for path in process.incident_files:
        with contextlib.suppress(FileNotFoundError):
            if path.suffix == ".crash":
                path.rename(path.with_suffix(".crashed"))


def answer(process: RankProcess, site: int, chosen: bool) -> None:
    """To the rank's question whether to watch the requests of a site."""
    _write(process, {"answer": [(2 * site + chosen) & 0xFFFFFFFF]})
