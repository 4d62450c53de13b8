"""Tunes Python's garbage collector, for the command line and for gdb alike."""

import contextlib
import gc
from collections.abc import Iterator


def collect_seldom() -> None:
    """A job may have millions of records, and they form few cycles."""
    gc.set_threshold(100_000)


@contextlib.contextmanager
def without_collection() -> Iterator[None]:
    """Python's collector would walk a large job's millions of records again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
