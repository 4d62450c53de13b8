"""Takes the variables of Python frames apart, as flat.py does those of compiled code."""

from __future__ import annotations

import contextlib
from typing import Any

from ...errors import MpidbgError
from ...model.values import Name
from ...read.cpython.arrays import Array
from ...read.cpython.objects import Dict, Items, Object, is_code, load
from ...read.cpython.scope import Scope, variables_of
from ...read.cpython.values import data_attributes, text_of
from .flat import LARGE, LARGEST_ARRAY, Flattener
from .python_trees import tree_of
from .trees import digest_of

_MOST_FRAMES = 16
_MOST_ITEMS = 100
_SHOWN_ELEMENTS, _SHOWN_CHARACTERS = 4, 60
_DEEPEST = 2
_LONG = f"the items of Python containers with over {_MOST_ITEMS}"


def _parts(value: Any) -> dict[str, Any]:
    """The attributes of an instance, or the entries of a dict of settings."""
    if isinstance(value, Dict) and all(isinstance(key, str) for key in value):
        return {f"[{text_of(key)}]": value.value(at) for at, key in enumerate(value)}
    attributes = data_attributes(value) if type(value) is Object else {}
    return {f".{name}": load(value.heap, address) for name, address in attributes.items()}


def add_python_value(flat: Flattener, name: Name, value: Any, depth: int = 0) -> None:
    if is_code(value) or not flat.has_room(name):
        return
    if isinstance(value, Array):
        flat.values.texts[Name(f"{name.expression}.shape", name.function)] = str(value.shape)
        if value.size * value.element.size > LARGEST_ARRAY:
            return flat.leave_out(LARGE, name)
    elif isinstance(value, (Items, Dict)) and len(value) > _MOST_ITEMS:
        flat.values.texts[Name(f"len({name.expression})", name.function)] = str(len(value))
        return flat.leave_out(_LONG, name)
    if depth < _DEEPEST and (parts := _parts(value)):
        for suffix, part in parts.items():
            add_python_value(flat, Name(name.expression + suffix, name.function), part, depth + 1)
        return
    text = text_of(value, _SHOWN_CHARACTERS if isinstance(value, (str, bytes)) else _SHOWN_ELEMENTS)
    if "..." in text and type(value) is not Object:
        text += f" (hash {digest_of(tree_of(value))[:4].hex()})"
    flat.values.texts[name] = text


def add_python_variables(flat: Flattener, scope: Scope) -> None:
    """The frame at the top of a module has its globals."""
    for frame in reversed(scope.frames[:_MOST_FRAMES]):
        function = "" if frame.function == "<module>" else frame.function
        with contextlib.suppress(MpidbgError):
            for word, value in variables_of(frame).items():
                if not isinstance(value, (Object, Array)) or flat.is_new(value.address, 0):
                    add_python_value(flat, Name(word, function), value)
