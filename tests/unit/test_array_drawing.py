"""An array is drawn from sections, which must come to the same as the whole."""

import numpy as np
import pytest

from mpidbg.model.array import Array
from mpidbg.model.array_layout import ArrayLayout, Axis, ElementType
from mpidbg.model.picture import Scale
from mpidbg.plot import values
from mpidbg.read.arrays.lazy import LazyArray


def lazy(field):
    """With the field's own order in memory."""
    axes = tuple(Axis(range(n), stride) for n, stride in zip(field.shape, field.strides))
    layout = ArrayLayout(0, ElementType("f", 8), axes, "python")
    return LazyArray.of(Array(layout, bytearray(field.tobytes("A"))))


@pytest.mark.parametrize("memory", "CF")
@pytest.mark.parametrize(
    ("shape", "order", "factors"),
    [((1001,), [0], [7]), ((50, 41), [0, 1], [3, 4]), ((3, 200), [1, 0], [9, 1])],
)
def test_each_box_has_the_extremes_of_its_elements(monkeypatch, memory, shape, order, factors):
    monkeypatch.setattr(values, "_SECTION_BYTES", 500)
    field = np.random.default_rng(1).normal(size=shape).copy(memory)
    field.flat[[5, -1]] = np.nan
    boxes = values.boxes_of(lazy(field), Scale(), order, factors)
    turned = field.transpose(order)
    assert boxes.low.shape == tuple(-(-n // each) for n, each in zip(turned.shape, factors))
    for at in np.ndindex(boxes.low.shape):
        box = turned[tuple(slice(i * each, (i + 1) * each) for i, each in zip(at, factors))]
        assert (boxes.low[at], boxes.high[at]) == (np.nanmin(box), np.nanmax(box))
        assert boxes.marked[0][at] == np.isnan(box).any()


def test_neighbouring_layers_are_fetched_together():
    field = np.arange(1600.0).reshape(40, 40)
    whole, fetched = lazy(field), []
    banded = LazyArray(whole.layout, lambda part: fetched.append(part) or whole[part]).in_bands()
    for layer in range(40):
        for part in np.s_[2:38:5, layer : layer + 1], np.s_[layer : layer + 1, 2:38:5]:
            assert banded[part].tolist() == field[part].tolist()
    assert len(fetched) == 6
