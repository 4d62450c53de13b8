"""Tells which stacks of two runs are the same, though the program was edited and built again."""

from __future__ import annotations

import os
from collections.abc import Hashable
from functools import cached_property

from ..model import Frame, Site
from ..model.calls import traits_of
from .folder import Trace
from .rank_file import Shape

Path = tuple[Hashable, ...]  # of statements, from the outermost


def _statement(frame: Frame, has_texts: bool, is_one_build: bool) -> Hashable:
    if is_one_build:
        return frame.module, frame.offset, frame.file, frame.line
    text = "".join((frame.text or "").split()) if has_texts else ""
    return frame.function or os.path.basename(frame.module or ""), text


def _builds(trace: Trace) -> set[object]:
    modules = {one.module for stack in trace.sites for one in stack.addresses}
    lines = {(one.file, one.line) for stack in trace.sites for one in stack.python}
    return {*modules, *lines}


def own_frames(site: Site) -> list[Frame]:
    """From the outermost."""
    return [frame for frame in reversed(site.stack) if frame.owner in ("user", "library")]


class Places:
    """A place is the statements of a stack, without their lines, and the call that it makes."""

    def __init__(self, a: Trace, b: Trace) -> None:
        self.traces = a, b
        has_texts = all(
            any(frame.text for site in trace.sites.values() for frame in site) for trace in (a, b)
        )
        is_one_build = _builds(a) == _builds(b) and not has_texts
        self._paths = [
            {
                stack: tuple(_statement(f, has_texts, is_one_build) for f in own_frames(site))
                for stack, site in trace.sites.items()
            }
            for trace in (a, b)
        ]
        shared = set(self._paths[0].values()) & set(self._paths[1].values())
        self._numbers = {path: number for number, path in enumerate(shared, 1)}

    @cached_property
    def _beginnings(self) -> list[set[Path]]:
        return [
            {path[:depth] for path in paths.values() for depth in range(len(path) + 1)}
            for paths in self._paths
        ]

    def site(self, run: int, shape: Shape) -> Site:
        return self.traces[run].sites[shape.stack]

    def path(self, run: int, shape: Shape) -> Path:
        return self._paths[run][shape.stack]

    def key(self, run: int, shape: Shape) -> Hashable:
        return self.path(run, shape), traits_of(shape.call).family, shape.op

    def number(self, run: int, shape: Shape) -> int:
        """Of its stack; 0 if the other run never has it."""
        return self._numbers.get(self.path(run, shape), 0)

    def own_statement(self, run: int, shape: Shape) -> Frame | None:
        """The outermost frame of the user's that leads where the other run never goes."""
        path = self.path(run, shape)
        for depth, frame in enumerate(own_frames(self.site(run, shape)), 1):
            if path[:depth] not in self._beginnings[1 - run]:
                return frame if frame.owner == "user" else None
        return None
