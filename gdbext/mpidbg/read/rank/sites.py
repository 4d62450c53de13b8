"""Reads the stacks of call sites, and the modules that their frames lie in."""

from __future__ import annotations

from typing import Any

from ...model import (
    Site,
)
from ...model.code import NOWHERE, Address, Module, PythonFrame
from ...model.contract import CONSTANTS
from ..state.file import State
from ..symbols import SiteMaker

_OFFSET_MASK = (1 << CONSTANTS["OFFSET_BITS"]) - 1


class SiteReader:
    def __init__(self, state: State, make_site: SiteMaker) -> None:
        self._state = state
        self._make_site = make_site
        self._sites: dict[int, Site] = {0: NOWHERE}
        self._modules: dict[int, Module | None] = {0: None}

    def _module(self, index: int) -> Module | None:
        if index not in self._modules:
            raw = self._state.record("modules", index)
            is_python = index == self._state.header.python_module
            build_id = raw.build_id[: raw.build_id_bytes].hex()
            self._modules[index] = Module(self._state.text(raw.path), build_id, is_python)
        return self._modules[index]

    def _addresses(self, raw: Any) -> tuple[Address, ...]:
        depth = min(raw.depth, CONSTANTS["STACK_DEPTH"])
        words = memoryview(self._state.words(raw.frames, 8 * depth)).cast("Q")
        return tuple(
            Address(
                self._module(word >> CONSTANTS["OFFSET_BITS"]),
                word & _OFFSET_MASK,
                exact=bool(raw.exact) and position == 0,
            )
            for position, word in enumerate(words)
        )

    def site(self, index: int) -> Site:
        if index not in self._sites:
            raw = self._state.record("sites", index)
            python: tuple[PythonFrame, ...] = ()
            if raw.is_python:
                depth = min(raw.depth, CONSTANTS["STACK_DEPTH"])
                python = tuple(
                    PythonFrame(
                        self._state.text(frame.file), self._state.text(frame.function), frame.line
                    )
                    for frame in self._state.array(raw.frames, "python_frame", depth)
                )
                raw = raw.native and self._state.record("sites", raw.native)
            self._sites[index] = self._make_site(self._addresses(raw) if raw else (), python)
        return self._sites[index]
