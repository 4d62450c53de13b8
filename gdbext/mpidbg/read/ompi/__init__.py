"""Reads Open MPI's own structures out of a rank or its core, with no debug information."""

from .join import join_internals
from .library import RefusedError
from .matches import taken_messages
from .objects import list_classes, read_object
from .rank import read_internals
from .stillness import observe_stillness

__all__ = [
    "RefusedError",
    "join_internals",
    "list_classes",
    "observe_stillness",
    "read_internals",
    "read_object",
    "taken_messages",
]
