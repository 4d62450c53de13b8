"""Open MPI's classes, and what an object's class pointer says about it."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from ...errors import DamagedError, UnreadableError
from ...model.internals import ClassInfo, ObjectInfo, describe_word
from ..memory.space import Space
from . import layouts
from .library import Library

_DEEPEST = 32
_MOST_CLASSES = 4096
_MALLOC_ALIGNMENT = 16
_PARTITIONED = "mca_part_persist_list_t"


def _class_at(library: Library, address: int) -> ClassInfo | None:
    """If that is one: its parents must lead to the root."""
    memory, root = library.memory, library.class_at("opal_object_t")
    chain: list[tuple[str, int, bool]] = []
    at = address
    while len(chain) < _DEEPEST and memory.space.region_at(at):
        name, parent, *functions, used, size = memory.unpack(layouts.CLASS, at)
        # An object that follows a string looks like a class, but for its count of references.
        if not name or not all(map(memory.space.region_at, filter(None, (name, *functions)))):
            return None
        chain.append((memory.text(name), size, bool(used)))
        if not chain[-1][0].isidentifier():
            return None
        if at == root:
            (name, size, used), *parents = chain
            return ClassInfo(address, name, tuple(parent[0] for parent in parents), size, used)
        at = parent
    return None


def _holders(data: bytes, value: int) -> Iterator[int]:
    word = value.to_bytes(8, "little")
    start = word.rstrip(b"\0")  # most of the data is zeros, which would slow the search
    at = data.find(start)
    while at >= 0:
        if at % 8 == 0 and data.startswith(word, at):
            yield at
        at = data.find(start, at + 1)


def descendants(library: Library, name: str) -> list[int]:
    """A class and all under it. There is no registry, but each points to its parent."""
    exports, memory = library.exports, library.memory
    if name not in exports.descendants:
        paths = {image.module.path for image in exports.own}
        variables = [
            memory.record(region.start, region.end - region.start)
            for region in memory.space.regions
            if region.file in paths and "w" in region.permissions
        ]
        found = [library.class_at(name)]
        for parent in found:
            candidates = (v.address + at - 8 for v in variables for at in _holders(v.data, parent))
            for candidate in candidates:
                with contextlib.suppress(UnreadableError):
                    if child := _class_at(library, candidate):
                        address = exports.find(f"{child.name}_class")[0] or candidate
                        if address not in found and len(found) < _MOST_CLASSES:
                            found.append(address)
        exports.descendants[name] = found
    return exports.descendants[name]


def other_requests(library: Library) -> tuple[str, ...]:
    """The kinds that the rank has made, and that can complete without a message of ob1's."""
    known = {"mca_pml_base_request_t", "ompi_coll_libnbc_request_t", "ompi_comm_request_t"}
    # Partitioned requests are pooled from the start, but this class is made only on their use.
    if library.has(f"{_PARTITIONED}_class") and not library.is_used(_PARTITIONED):
        known.add("mca_part_persist_request_t")
    addresses = descendants(library, "ompi_request_t")[1:]
    readable = {library.exports.find(f"{name}_class")[0] for name in known}
    names = []
    for address in addresses:  # parents first
        name, parent, _, _, used, _ = library.memory.unpack(layouts.CLASS, address)
        if parent in readable:
            readable.add(address)
        elif used and address not in readable:
            names.append(library.memory.text(name))
    return tuple(names)


def list_classes(space: Space) -> list[ClassInfo]:
    """By name, for any version and PML."""
    library = Library(space)
    classes = (_class_at(library, at) for at in descendants(library, "opal_object_t"))
    return sorted(filter(None, classes), key=lambda found: found.name)


def _is_free_block(library: Library, address: int) -> bool:
    """Whether its first words are glibc's links between free blocks."""
    memory = library.memory
    with contextlib.suppress(UnreadableError):
        size, first = memory.words(address - 8, 2)
        home = memory.space.region_at(address)
        if address % _MALLOC_ALIGNMENT or not home or home.file or not first:
            return False
        # Small blocks are on a chain of one size, whose links are masked with their own address.
        following = first ^ (address >> 12)
        if not following:
            return True
        if following % _MALLOC_ALIGNMENT == 0 and memory.space.region_at(following):
            # A fast bin's links point at a block's header, and a thread's cache's past it.
            return size >> 4 in (other >> 4 for other in memory.words(following - 8, 3)[::2])
        return memory.word(first + 24) == address - 16
    return False


def read_object(space: Space, address: int) -> ObjectInfo:
    """An address that malloc has given out again cannot be told from what it first held."""
    library = Library(space)
    library.check_objects()
    pointer, references = library.memory.unpack(layouts.OBJECT, address)
    try:
        found = _class_at(library, pointer)
    except UnreadableError as error:
        # All classes lie in files, and a core may lack those.
        if (region := space.region_at(pointer)) and region.file and "w" in region.permissions:
            raise DamagedError(f"the class of {address:#x} is unknown: {error}") from error
        found = None
    if not found and _is_free_block(library, address):
        return ObjectInfo(address, "released", "its memory has gone back to malloc")
    if not found:
        return ObjectInfo(address, "damaged", f"its class pointer is now {describe_word(pointer)}")
    info = ObjectInfo(address, "alive", "", found.name, found.parents, references)
    if references < 0:
        return info._replace(state="damaged", why="it was released more often than retained")
    if references == 0:
        return info._replace(state="released", why="its last reference is gone")
    if "ompi_request_t" in (found.name, *found.parents):
        # A request keeps its class and its reference when it goes back to its pool.
        if not library.series:
            raise DamagedError(f"the requests of Open MPI {library.version} cannot be read")
        if not library.memory.record(address + library.series[0].request_state, 4).integer(0):
            return info._replace(state="released", why="it is back in its pool, for reuse")
    return info
