"""Reads a rank's ring of actions, which it may be overwriting."""

from __future__ import annotations

from ...model.contract import layout
from ...model.races import LogCounts, LogPiece
from ..state.file import State


def log_counts(state: State) -> LogCounts:
    """As of the latest refresh()."""
    return LogCounts(*layout("log").unpack(state.header.log))


def read_log(state: State, wanted: int, most: int) -> LogPiece:
    """From the action with that number on, or as many of the latest as are there and allowed."""
    state.refresh()
    written = log_counts(state).written
    if written <= wanted:
        return LogPiece(state.header.size, written, b"")
    state.refresh()  # for a table that has at least those
    slots = max(state.capacity("actions") - 1, 1)
    first = max(wanted, written - min(slots, most))
    to_the_end = min(written - first, slots - first % slots)
    data = state.record_bytes("actions", 1 + first % slots, to_the_end)
    data += state.record_bytes("actions", 1, written - first - to_the_end)
    state.refresh()
    # The next action may be half written, in the place of the oldest.
    whole = min(max(first, log_counts(state).written + 1 - slots), written)
    return LogPiece(state.header.size, whole, data[(whole - first) * layout("action").size :])
