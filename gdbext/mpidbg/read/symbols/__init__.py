"""Turns addresses into functions and source lines, many at a time."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ...errors import DamagedError, MpidbgError
from ...model import Frame, Owner, Site, Variable
from ...model.ownership import is_mpi4py
from .call_lines import callees, exit_places
from .elf import Elf
from .lines import Place, demangle, source_lines
from .methods import method_names
from .owners import binary_at, frame_owner, module_owner, module_owners, script_owners
from .source import SourceFiles
from .variables import local_variables


class Module(NamedTuple):
    path: str
    build_id: str = ""  # of what the rank loaded, if known
    is_python: bool = False


class Address(NamedTuple):
    module: Module | None
    offset: int
    exact: bool = False  # otherwise a return address, which lies after the call

    @property
    def instruction(self) -> int:
        return self.offset if self.exact else max(self.offset - 1, 0)


class PythonFrame(NamedTuple):
    file: str
    function: str
    line: int


class Exit(NamedTuple):
    """A call by which a stack leaves the user's code."""

    places: list[Place]
    callee: str | None = None


SiteFrame = tuple[Site, int]  # with a depth in it


def _owned(addresses: Sequence[Address]) -> Iterator[tuple[Address, Owner]]:
    return zip(addresses, module_owners([a.module.path if a.module else None for a in addresses]))


def _exit_of(addresses: Sequence[Address]) -> Address | None:
    """The call by which a stack leaves the user's code."""
    own = next((address for address, owner in _owned(addresses) if owner == "user"), None)
    return own if own and not own.exact else None


class Symbols:
    def __init__(self) -> None:
        self._sources = SourceFiles()
        self._sites: dict[object, Site] = {}
        self._addresses: dict[Site, tuple[Address, ...]] = {}
        self._variables: dict[Address, tuple[Variable, ...]] = {}
        self._wanted: dict[Module, set[int]] = {}
        self._places: dict[tuple[Module, int], list[Place]] = {}
        self._wanted_exits: dict[Module, set[Address]] = {}
        self._exits: dict[Address, Exit] = {}
        self._files: dict[Module, Elf | None] = {}
        self._spares: set[str] = set()
        self.problems: dict[str, str] = {}  # why a module has no lines, by its path

    def add_spare(self, path: str) -> None:
        """Another way to a module, such as /proc/PID/exe, in case its own path was rebuilt."""
        self._spares.add(path)

    def site(self, addresses: tuple[Address, ...], python: tuple[PythonFrame, ...] = ()) -> Site:
        key = addresses, python
        if key not in self._sites:
            for address in addresses:
                if address.module and (address.module, address.instruction) not in self._places:
                    self._wanted.setdefault(address.module, set()).add(address.instruction)
            if (own := _exit_of(addresses)) and own.module and own not in self._exits:
                self._wanted_exits.setdefault(own.module, set()).add(own)
            self._sites[key] = Site(lambda: self._stack(addresses, python))
            self._addresses[self._sites[key]] = addresses
        return self._sites[key]

    def variables(self, frames: Iterable[SiteFrame]) -> dict[SiteFrame, tuple[Variable, ...]]:
        """The local variables of the user's own frames among these."""
        addresses = {
            (site, depth): self._addresses[site][depth]
            for site, depth in frames
            if 0 <= depth < len(self._addresses.get(site, ()))
        }
        new = set(addresses.values()) - self._variables.keys()
        self._variables.update(dict.fromkeys(new, ()))
        for module in {a.module for a in new if a.module and module_owner(a.module.path) == "user"}:
            elf = self._file(module)
            if elf and elf.may_have_lines:
                own = {a.instruction: a for a in new if a.module == module}
                found = local_variables(elf, list(own))
                self._variables.update((own[at], tuple(listed)) for at, listed in found.items())
        return {frame: self._variables[address] for frame, address in addresses.items()}

    def _stack(self, addresses: Sequence[Address], python: Sequence[PythonFrame]) -> list[Frame]:
        own, frames = _exit_of(addresses), []
        for address, owner in _owned(addresses):
            if module := address.module:
                found = self._exit(module, address) if address is own else None
                places, callee = found or Exit(self._places_of(module, address))
                first, *rest = (self._frame(p, module, address.offset, owner) for p in places)
                frames += [first._replace(callee=callee), *rest]
            else:
                frames.append(Frame(None, offset=address.offset, owner=owner))
        if python:
            start = next((i for i, f in enumerate(frames) if f.owner == "python"), len(frames))
            frames[start:] = map(
                self._python_frame, python, script_owners([f.file for f in python])
            )
        return frames

    def _places_of(self, module: Module, address: Address) -> list[Place]:
        if module in self._wanted:
            self._look_up(module, sorted(self._wanted.pop(module)))
        return self._places[module, address.instruction]

    def _exit(self, module: Module, address: Address) -> Exit | None:
        """Tail callers count as inlined into their caller."""
        if wanted := self._wanted_exits.pop(module, None):
            places = {one.offset: self._places_of(module, one) for one in wanted}
            places = {offset: found for offset, found in places.items() if found[0].line}
            if places and (elf := self._file(module)):
                found, names = exit_places(elf, places), callees(elf, places)
                self._exits.update(
                    (one, Exit(found[one.offset], names.get(one.offset)))
                    for one in wanted
                    if one.offset in found
                )
        return self._exits.get(address)

    def _frame(self, place: Place, module: Module, offset: int, owner: Owner) -> Frame:
        owner = frame_owner(module.path, place.file, place.function, owner)
        if module.is_python and not place.line:
            owner = "python"
        return self._with_source(Frame(*place, module.path, offset, owner))

    def _python_frame(self, frame: PythonFrame, owner: Owner) -> Frame:
        return self._with_source(Frame(frame.function, frame.file, frame.line, owner=owner))

    def _with_source(self, frame: Frame) -> Frame:
        if frame.owner != "user" or not (frame.file and frame.line):
            return frame
        return frame._replace(text=self._sources.line(frame.file, frame.line, frame.module))

    def _open(self, module: Module) -> Elf | None:
        problem = "cannot be read any more"
        for path in module.path, *(self._spares if module.build_id else ()):
            try:
                elf = Elf(path)
                if module.build_id in ("", elf.build_id):
                    return elf
                if path == module.path:
                    problem = "was rebuilt after the job started"
            except (OSError, DamagedError):
                continue
        self.problems[module.path] = f"{module.path} {problem}, so its lines are unknown"
        return None

    def _file(self, module: Module) -> Elf | None:
        if module not in self._files:
            self._files[module] = self._open(module)
        return self._files[module]

    def _look_up(self, module: Module, offsets: list[int]) -> None:
        elf = self._file(module)
        places: dict[int, list[Place]] = {}
        if elf and module_owner(module.path) in ("user", "library"):
            places = self._lines(module, elf, offsets)
        elif elf and (binary := binary_at(module.path)) and is_mpi4py(binary):
            places = {at: [Place(name)] for at, name in method_names(elf, offsets).items()}
        symbols = {o: elf and elf.function_at(o) for o in offsets if o not in places}
        names = demangle(symbol.name for symbol in symbols.values() if symbol)
        for offset, symbol in symbols.items():
            places[offset] = [Place(names[symbol.name] if symbol else None)]
        self._places.update(((module, offset), found) for offset, found in places.items())

    def _lines(self, module: Module, elf: Elf, offsets: list[int]) -> dict[int, list[Place]]:
        cause = "is stripped" if elf.is_stripped else "has code without line information"
        self.problems[module.path] = (
            f"{module.path} {cause}: build it with -g for source lines (-O2 can stay)"
        )
        try:
            return source_lines(elf.path, offsets) if elf.may_have_lines else {}
        except MpidbgError as error:
            self.problems[module.path] = str(error)
            return {}
