"""Summaries and copies of arrays in any layout agree with numpy's."""

import ctypes
import math

import numpy as np
import pytest

from mpidbg.errors import MpidbgError
from mpidbg.model import array, array_syntax
from mpidbg.model.array import Array
from mpidbg.model.array_layout import ArrayLayout, Axis, ElementType
from mpidbg.read.arrays import elements

TYPES = "? i1 u1 >i2 u2 i4 u4 i8 u8 f2 f4 f8 >f8 g c8 >c16 G".split()


def layout_of(values, notation):
    element = ElementType(values.dtype.kind, values.itemsize, values.dtype.byteorder == ">")
    axes = tuple(Axis(range(n), stride) for n, stride in zip(values.shape, values.strides))
    return ArrayLayout(values.ctypes.data, element, axes, notation)


def copied(values, notation="python"):
    layout = layout_of(values, notation)
    return Array.read(layout, lambda piece: elements.copy_of(piece, ctypes.string_at))


def random_view(random, dtype):
    shape = random.integers(1, 9, random.integers(1, 5))
    values = random.integers(-3, 4, shape).astype(dtype)
    if values.dtype.kind == "c":
        values.imag = random.integers(-3, 4, shape)
    if values.dtype.kind in "fc":
        values[random.random(shape) < 0.1] = random.choice([np.nan, np.inf, -np.inf])
    steps = tuple(slice(None, None, random.choice([1, 1, 2, -1, -3])) for _ in shape)
    return values[steps].transpose(random.permutation(len(shape)))


@pytest.mark.parametrize("dtype", TYPES)
def test_any_strides_in_small_blocks(dtype, monkeypatch):
    monkeypatch.setattr(elements, "_BLOCK_BYTES", 100)
    monkeypatch.setattr(elements, "_WIDEST_GAP", 50)
    monkeypatch.setattr(array, "_PIECE_BYTES", 200)
    random = np.random.default_rng(1)
    for notation in ["c", "fortran"] * 10:
        values = random_view(random, dtype)
        copy = copied(values, notation)
        np.testing.assert_array_equal(np.asarray(copy), values)
        np.testing.assert_array_equal(np.array(copy[::-1].tolist(), values.dtype), values[::-1])

        summary = elements.summarize(layout_of(values, notation), ctypes.string_at)
        flat = values.ravel("F" if notation == "fortran" else "C")
        (finite,) = np.nonzero(np.isfinite(flat))
        assert summary.total == sum(flat[finite].tolist())
        for seen, found in (summary.nans, np.isnan(flat)), (summary.infinities, np.isinf(flat)):
            assert seen == (found.sum(), found.argmax())
        keys = flat.real**2 + flat.imag**2 if flat.dtype.kind == "c" else flat
        for extreme, best in (summary.least, np.argmin), (summary.greatest, np.argmax):
            at = finite[best(keys[finite])] if len(finite) else None
            assert extreme == (None if at is None else (flat[at], at))


def test_a_sum_loses_nothing_to_rounding_and_may_overflow():
    for numbers, total in ([1e16, 1, 1, -1e16], 2), ([1e308, 1e308], math.inf):
        values = np.array(numbers)
        assert elements.summarize(layout_of(values, "c"), ctypes.string_at).total == total


def test_a_copy_acts_as_an_ndarray_and_knows_the_sources_indices():
    values = np.arange(12.0).reshape(3, 4)
    copy = copied(values)
    assert (copy.shape, len(copy), copy[1][2], copy[-1, 0], copy.max()) == ((3, 4), 3, 6, 8, 11)
    assert copy[1:, ::2].indices == (range(1, 3), range(0, 4, 2)) and copy[1:, ::2].at(2, 2) == 10
    assert (
        copy.mean() == 5.5 and (copy - values == 0).all() and list(copy.sum(axis=1)) == [6, 22, 38]
    )
    values[2, 1] = np.nan
    assert math.isnan(copied(values).min())
    with pytest.raises(IndexError):
        copy.at(3, 0)


def test_which_expressions_have_a_section():
    for text in "a(2:5,:)", "t(1)%f(::2)%x", "(p@n).x", "u[1:-1][j]", "u[i::2]":
        assert array_syntax.has_section(text), text
    for text in "a(2,3)", "u[Mesh::n]", "u[up ? 1 : 0]", "v.data()", "'a.c'::u", 'm[":"]':
        assert not array_syntax.has_section(text), text
    for text in "a(1", "a)(", "a[1:2:3:4]", "a(,)":
        with pytest.raises(MpidbgError):
            array_syntax.has_section(text)
