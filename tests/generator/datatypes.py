"""Random datatypes for a given signature, with their bytes worked out from the standard's rules."""

from __future__ import annotations

from typing import NamedTuple

from .program import array

SIZES = {"CHAR": 1, "SHORT": 2, "INT": 4, "FLOAT": 4, "LONG": 8, "DOUBLE": 8}
# Of one size, so that a mix-up does not show in any length.
TWINS = {"INT": "FLOAT", "FLOAT": "INT", "LONG": "DOUBLE", "DOUBLE": "LONG"}


class Content(NamedTuple):
    """A type signature: `units` times the basic types of `unit`."""

    unit: tuple[str, ...]
    units: int


class Shape(NamedTuple):
    pieces: list[tuple[int, int]]  # offset and size
    lower: int
    extent: int

    def placed(self, offsets):
        pieces = [(at + offset, size) for at in offsets for offset, size in self.pieces]
        return Shape(pieces, self.lower + min(offsets), max(offsets) - min(offsets) + self.extent)


class Buffer(NamedTuple):
    """The C names and numbers for one side of a transfer."""

    layout: str
    datatype: str
    twin: str  # the same bytes with another signature
    count: int
    room: int
    bytes: int
    first_byte: int


def random_content(program, most_bytes, may_be_empty=True):
    unit = [program.pick(*TWINS)]
    if program.chance(0.3):
        unit += [program.pick(*SIZES) for _ in range(program.pick(1, 2, 3))]
    most = max(1, most_bytes // sum(SIZES[name] for name in unit))
    units = min(most, program.pick(1, 2, 6, 12, 24, 48, 120, most, most))
    if units > 12:
        units -= units % 12
    return Content(tuple(unit), 0 if may_be_empty and program.chance(0.08) else units)


def _struct(program, unit):
    offsets, end = [], 0
    for name in unit:
        offsets.append(-(-end // SIZES[name]) * SIZES[name] + program.pick(0, 0, 8))
        end = offsets[-1] + SIZES[name]
    extent = -(-end // 8) * 8
    fields = f"{array([1] * len(unit))}, {array(offsets, 'MPI_Aint')}"
    calls = [
        f"create_struct({len(unit)}, {fields}, (MPI_Datatype[]){{OLD}}",
        f"create_resized(OLD, 0, {extent}",
    ]
    return calls, Shape([(at, SIZES[name]) for at, name in zip(offsets, unit)], 0, extent)


def _layer(program, old, copies):
    """A constructor's call, without its result, and the shape of `copies` old elements in it."""
    length = program.pick(*(n for n in range(1, copies + 1) if copies % n == 0))
    blocks, gap = copies // length, program.pick(0, 1, 3)

    def rows(starts):
        return old.placed([start + i * old.extent for start in starts for i in range(length)])

    kind = program.pick("contiguous", "vector", "hvector", "indexed", "subarray")
    program.features.add(kind)
    stride = (length + gap) * old.extent
    if kind == "contiguous":
        return f"contiguous({copies}, OLD", old.placed([i * old.extent for i in range(copies)])
    if kind == "vector":
        call = f"vector({blocks}, {length}, {length + gap}, OLD"
        return call, rows([i * stride for i in range(blocks)])
    if kind == "hvector":
        call = f"create_hvector({blocks}, {length}, {stride + 8}, OLD"
        return call, rows([i * (stride + 8) for i in range(blocks)])
    if kind == "indexed":
        starts = [gap + i * (length + gap) for i in range(blocks)]
        program.random.shuffle(starts)
        call = f"indexed({blocks}, {array([length] * blocks)}, {array(starts)}, OLD"
        return call, rows([start * old.extent for start in starts])
    order = program.pick("C", "FORTRAN")
    triple = [blocks + 1, length + gap], [blocks, length], [1, gap]
    sizes = ", ".join(array(pair if order == "C" else pair[::-1]) for pair in triple)
    shape = rows([(1 + i) * stride + gap * old.extent for i in range(blocks)])
    call = f"create_subarray(2, {sizes}, MPI_ORDER_{order}, OLD"
    return call, Shape(shape.pieces, 0, (blocks + 1) * stride)


def _construct(step, unit, calls):
    """Frees each inner type as soon as the next one holds it."""
    old = ", ".join(f"MPI_{name}" for name in unit)
    for position, call in enumerate(calls):
        new = step.program.name("type")
        step.add(f"MPI_Datatype {new};", f"MPI_Type_{call.replace('OLD', old)}, &{new});")
        if position:
            step.add(f"MPI_Type_free(&{old});")
        old = new
    if calls:
        step.add(f"MPI_Type_commit(&{old});")
    return old


def declare_buffer(step, content, spare=0, with_twin=False, derived=0.5, times=1):
    """Makes a datatype, in one of the many ways that give this content."""
    program, unit, count = step.program, content.unit, content.units
    calls, shape = [], Shape([(0, SIZES[unit[0]])], 0, SIZES[unit[0]])
    if len(unit) > 1:
        program.features.add("struct")
        calls, shape = _struct(program, unit)
    while len(calls) < 4 and len(shape.pieces) < 24 and program.chance(derived):
        copies = program.pick(*(n for n in (1, 2, 3, 4, 6, 12) if count % n == 0))
        call, shape = _layer(program, shape, copies)
        calls.append(call)
        count //= copies
        if program.chance(0.2):
            program.features.add("resized")
            shape = shape._replace(extent=shape.extent + 8)
            calls.append(f"create_resized(OLD, {shape.lower}, {shape.extent}")
    datatype = _construct(step, unit, calls)
    twin = _construct(step, (TWINS[unit[0]], *unit[1:]), calls) if with_twin else ""
    layout, room = program.name("layout"), count * times + spare
    end = max(offset + size for offset, size in shape.pieces)
    pieces = ", ".join(f"{{{offset}, {size}}}" for offset, size in shape.pieces)
    numbers = f"{count}, {room}, {shape.extent}, {end}, {len(shape.pieces)}"
    step.add(f"struct layout {layout} = {{{numbers}, (const int[][2]){{{pieces}}}}};")
    size = (room - 1) * shape.extent + end if room else 0
    return Buffer(f"&{layout}", datatype, twin, count, room, size, shape.pieces[0][0])


def free_datatypes(step, *buffers):
    for name in (name for buffer in buffers for name in (buffer.datatype, buffer.twin)):
        if name and not name.startswith("MPI_"):
            step.add(f"MPI_Type_free(&{name});")
