"""Finds an array on each rank, in the thread that has stopped or the frame that a user names."""

from __future__ import annotations

from collections.abc import Sequence

from ...errors import MpidbgError
from ...model.array_layout import ArrayLayout
from ...snapshot.gdb_interface import Target
from ..lookup.frame_choice import select_place
from .layouts import compiled_layout, python_layout, searching


def layouts_of(
    targets: Sequence[Target], expression: str, frame: str | None
) -> dict[int, ArrayLayout | str]:
    """For each rank its layout, or why it has none."""
    found: dict[int, ArrayLayout | str] = {}
    for target in targets:
        try:
            with searching(target):
                select_place(target, None, None)
                layout = python_layout(expression, frame)
                if frame and not layout:
                    select_place(target, frame, None)
                found[target.rank] = layout or compiled_layout(expression)
        except MpidbgError as error:
            found[target.rank] = str(error)
    return found
