"""Steps in which the ranks write their parts of an array to one file, each through its own view.

Parts may overlap. That is harmless while a value depends only on its place, and the bug is that it
depends on the rank too.
"""

from __future__ import annotations

import math

from .program import PLANTED, Step, array

_WHERE = "file, {}packed + from, to - from, MPI_INT"
_STATUS, _WAIT = "MPI_STATUS_IGNORE", "MPI_Wait(&request, MPI_STATUS_IGNORE);"


def _slabs(step, overlaps):
    """Returns the ints of a tile."""
    program = step.program
    sizes = [program.random.randint(2, 12) for _ in range(program.pick(1, 2, 3))]
    axis, width = program.random.randrange(len(sizes)), program.pick(1, 3, 50)
    extra = program.random.randint(1, width) if overlaps else 0
    sizes[axis] = program.size * width + extra
    step.add(
        f"int *sizes = {array(sizes)}, *parts = {array(sizes)}, starts[3] = {{0}};",
        f"parts[{axis}] = {width + extra}, starts[{axis}] = rank * {width};",
        f"MPI_Type_create_subarray({len(sizes)}, sizes, parts, starts,"
        f" MPI_ORDER_{program.pick('C', 'FORTRAN')}, MPI_INT, &tile);",
    )
    return math.prod(sizes)


def _scattered(step, overlaps):
    program = step.program
    owners = [*range(program.size)] * program.pick(1, 2, 9)
    program.random.shuffle(owners)
    places = [[at for at, owner in enumerate(owners) if owner == r] for r in range(program.size)]
    if overlaps:
        one, other = program.random.sample(range(program.size), 2)
        places[one] = sorted([*places[one], program.pick(*places[other])])
    width = program.pick(1, 2, 5)
    lists = ", ".join(array(at * width for at in own) for own in places)
    step.add(
        f"int *places[] = {{{lists}}}, blocks = {array(map(len, places))}[rank];",
        "MPI_Datatype own;",
        f"MPI_Type_create_indexed_block(blocks, {width}, places[rank], MPI_INT, &own);",
        f"MPI_Type_create_resized(own, 0, {4 * width * len(owners)}, &tile);",
        "MPI_Type_free(&own);",
    )
    return width * len(owners)


def _write(step, is_collective):
    program = step.program
    at = program.pick("", "_at")
    name = f"write{at}{'_all' if is_collective and program.chance(0.6) else ''}"
    where = _WHERE.format("from, " if at else "")
    form = program.pick("blocking", "nonblocking", "split" if name.endswith("all") else "blocking")
    if form == "blocking":
        step.add(f"MPI_File_{name}({where}, {_STATUS});", mark=PLANTED)
    elif form == "nonblocking":
        step.add(f"MPI_File_i{name}({where}, &request);", mark=PLANTED)
        step.add(_WAIT)
    else:
        step.add(f"MPI_File_{name}_begin({where});", mark=PLANTED)
        step.add(f"MPI_File_{name}_end(file, packed + from, {_STATUS});")


def parts(program, _scope, bug=None):
    step = Step(program, "parts", bug, program.pick(1, 2, 5))
    overlaps, is_together = bool(bug) or program.chance(0.5), program.chance(0.7)
    step.add("MPI_Datatype tile;", "MPI_File file;", "MPI_Request request;")
    tiles = program.pick(1, 1, 3, 20)
    total = tiles * program.pick(_slabs, _scattered)(step, overlaps)
    own = "rank" if bug or not overlaps else "0"
    comm = "MPI_COMM_WORLD" if is_together else "MPI_COMM_SELF"
    step.add(
        "MPI_Type_commit(&tile);",
        f"int *whole = malloc({4 * total}), *packed = malloc({4 * total});",
        f"for (int i = 0; i < {total}; i++) whole[i] = 8 * i + {own};",
        "int bytes = 0;",
        f"MPI_Pack(whole, {tiles}, tile, packed, {4 * total}, &bytes, MPI_COMM_SELF);",
        f'MPI_File_open({comm}, "{step.name}", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL,'
        " &file);",
        f'MPI_File_set_view(file, {program.pick(0, 4, 13)}, MPI_INT, tile, "native",'
        " MPI_INFO_NULL);",
        "MPI_Barrier(MPI_COMM_WORLD);",
    )
    with step.loop():
        share = f"bytes / 4 * {{}} / {step.turns}"
        step.add(f"int from = {share.format('turn')}, to = {share.format('(turn + 1)')};")
        _write(step, is_together)
    step.add("MPI_File_close(&file);", "MPI_Type_free(&tile);", "free(packed);", "free(whole);")
    return step.finish()
