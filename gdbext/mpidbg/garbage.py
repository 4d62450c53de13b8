"""Tunes Python's garbage collector, for the command line and for gdb alike."""

import gc


def collect_seldom() -> None:
    """A job may have millions of records, and they form few cycles."""
    gc.set_threshold(100_000)
