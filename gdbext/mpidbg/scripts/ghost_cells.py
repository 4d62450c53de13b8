"""Which ghost cells differ from the cells of the neighbouring rank that they should copy?"""

from __future__ import annotations

import argparse
from collections.abc import Iterator

from mpidbg import Job, MpidbgError
from mpidbg.analysis.arrays.ghost_cells import (
    Layer,
    differences_in,
    find_overlaps,
    ghost_layers,
    stale_cells,
)
from mpidbg.analysis.arrays.placing import parse_grid, place_ranks
from mpidbg.commands.arrays.files import draw, picture_path
from mpidbg.model.array import Array
from mpidbg.model.picture import Ghosts, Picture
from mpidbg.phrases import counted
from mpidbg.rankset import fold, name_ranks
from mpidbg.render.arrays import bounds_text, number_text
from mpidbg.render.terminal import printable

job: Job

parser = argparse.ArgumentParser("ghost_cells", description=__doc__)
parser.add_argument("arrays", nargs="+", metavar="ARRAY", help="as for `mpi array`")
parser.add_argument("--width", type=int, metavar="N", help="the array has N layers of ghost cells")
parser.add_argument("--depth", type=int, metavar="N", help="compare only the innermost N layers")
parser.add_argument("--grid", metavar="GRID", help="the ranks along each subscript, such as 4x2")
parser.add_argument(
    "--staggered",
    default="",
    metavar="ijk",
    help="neighbours share a layer along these subscripts, of which i is the first",
)
parser.add_argument("--plot", metavar="FILE.png", help="draw the array, and mark those cells")
options = parser.parse_args()
if any(number is not None and number < 1 for number in (options.width, options.depth)):
    parser.error("N must be above 0")
if options.staggered.strip("ijklmno"):
    parser.error("--staggered takes i for the first subscript, j for the second, and so on")
if options.plot and options.arrays[1:]:
    parser.error("--plot takes one array")


def stale_lines(layer: Layer) -> Iterator[str]:
    cells, offsets = differences_in(layer)

    def cell(array: Array) -> str:
        value = number_text(array[tuple(offsets)], array.layout.element)
        return f"{array.layout.spell_offsets(offsets)} is {value}"

    if cells:
        yield (
            f"rank {layer.rank}: {cells:,} of {counted(layer.ghosts.size, 'ghost cell')}"
            f" at {bounds_text(layer.ghosts.layout)} {'differs' if cells == 1 else 'differ'}"
            f" from rank {layer.owner}'s {bounds_text(layer.owned.layout)}"
        )
        yield f"  furthest off: {cell(layer.ghosts)}, and its owner's {cell(layer.owned)}"


def report(expression: str) -> Iterator[str]:
    arrays, problems = {}, []
    for rank in job.ranks:
        try:
            arrays[rank.rank] = rank.array(expression)
        except MpidbgError as error:
            problems.append((rank.rank, str(error)))
    yield from (f"{name_ranks(ranks)}: {problem}" for problem, ranks in fold(problems).items())
    arrays = {rank: array for rank, array in arrays.items() if array.size}
    if not arrays:
        return
    if len({(array.ndim, len(array.layout.fixed)) for array in arrays.values()}) > 1:
        raise MpidbgError("the ranks' arrays differ in their number of axes")
    placement = place_ranks(job.ranks, arrays, options.grid and parse_grid(options.grid))
    if not placement.is_known:
        raise MpidbgError("nothing says which ranks are neighbours; add a grid, as in --grid 4x2")
    staggered = [ord(letter) - ord("i") for letter in options.staggered]
    overlaps = find_overlaps(placement, arrays, options.width, staggered)
    widths = " x ".join(str(overlap // 2) for overlap in overlaps)
    odd = "".join(chr(ord("i") + axis) for axis, overlap in enumerate(overlaps) if overlap % 2)
    shared = f", staggered in {odd}" if odd else ""
    yield f"{expression}: {placement}; ghost cells {widths} deep{shared}"
    layers = sorted(
        ghost_layers(placement, arrays, overlaps, options.depth), key=lambda one: one.rank
    )
    lines = [[*stale_lines(layer)] for layer in layers]
    yield from (line for some in lines for line in some)
    if not layers:
        yield "No two of these ranks are neighbours, so nothing was compared."
    elif any(lines) and not any(some for one, some in zip(layers, lines) if one.depth == 1):
        yield "The innermost layers are right. Add --depth 1 if the last exchange filled no more."
    elif any(lines):
        yield (
            f"Layers that differ: {sum(map(bool, lines))} of {len(layers)}."
            " That is a fault if all ranks have just exchanged them."
        )
    else:
        yield f"All {sum(layer.ghosts.size for layer in layers):,} ghost cells equal their owners'."
    if options.plot:
        if len(overlaps) > 2:
            raise MpidbgError("only a plane can be drawn; take one, as in u[5] or a(:,:,5)")
        stale: dict[int, list[tuple[int, ...]]] = {number: [] for number in arrays}
        for layer in layers:
            stale[layer.rank] += stale_cells(layer, arrays[layer.rank])
        ghosts = Ghosts([overlap // 2 for overlap in overlaps], stale)
        draw(picture_path(options.plot), Picture(expression, arrays, placement, ghosts=ghosts))
        yield f"Drew {options.plot}."


for expression in options.arrays:
    try:
        for line in report(expression):
            print(printable(line))
    except MpidbgError as error:
        print(printable(f"{expression}: {error}"))
