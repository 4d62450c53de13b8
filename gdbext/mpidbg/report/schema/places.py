"""Frames and stacks. A site is written whole, as the one frame to show, or as a position."""

from __future__ import annotations

from typing import Any

from ...errors import DamagedError
from ...model import Frame, Site
from ...model.code import NOWHERE
from .json_types import (
    INTEGER,
    TEXT,
    Choice,
    Context,
    Converted,
    Json,
    Key,
    List,
    Nullable,
    Object,
    Writer,
)

FRAME = Object(
    "Frame",
    Frame,
    "A place in the program. Where no frame is known at all, only the first three keys are there.",
    Key("function", "function", Nullable(TEXT), "The function's name."),
    Key("file", "file", Nullable(TEXT), "The path of the source file."),
    Key("line", "line", Nullable(INTEGER), "The line in that file."),
    Key(
        "module",
        "module",
        Nullable(TEXT),
        "The path of the program or library. It is null for Python code.",
        always=False,
    ),
    Key("offset", "offset", INTEGER, "The address within that module.", default=0, always=False),
    Key(
        "owner",
        "owner",
        Choice("user", "library", "mpi", "python", "runtime"),
        "Whose code it is.",
        default="user",
        always=False,
    ),
    Key(
        "callee",
        "callee",
        Nullable(TEXT),
        "The function of another file that it called, if known. Older reports lack this key.",
        always=False,
    ),
    Key(
        "source",
        "text",
        Nullable(TEXT),
        "The whole statement on that line, for your own code.",
        always=False,
    ),
)


class _Where(Object):
    """The one frame of a site that is shown: the innermost of the user's own."""

    def __init__(self) -> None:
        super().__init__(FRAME.name, FRAME.make, FRAME.description, *FRAME.keys)
        self.default = {}

    def writer(self) -> Writer:
        write, no_frame = (
            super().writer(),
            dict.fromkeys(key.name for key in self.keys if key.always),
        )
        return lambda site, context: write(site.where, context) if site.where else no_frame

    def read(self, value: Json, key: str, context: Context) -> Site:
        frame = super().read(value, key, context)
        return NOWHERE if frame == Frame(None) else Site([frame])


class _Stack(Converted):
    """No stack and an empty one are both an empty list."""

    def __init__(self) -> None:
        super().__init__(
            List(FRAME),
            write=lambda site, _: site.stack if site else (),
            read=lambda frames, _: Site(frames) if frames else None,
        )


class _RankStack(_Stack):
    """It repeats a thread's or a call's, except in a report from before the table of sites."""

    def read(self, value: Any, key: str, context: Context) -> Any:
        return None if context.sites else super().read(value, key, context)


def _position(site: Site, context: Context) -> int:
    return context.positions.setdefault(site, len(context.positions))


def _site_at(position: int, context: Context) -> Site:
    if not 0 <= position < len(context.sites):
        raise DamagedError(f"there is no site {position}")
    return context.sites[position]


def _keep_sites(sites: list[Site | None], context: Context) -> list[Site]:
    context.sites = [site or NOWHERE for site in sites]
    return context.sites


WHERE = _Where()
STACK = _Stack()
RANK_STACK = _RankStack()
SITE = Nullable(Converted(INTEGER, _position, _site_at, {"minimum": 0}))
SITES = Converted(List(STACK, lazy=True), read=_keep_sites)


def place_keys(what: str) -> tuple[Key, Key]:
    """For a record that has a `site`."""
    return (
        Key("where", "site", WHERE, f"The frame of your own code that {what}."),
        Key("site", "site", SITE, "The position of the whole stack in the report's `sites`."),
    )
