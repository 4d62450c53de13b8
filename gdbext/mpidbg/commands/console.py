"""Writes to gdb's console, runs gdb's commands and changes its settings."""

from __future__ import annotations

import contextlib
import logging
import os
from collections.abc import Callable, Iterable, Iterator

import gdb

from ..errors import MpidbgError
from ..render.terminal import as_text, printable

_log = logging.getLogger(__name__)

output_filters: list[Callable[[str], str]] = []  # for what quietly() captures


def show(lines: Iterable[str]) -> None:
    # gdb refuses text that its own character set cannot hold.
    charset = gdb.host_charset() if hasattr(gdb, "host_charset") else "ascii"
    gdb.write(as_text(lines).encode(charset, "backslashreplace").decode(charset))


def quietly(command: str) -> str:
    try:
        text = gdb.execute(command, to_string=True)
    except UnicodeDecodeError as error:
        # The command has run. The machine interface escapes some bytes of a character, but not all.
        text = os.fsdecode(error.object)
    for sift in output_filters:
        text = sift(text)
    return text


@contextlib.contextmanager
def settings(values: dict[str, str]) -> Iterator[None]:
    """Changes gdb's settings for a block, and puts the user's back."""
    before = {}
    try:
        for name, value in values.items():
            with contextlib.suppress(RuntimeError):  # an older gdb lacks it
                before[name] = gdb.parameter(name)
                quietly(f"set {name} {value}")
        yield
    finally:
        for name, old in before.items():
            words = {True: "on", False: "off"}[old] if isinstance(old, bool) else old
            quietly(f"set {name} {'unlimited' if old is None else words}")


@contextlib.contextmanager
def as_gdb_errors(is_our_code: bool = True) -> Iterator[None]:
    """Makes any failure one line. An exception in a user's own Python code is left to gdb."""
    try:
        yield
    except (MpidbgError, OSError, gdb.error) as error:
        raise _gdb_error(str(error)) from None
    except Exception as error:
        if not is_our_code:
            raise
        _log.debug("internal error", exc_info=True)
        raise _gdb_error(
            f"a bug in mpidbg: {type(error).__name__}: {error}; `set mpi-verbose on` shows where"
        ) from None


def _gdb_error(message: str) -> gdb.GdbError:
    return gdb.GdbError(printable(message.replace("\n", " ")))
