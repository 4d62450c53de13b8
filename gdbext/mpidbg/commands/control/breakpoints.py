"""Breakpoints on lines and functions, for some of one node's ranks."""

from __future__ import annotations

import contextlib
import mmap
import os
import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import gdb

from ...errors import MpidbgError
from ...model.motion import Notice
from ...read.symbols.owners import frame_owner
from ...snapshot.gdb_interface import Target
from ..console import quietly
from ..lookup import names
from ..ranks.inferiors import inferior_for, is_users, keeping_selection, select_target
from ..values.python_values import python_location
from .conditions import holds
from .traps import Trap, tell


class Wish(NamedTuple):
    number: int
    location: str
    condition: str = ""
    is_temporary: bool = False


class Placed(NamedTuple):
    place: str = ""  # empty while that code is not loaded
    refusal: str = ""


def in_current_file(location: str) -> str:
    """A bare line number must mean the same on all nodes, and after a restart."""
    if gdb.selected_thread() and (in_python := python_location(location)):
        return in_python
    is_line = location.isdecimal() and gdb.selected_thread()
    symtab = gdb.selected_frame().find_sal().symtab if is_line else None
    return f"'{symtab.filename}':{location}" if symtab else location


def lines_of(location: str) -> Sequence[gdb.Symtab_and_line]:
    """Empty if it may be in a library that is yet to be loaded."""
    try:
        rest, found = gdb.decode_line(location)
    except gdb.error as error:
        if re.match(
            r'No (compiled code for )?line |Function ".*" not defined in', str(error)
        ):  # of a file that is loaded
            raise MpidbgError(str(error)) from error
        if ":" not in location and not location.isidentifier():
            raise MpidbgError(f"there is no line or function {location}") from error
        return ()
    if rest:
        raise MpidbgError(f"'{rest}' is not expected after the location")
    return found or ()


def _is_own(line: gdb.Symtab_and_line) -> bool:
    symtab = line.symtab
    return bool(symtab) and frame_owner(symtab.objfile.filename, symtab.fullname(), None) == "user"


def _is_inlined(pc: int) -> bool:
    functions = 0
    with contextlib.suppress(RuntimeError):  # it is another rank's address
        block = gdb.block_for_pc(pc)
        while block:
            functions, block = functions + bool(block.function), block.superblock
    return functions > 1


_to_call: list[Callable[[], None]] = []


def _without_output(function: Callable[[], None]) -> None:
    """gdb can keep to itself only what a command prints."""
    _to_call.append(function)
    quietly(f"python import {__name__} as b; b._to_call.pop()()")


class LocationTrap(Trap):
    """A function of the user's hides those of the same name in libraries."""

    def __init__(self, location: str, targets: Sequence[Target]) -> None:
        lines = lines_of(location)
        # For an internal breakpoint, gdb hides an inlined function that begins there.
        is_internal = not any(_is_inlined(line.pc) for line in lines)
        _without_output(partial(super().__init__, location, targets, internal=is_internal))
        self.lines = lines  # as of now, and of all ranks, so that a lookup is slow
        self._has_own_place = False

    def fires(self, rank: int) -> bool:
        frame = gdb.newest_frame()
        if is_users(frame) or _is_own(gdb.find_pc_line(int(frame.pc()))):
            return True
        self._has_own_place = self._has_own_place or any(
            map(_is_own, lines_of(self.location or ""))
        )
        return not self._has_own_place


class _Breakpoint(LocationTrap):
    def __init__(self, targets: Sequence[Target], wish: Wish) -> None:
        super().__init__(wish.location, targets)
        self._targets, self._wish = targets, wish
        self._resolved: dict[tuple[str, int, int], str] = {}
        self._told: set[int] = set()  # the ranks whose trouble with the condition is known
        self.is_checked = not wish.condition

    def addresses(self) -> list[int]:
        """In the selected rank."""
        if hasattr(self, "locations"):  # new in gdb 13
            number = gdb.selected_inferior().num
            return [one.address for one in self.locations if number in (one.thread_groups or ())]
        return [one.pc for one in lines_of(self._wish.location) if one.pc]

    def _condition_at(self, pc: int) -> str:
        line = gdb.find_pc_line(pc)
        # The same in all ranks, wherever their code is mapped.
        key = line.symtab.filename if line.symtab else "", line.line, pc % mmap.PAGESIZE
        if key not in self._resolved:
            self._resolved[key] = names.resolve_at(pc, self._wish.condition)
        return self._resolved[key]

    def trouble(self) -> str:
        """Why the condition can be evaluated nowhere in the selected rank."""
        addresses, troubles = self.addresses(), []
        addresses = [pc for pc in addresses if _is_own(gdb.find_pc_line(pc))] or addresses
        for pc in addresses:
            try:
                self._condition_at(pc)
            except (MpidbgError, gdb.error) as error:
                troubles.append(str(error))
        return troubles[0] if troubles and len(troubles) == len(addresses) else ""

    def _tell_trouble(self, rank: int, why: object) -> None:
        if rank not in self._told:
            self._told.add(rank)
            what = f"MPI breakpoint {self.point} stops wherever its condition cannot be evaluated"
            tell(Notice(rank, f"{what}: {why}"))

    def catch_up(self) -> list[int]:
        if not self.is_checked and not self.pending:
            with keeping_selection():
                for target in filter(inferior_for, self._targets):
                    select_target(target)
                    if target.pid in self.ranks and (why := self.trouble()):
                        self._tell_trouble(target.rank, why)
            self.is_checked = True
        return []

    def fires(self, rank: int) -> bool:
        if not super().fires(rank):
            return False
        try:
            if self._wish.condition and not holds(self._condition_at(int(gdb.newest_frame().pc()))):
                return False
        except (MpidbgError, gdb.error) as error:
            self._tell_trouble(rank, error)  # and it stops, as with gdb's own conditions
        if self._wish.is_temporary:
            self.release(gdb.selected_inferior().pid)
            tell(Notice(rank, "", ends=self.point))
        return True


def _place(target: Target, trap: _Breakpoint, location: str) -> Placed:
    select_target(target)
    # Before gdb 13, only the line of a function's heading is to be had.
    places = [one.source for one in getattr(trap, "locations", ()) if one.source]
    places += [(one.symtab.filename, one.line) for one in trap.lines if one.symtab]
    place = f"{os.path.basename(places[0][0])}:{places[0][1]}" if places else location
    if not trap.is_checked and (why := trap.trouble()):
        return Placed(refusal=f"the condition cannot be evaluated at {place}: {why}")
    return Placed(place if places or trap.lines else "")


def add(targets: Sequence[Target], wish: Wish) -> dict[int, Placed]:
    programs = {t: inferior.progspace.filename for t in targets if (inferior := inferior_for(t))}
    if not programs:
        return {}
    with keeping_selection():
        select_target(next(iter(programs)))
        trap = _Breakpoint(list(programs), wish)
        trap.keep(wish.number)
        one_of_each = {program: target for target, program in programs.items()}
        placed = {program: _place(t, trap, wish.location) for program, t in one_of_each.items()}
    trap.is_checked |= not trap.pending
    for target, program in programs.items():
        if placed[program].refusal:
            trap.release(target.pid)
    return {target.rank: placed[program] for target, program in programs.items()}
