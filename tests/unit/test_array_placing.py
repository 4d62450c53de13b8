"""Blocks that were cut from one field are put back in place, and only stale ghost cells differ."""

from itertools import product

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

from mpidbg.analysis.arrays.ghost_cells import differences_in, find_overlaps, ghost_layers
from mpidbg.analysis.arrays.placing import parse_grid, place_ranks
from mpidbg.errors import UsageError
from mpidbg.model import CallCounter, Comm, Rank
from mpidbg.model.array import Array
from mpidbg.model.array_layout import ArrayLayout, Axis, ElementType
from mpidbg.model.mpi import Grid
from mpidbg.model.picture import Picture, Scale
from mpidbg.plot.heat_map import heat_map
from mpidbg.plot.lines import lines

CELLS = 10


def array_of(values, notation="c", first=0):
    axes = tuple(Axis(range(first, first + length), 0) for length in values.shape)
    layout = ArrayLayout(0, ElementType("f", 8), axes, notation).packed()
    return Array(layout, bytearray(values.tobytes("F" if notation == "fortran" else "C")))


def cut(field, cells, overlap, **options):
    """Each rank's block of a field that wraps around."""
    blocks = {}
    for rank, cell in enumerate(cells):
        rows = (np.arange(at * CELLS, (at + 1) * CELLS + overlap) for at in cell)
        wrapped = [row % length for row, length in zip(rows, field.shape)]
        blocks[rank] = array_of(field[np.ix_(*wrapped)], **options)
    return blocks


def noise(*lengths):
    return np.random.default_rng(1).random([CELLS * length for length in lengths])


def cartesian(*lengths, periodic=False):
    size, grid = int(np.prod(lengths)), Grid(lengths, (periodic,) * len(lengths))
    return [Rank(rank, comms=[Comm("intra", 1, (range(size),), grid=grid)]) for rank in range(size)]


def talking(cells):
    def sends(cell):
        near = (r for r, other in enumerate(cells) if np.abs(np.subtract(cell, other)).sum() == 1)
        return [CallCounter("send", 1, peer, 0) for peer in near]

    return [Rank(rank, counters=sends(cell)) for rank, cell in enumerate(cells)]


def stale(ranks, blocks):
    placement = place_ranks(ranks, blocks)
    overlaps = find_overlaps(placement, blocks, None, ())
    layers = list(ghost_layers(placement, blocks, overlaps, None))
    assert layers
    return [(one.rank, one.owner, one.depth) for one in layers if differences_in(one).cells]


@pytest.mark.parametrize("overlap", [2, 5])
@pytest.mark.parametrize("lengths", [(4,), (2, 2), (3, 2), (1, 3), (2, 2, 2)])
def test_any_grid_and_orientation_is_found_and_left_alone(lengths, overlap):
    in_order = list(product(*map(range, lengths)))
    for step, ranks in product((1, -1), (cartesian(*lengths, periodic=True), talking(in_order))):
        cells = [cell[::step] for cell in in_order]
        blocks = cut(noise(*lengths[::step]), cells, overlap)
        assert place_ranks(ranks, blocks).cells == dict(enumerate(cells))
        assert stale(ranks, blocks) == []


def test_one_stale_cell_is_found_but_no_corner_and_no_copied_nan():
    cells, field = list(product(range(2), range(2))), noise(2, 2)
    field[5, 12] = np.nan
    blocks = cut(field, cells, 4)
    np.asarray(blocks[3])[0, 6] = np.asarray(blocks[0])[-1, -1] = -1
    assert stale(cartesian(2, 2), blocks) == [(3, 1, 2)]


def test_without_fresh_ghost_cells_fortrans_custom_and_bounds_decide():
    cells, field = [(0, 0), (1, 0), (0, 1), (1, 1)], np.ones((30, 30))
    field[:13, :13] = 2  # up to the vertices that two ranks share
    blocks = cut(field, cells, 5, notation="fortran", first=-1)
    assert place_ranks(talking(cells), blocks).cells == dict(enumerate(cells))
    assert stale(talking(cells), blocks) == []


def test_silent_ranks_need_a_grid():
    ranks, blocks = [*map(Rank, range(6))], dict.fromkeys(range(6), array_of(np.ones((9, 9))))
    assert not place_ranks(ranks, blocks).is_known
    assert place_ranks(ranks, blocks, parse_grid("3x2F")).cells[1] == (1, 0)
    assert place_ranks(ranks, blocks, parse_grid("3x2")).cells[1] == (0, 1)
    for text in "2x2", "3 by 2", "0x6":
        with pytest.raises(UsageError):
            place_ranks(ranks, blocks, parse_grid(text))


@pytest.mark.slow
@pytest.mark.parametrize("scale", [Scale(), Scale(is_log=True)])
@pytest.mark.parametrize(("draw", "shape"), [(heat_map, (600, 1300)), (lines, (100_000,))])
def test_one_nan_among_many_cells_shows_where_it_is(draw, shape, scale):
    values = np.zeros(shape)
    blocks = dict.fromkeys(range(2), array_of(values))
    values[tuple(length // 2 + 1 for length in shape)] = np.nan
    blocks[1] = array_of(values)
    ranks = cartesian(*(1, 2)[-len(shape) :])
    figure = draw(Picture("$_[$", blocks, place_ranks(ranks, blocks), scale))
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    left, bottom, right, top = figure.axes[0].bbox.extents.astype(int)
    pixels = np.asarray(canvas.buffer_rgba())[::-1][bottom:top, left:right]
    _, columns = np.nonzero((pixels == (255, 0, 0, 255)).all(axis=2))
    assert len(columns) > 4 and abs(columns.mean() / (right - left) - 0.75) < 0.02
