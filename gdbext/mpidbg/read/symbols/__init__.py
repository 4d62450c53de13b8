"""Turns the stacks that a reader finds into frames with functions and source lines."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from ...model import Frame, Owner, Site
from ...model.code import Address, Module, PythonFrame
from ...model.declared import Views
from ...model.observations import GivenBuffer
from .debug_info import SourceLine
from .given_buffers import GivenBuffers
from .modules import ModuleSymbols
from .owners import frame_owner, module_owners, script_owners
from .scalars import Scalar
from .source import SourceFiles

SiteMaker = Callable[[tuple[Address, ...], tuple[PythonFrame, ...]], Site]
SiteFrame = tuple[Site, int]  # with a depth in it


class _Stack(NamedTuple):
    addresses: tuple[Address, ...]
    python: tuple[PythonFrame, ...]


# An address, the owner of its module in this stack, and whether the user's code is left there.
_Step = tuple[Address, Owner, bool]


@lru_cache(maxsize=4096)
def _roles(modules: tuple[Module | None, ...]) -> tuple[list[Owner], list[bool]]:
    owners = module_owners([module.path if module else None for module in modules])
    innermost = owners.index("user") if "user" in owners else None
    return owners, [depth == innermost for depth in range(len(owners))]


def _steps(addresses: tuple[Address, ...]) -> Iterator[_Step]:
    return zip(addresses, *_roles(tuple(address.module for address in addresses)))


class Symbols:
    """Reading only collects the stacks, and so is quick. resolve() then looks them up together."""

    def __init__(self, with_lines: bool = True) -> None:
        """Without lines, a frame has only its module, offset and owner."""
        self._with_lines = with_lines
        self._sites: dict[_Stack, Site] = {}
        self._stacks: dict[Site, _Stack] = {}
        self._unresolved: list[Site] = []
        self._frames: dict[_Step, list[Frame]] = {}
        self._modules: dict[Module, ModuleSymbols] = {}
        self._spares: set[str] = set()
        self._sources = SourceFiles()
        self._given = GivenBuffers(self._steps_of, self._module)

    def add_spare(self, path: str) -> None:
        """Another way to a module, such as /proc/PID/exe, in case its own path was rebuilt."""
        self._spares.add(path)

    def site(self, addresses: tuple[Address, ...], python: tuple[PythonFrame, ...] = ()) -> Site:
        """The same one for the same stack. A new one is empty until resolve()."""
        stack = _Stack(addresses, python)
        site = self._sites.get(stack)
        if site is None:
            site = self._sites[stack] = Site()
            self._stacks[site] = stack
            self._unresolved.append(site)
        return site

    def resolved_site(
        self, addresses: tuple[Address, ...], python: tuple[PythonFrame, ...] = ()
    ) -> Site:
        site = self.site(addresses, python)
        self.resolve()
        return site

    def python_frames(self, site: Site) -> tuple[PythonFrame, ...]:
        return self._stacks[site].python if site in self._stacks else ()

    def resolve(self) -> None:
        """Gives all new sites their frames."""
        stacks = [self._stacks[site] for site in self._unresolved]
        steps = [list(_steps(stack.addresses)) for stack in stacks]
        new = {step for some in steps for step in some if step not in self._frames}
        if self._with_lines:
            self._look_up(new)
        self._frames.update((step, self._frames_at(*step)) for step in new)
        for site, stack, own in zip(self._unresolved, stacks, steps):
            frames = [frame for step in own for frame in self._frames[step]]
            site.fill(self._with_python(frames, stack.python) if stack.python else frames)
        self._unresolved.clear()

    def _steps_of(self, site: Site) -> list[tuple[Address, Owner]]:
        addresses = self._stacks[site].addresses if site in self._stacks else ()
        return [(address, owner) for address, owner, _ in _steps(addresses)]

    def views(self, buffers: Sequence[GivenBuffer]) -> list[Views | None]:
        """For buffers of resolved sites. None for one that was not looked up."""
        return self._given.views(buffers) if self._with_lines else [None] * len(buffers)

    def passes_arguments(self, calls: Sequence[tuple[Site, int]]) -> list[bool | None]:
        """Whether the user's call at each site has an argument at that position. None: unknown."""
        asked: dict[Module, set[tuple[int, int]]] = defaultdict(set)
        starts = [(self._steps_of(site)[:1], position) for site, position in calls]
        for steps, position in starts if self._with_lines else ():
            if steps and steps[0][1] == "user" and (module := steps[0][0].module):
                asked[module].add((steps[0][0].offset, position))
        found = {module: self._module(module).passes(own) for module, own in asked.items()}
        return [
            found[module].get((steps[0][0].offset, position))
            if steps and (module := steps[0][0].module) and module in found
            else None
            for steps, position in starts
        ]

    def scalars(self, frames: Iterable[SiteFrame]) -> dict[SiteFrame, list[Scalar]]:
        """The variables in scope, for the user's own frames among these."""
        places = {
            (site, depth): (address.module, address.instruction)
            for site, depth in (frames if self._with_lines else ())
            if site in self._stacks and 0 <= depth < len(self._stacks[site].addresses)
            if (address := self._stacks[site].addresses[depth]).module
        }
        for module in {module for module, _ in places.values()}:
            wanted = {at for other, at in places.values() if other == module}
            self._module(module).look_up_scalars(wanted)
        return {frame: self._module(module).scalars[at] for frame, (module, at) in places.items()}

    @property
    def line_problems(self) -> dict[str, str]:
        """Why a module has no lines, by its path."""
        return {
            m.path: found.why_no_lines for m, found in self._modules.items() if found.why_no_lines
        }

    @property
    def failures(self) -> list[str]:
        """Why debug information that is there could not be read."""
        return sorted({found.failure for found in self._modules.values() if found.failure})

    def _module(self, module: Module) -> ModuleSymbols:
        if module not in self._modules:
            self._modules[module] = ModuleSymbols(module, self._spares)
        return self._modules[module]

    def _look_up(self, steps: Collection[_Step]) -> None:
        instructions: dict[Module, set[int]] = defaultdict(set)
        calls: dict[Module, set[int]] = defaultdict(set)
        for address, _, is_outgoing in steps:
            if address.module:
                instructions[address.module].add(address.instruction)
                if is_outgoing and not address.exact:
                    calls[address.module].add(address.offset)
        for module, wanted in instructions.items():
            self._module(module).look_up(wanted, calls[module])

    def _frames_at(self, address: Address, owner: Owner, is_outgoing: bool) -> list[Frame]:
        module = address.module
        if not module:
            return [Frame(None, offset=address.offset, owner=owner)]
        lines, callee = [SourceLine(None)], None
        if self._with_lines:
            found = self._module(module)
            call = found.calls[address.offset] if is_outgoing and not address.exact else None
            lines, callee = call or (found.lines[address.instruction], None)
        first, *rest = (self._frame(line, module, address.offset, owner) for line in lines)
        return [first._replace(callee=callee), *rest]

    def _frame(self, line: SourceLine, module: Module, offset: int, owner: Owner) -> Frame:
        owner = frame_owner(module.path, line.file, line.function, owner)
        if module.is_python and not line.line:
            owner = "python"
        return self._with_text(Frame(*line, module.path, offset, owner))

    def _with_python(self, frames: list[Frame], python: tuple[PythonFrame, ...]) -> list[Frame]:
        """They take the place of the interpreter's."""
        start = next((i for i, frame in enumerate(frames) if frame.owner == "python"), len(frames))
        if all("libmpidbg" in (frame.module or "") for frame in frames[:start]):
            start = 0  # the shim only traces its lines
        # As in Python's own tracebacks.
        python = tuple(one for one in python if not one.file.startswith("<frozen importlib."))
        return frames[:start] + [
            self._with_text(Frame(frame.function, frame.file, frame.line, owner=owner))
            for frame, owner in zip(python, script_owners([frame.file for frame in python]))
        ]

    def _with_text(self, frame: Frame) -> Frame:
        found = self._sources.with_text(frame) if self._with_lines else frame
        if found.file == frame.file:
            return found
        owner = frame_owner(found.module, found.file, found.function, found.owner)
        return found if owner == "user" else found._replace(owner=owner, text=None)
