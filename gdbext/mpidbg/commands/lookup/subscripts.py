"""Lets gdb evaluate `vector[i]` without a call into the rank.

libstdc++ has a script for that, but a compiler from conda or a module often comes without it.
"""

from __future__ import annotations

import gdb
import gdb.xmethod

from ..arrays.types import storage_of, type_of, unwrapped


def _first_element(container: gdb.Value) -> gdb.Value | None:
    """Its address. No memory is read yet, so any value of the right type will do."""
    if type_of(inner := unwrapped(container)).code == gdb.TYPE_CODE_ARRAY:
        return inner[0].address
    storage = storage_of(container)
    return storage.start if storage else None


class _Subscript(gdb.xmethod.XMethodWorker):
    def __init__(self, element: gdb.Type) -> None:
        self._element = element

    def get_arg_types(self) -> gdb.Type:
        return gdb.lookup_type("unsigned long")

    def get_result_type(self, *arguments: gdb.Value) -> gdb.Type:
        return self._element

    def __call__(self, *arguments: gdb.Value) -> gdb.Value:
        first = _first_element(arguments[0].dereference())
        assert first is not None
        return first[int(arguments[1])]


class _Matcher(gdb.xmethod.XMethodMatcher):
    def match(self, class_type: gdb.Type, method_name: str) -> list[_Subscript]:
        if method_name != "operator[]" or not (class_type.tag or "").startswith("std::"):
            return []
        first = _first_element(gdb.Value(0).cast(class_type.pointer()).dereference())
        return [] if first is None else [_Subscript(type_of(first).target())]


gdb.xmethod.register_xmethod_matcher(None, _Matcher("mpidbg"), replace=True)
