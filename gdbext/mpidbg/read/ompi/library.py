"""Finds Open MPI in a process, and decides whether we know its layout."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from functools import cache, lru_cache

from ...errors import DamagedError
from ...model.internals import Phase
from ..memory.space import Image, Space
from ..symbols.elf import Elf, Symbol
from . import layouts
from .layouts import Layout
from .memory import Memory

_OWN_FILE = re.compile(r"lib(mpi|open-pal|open-rte)[._-]|mca_\w+\.so")
_SERIES = re.compile(r"\d+\.\d+(?=\.\d)")
# In state 3, MPI_Finalize still runs the program's callbacks, and they may communicate.
_PHASES: dict[int, Phase] = {
    0: "starting",
    1: "starting",
    2: "running",
    3: "running",
    4: "finalizing",
    5: "finalized",
}


class RefusedError(DamagedError):
    """Not an Open MPI that we can read. The message is the one line to show."""


class Exports:
    """The variables of Open MPI's files in one process."""

    def __init__(self, images: tuple[Image, ...]) -> None:
        self.own = [i for i in images if _OWN_FILE.match(os.path.basename(i.module.path))]
        # A program that names one of them holds the only copy that is in use.
        programs = [i for i in images if i.elf and not i.elf.is_static and i not in self.own]
        self._tables: list[tuple[Mapping[str, Symbol], Image]] = [
            (image.elf.variables(), image) for image in (*programs, *self.own) if image.elf
        ]
        self._found: dict[str, tuple[int, int]] = {}
        self.descendants: dict[str, list[int]] = {}  # of a class, once searched for
        self.is_mpich = any(os.path.basename(i.module.path).startswith("libmpich") for i in images)
        main = (image for table, image in self._tables if "ompi_version_string" in table)
        self.main = next((image for image in main if image in self.own), None)

    def find(self, name: str) -> tuple[int, int]:
        """Its address and size, or zeros."""
        if name not in self._found:
            homes = ((table[name], image) for table, image in self._tables if name in table)
            places = ((symbol.address + image.bias, symbol.size) for symbol, image in homes)
            self._found[name] = next(places, (0, 0))
        return self._found[name]

    @property
    def absence(self) -> str | None:
        lost = (image.module.path for image in self.own if not image.elf)
        if path := next(lost, None):
            return f"{path} is missing here, or is not the file that the rank loaded"
        if self.main:
            return None
        if self.is_mpich or self.own:
            name = "MPICH" if self.is_mpich else "not Open MPI"
            return f"its MPI is {name}, and only Open MPI's structures can be read"
        return "it has not loaded Open MPI"


# One for each rank, which lasts while its heap changes.
_exports_of = lru_cache(maxsize=256)(Exports)


@cache
def _is_heterogeneous(path: str, build_id: str) -> bool:
    """Such a build pads its headers. No size shows that, but it lacks this help topic."""
    return not Elf(path).has_constant(b"heterogeneous-support-unavailable")


class Library:
    """Open MPI at one moment, of any version."""

    def __init__(self, space: Space) -> None:
        self.memory = Memory(space)
        self.exports = _exports_of(tuple(space.images()))
        if absence := self.exports.absence:
            raise RefusedError(absence)
        self.version = self.memory.text(self.address("ompi_version_string"))
        self.phase = _PHASES.get(self.integer("ompi_mpi_state"), "unknown")

    def has(self, name: str) -> bool:
        return bool(self.exports.find(name)[0])

    def address(self, name: str) -> int:
        if not self.has(name):
            raise RefusedError(f"this build of Open MPI does not export {name}")
        return self.exports.find(name)[0]

    def integer(self, name: str) -> int:
        return self.memory.record(self.address(name), 4).integer(0)

    def class_at(self, name: str) -> int:
        return self.address(f"{name}_class")

    def class_size(self, name: str) -> int:
        return int(self.memory.unpack(layouts.CLASS, self.class_at(name))[-1])

    def is_used(self, name: str) -> bool:
        """Whether an object of that class was ever made."""
        return bool(self.memory.unpack(layouts.CLASS, self.class_at(name))[-2])

    def check_objects(self) -> None:
        size = self.class_size("opal_object_t")
        if size == layouts.DEBUG_OBJECT_SIZE:
            raise RefusedError(f"Open MPI {self.version} is a debug build, whose layout is unknown")
        if size != layouts.OBJECT_SIZE:
            raise self.unknown_build()

    def unknown_build(self) -> RefusedError:
        return RefusedError(f"this build of Open MPI {self.version} has an unknown layout")

    @property
    def series(self) -> tuple[Layout, ...]:
        """The builds that we know of its version."""
        series = _SERIES.match(self.version)
        return layouts.SERIES.get(series[0], ()) if series else ()

    def base_layout(self) -> Layout:
        """Good for communicators and groups, with any PML."""
        if not self.series:
            known = " and ".join(layouts.SERIES)
            raise RefusedError(
                f"the layout of Open MPI {self.version} is unknown; {known} are read"
            )
        self.check_objects()
        if self.phase != "running" and self.phase != "finalizing":
            moments = {"starting": "has not finished MPI_Init", "finalized": "has finalized MPI"}
            raise RefusedError(f"it {moments.get(self.phase, 'is in an unknown state')}")
        sizes = self.class_size("ompi_communicator_t"), self.class_size("mca_pml_base_request_t")
        for layout in self.series:
            if (layout.comm_size, layout.request_size) == sizes:
                return layout
        raise self.unknown_build()

    def check_pml(self, layout: Layout) -> None:
        component = self.address("mca_pml_base_selected_component")
        pml = self.memory.text(component + layouts.COMPONENT_NAME)
        if pml != "ob1":
            raise RefusedError(
                f"it uses the PML {pml}, and only ob1's queues can be read (--mca pml ob1)"
            )
        main = self.exports.main
        if (main and _is_heterogeneous(*main.module[:2])) or any(
            self.class_size(name) != size for name, size in layout.class_sizes.items()
        ):
            raise self.unknown_build()
