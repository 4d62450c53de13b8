"""Looks up addresses in one program or library, many at a time, and remembers the answers."""

from __future__ import annotations

import contextlib
import logging
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple, TypeVar

from ...errors import DamagedError, MpidbgError
from ...model.code import Module
from ...model.declared import Views
from ...model.ownership import is_mpi4py
from .call_arguments import passes_argument
from .call_lines import OutgoingCall, outgoing_call
from .debug_info import DebugInfo, SourceLine
from .elf import Elf, shared_elf
from .libdw import MissingLibdwError
from .methods import method_names
from .names import function_name, is_mangled, plain_name
from .owners import binary_at, module_owner
from .scalars import Scalar, scalars_at
from .views import Moment, views_of
from .worker import in_worker

_log = logging.getLogger(__name__)

Answer = TypeVar("Answer")


def _function_names(symbols: dict[int, str]) -> dict[int, str]:
    if any(map(is_mangled, symbols.values())):
        with contextlib.suppress(MpidbgError, OSError):
            return in_worker(lambda: {at: function_name(name) for at, name in symbols.items()})
    return {at: plain_name(name) for at, name in symbols.items()}


class _Found(NamedTuple):
    lines: dict[int, list[SourceLine]]
    calls: dict[int, OutgoingCall | None]


def _read_lines(info: DebugInfo, instructions: set[int], calls: set[int]) -> _Found:
    return _Found(
        {at: lines for at in instructions if (lines := info.lines(at))},
        {at: outgoing_call(info, at) for at in calls},
    )


class ModuleSymbols:
    def __init__(self, module: Module, spares: Collection[str]) -> None:
        """`spares` are other paths that may lead to its file."""
        self._module, self._spares = module, spares
        self.lines: dict[int, list[SourceLine]] = {}  # by instruction; each has at least one
        self.calls: dict[int, OutgoingCall | None] = {}  # by return address
        self.scalars: dict[int, list[Scalar]] = {}  # by instruction
        self._passes: dict[tuple[int, int], bool | None] = {}
        self.why_no_lines: str | None = None  # to be said if a frame is shown without one
        self.failure: str | None = None  # why debug information that it has went unread
        self._has_given_up = False

    def _open(self) -> Elf | None:
        """Anew for each look-up, since the file can be rebuilt at any time."""
        path, build_id = self._module.path, self._module.build_id
        problem = "cannot be read any more"
        for way in path, *(self._spares if build_id else ()):
            with contextlib.suppress(OSError, ValueError, DamagedError):
                elf = shared_elf(way)
                if build_id in ("", elf.build_id):
                    return elf
                if way == path:
                    problem = "was rebuilt after the job started"
        self.why_no_lines = f"{path} {problem}, so its lines are unknown"
        return None

    def _from_dwarf(self, elf: Elf, question: Callable[[DebugInfo], Answer]) -> Answer | None:
        path = None if self._has_given_up else elf.debug_file
        if not path:
            return None

        def task() -> tuple[Answer, str | None]:
            info = DebugInfo(elf, path)
            return question(info), info.damage

        _log.debug("reading the DWARF in %s", path)
        answer = None
        try:
            answer, damage = in_worker(task)
        except MissingLibdwError as error:
            self._has_given_up = True
            self.failure = f"source lines and local variables are unknown, since {error}"
            return None
        except MpidbgError as error:
            self._has_given_up, damage = True, str(error)
        except OSError as error:
            damage = f"no process could be started ({error.strerror})"
        if damage and not self.failure:
            self.failure = (
                f"libdw cannot read the debug information of {self._module.path}: {damage}"
            )
        return answer

    def _explain_missing_lines(self, elf: Elf) -> None:
        cause = "is stripped" if elf.is_stripped else "has code without line information"
        advice = f"{self._module.path} {cause}: build it with -g for source lines (-O2 can stay)"
        self.why_no_lines = None if self.failure else advice

    def _find(self, elf: Elf, instructions: set[int], calls: set[int]) -> _Found:
        # First, so that every worker inherits the parsed table of symbols.
        symbols = {at: symbol.name for at in instructions if (symbol := elf.function_at(at))}
        found = _Found({}, {})
        if module_owner(self._module.path) in ("user", "library"):
            found = self._from_dwarf(elf, lambda i: _read_lines(i, instructions, calls)) or found
            self._explain_missing_lines(elf)
        elif (binary := binary_at(self._module.path)) and is_mpi4py(binary):
            symbols.update(method_names(elf, instructions))
        names = _function_names({at: symbols[at] for at in symbols.keys() - found.lines.keys()})
        found.lines.update((at, [SourceLine(name)]) for at, name in names.items())
        return found

    def look_up(self, instructions: set[int], calls: set[int]) -> None:
        """Adds them to `lines` and `calls`."""
        instructions, calls = instructions - self.lines.keys(), calls - self.calls.keys()
        found = _Found({}, {})
        if (instructions or calls) and (elf := self._open()):
            with contextlib.suppress(OSError):  # it went away this very moment
                found = self._find(elf, instructions, calls)
        self.lines.update((at, found.lines.get(at, [SourceLine(None)])) for at in instructions)
        self.calls.update((at, found.calls.get(at)) for at in calls)

    def views(self, moments: Sequence[Moment]) -> list[Views]:
        """Those that its frames give of each one's buffer."""
        found = None
        if elf := self._open():
            with contextlib.suppress(OSError):
                found = self._from_dwarf(elf, lambda info: [views_of(info, m) for m in moments])
        return found or [Views()] * len(moments)

    def passes(self, calls: set[tuple[int, int]]) -> dict[tuple[int, int], bool | None]:
        """By return address and position: whether the call has that argument."""
        new, found = calls - self._passes.keys(), None
        if new and (elf := self._open()):
            with contextlib.suppress(OSError):
                found = self._from_dwarf(elf, lambda i: {c: passes_argument(i, *c) for c in new})
        self._passes.update(found or dict.fromkeys(new))
        return self._passes

    def look_up_scalars(self, instructions: set[int]) -> None:
        """Adds them to `scalars`."""
        new, found = instructions - self.scalars.keys(), None
        if new and module_owner(self._module.path) == "user" and (elf := self._open()):
            with contextlib.suppress(OSError):
                found = self._from_dwarf(elf, lambda info: scalars_at(info, new))
        self.scalars.update((at, found.get(at, []) if found else []) for at in new)
