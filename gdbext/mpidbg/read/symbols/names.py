"""The names of functions, as their authors wrote them."""

from __future__ import annotations

import contextlib
import ctypes
import os
import re
from collections.abc import Callable
from functools import cache


def plain_name(function: str) -> str:
    """Without parameters, template arguments or the compiler's suffixes."""
    name = re.sub(r" \[clone [^]]*\]|\[abi:\w+\]|\(anonymous namespace\)::", "", function)
    name = re.sub(r"(\.(part|isra|constprop|cold|lto_priv|_omp_fn))(\.\d+)?|\.\d+$", "", name)
    name = re.sub(r"^__(\w+)_MOD_(\w+)$", r"\1::\2", name)
    name, operator = [*re.split(r"(\boperator\b ?(?:\(\)|[^(]*))", name, maxsplit=1), ""][:2]
    for pattern in r"<[^<>]*>", r"\([^()]*\)":
        while re.search(pattern, name):
            name = re.sub(pattern, "", name)
    # A template function comes with its return type first.
    return name.removesuffix(" const").rpartition(" ")[2] + operator


def is_mangled(symbol: str) -> bool:
    return symbol.startswith("_Z")


@cache
def _demangler() -> Callable[..., bytes | None]:
    function = ctypes.CDLL("libstdc++.so.6")["__cxa_demangle"]
    function.restype = ctypes.c_char_p
    return function


def function_name(symbol: str) -> str:
    """Only a worker may pass a mangled one: damage can crash the demangler, and we free nothing."""
    if is_mangled(symbol):
        with contextlib.suppress(OSError):  # a mangled name is still a name
            stem = os.fsencode(symbol.partition(".")[0])
            symbol = os.fsdecode(_demangler()(stem, None, None, None) or symbol)
    return plain_name(symbol)
