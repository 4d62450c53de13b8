"""The log of `--verbose`. Modules write to it through `logging.getLogger(__name__).debug()`.

It names programs and files, but never a job's arguments or environment, which may hold secrets.
"""

from __future__ import annotations

import logging
import sys
from typing import TextIO

from .environment import VERBOSE
from .render.terminal import as_text

_FORMAT = "mpidbg[%(process)d] %(asctime)s.%(msecs)03d %(module)s: %(message)s"
_LOG = logging.getLogger("mpidbg")


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return as_text(super().format(record).split("\n")).rstrip("\n")


def is_requested() -> bool:
    return VERBOSE.value not in ("", "0")


def is_enabled() -> bool:
    return bool(_LOG.handlers)


def enable(stream: TextIO | None = None) -> None:
    """Logs to `stream`, or else to standard error."""
    disable()
    handler = logging.StreamHandler(stream or sys.stderr)
    handler.setFormatter(_Formatter(_FORMAT, "%H:%M:%S"))
    _LOG.addHandler(handler)
    _LOG.setLevel(logging.DEBUG)


def disable() -> None:
    _LOG.handlers.clear()
    _LOG.setLevel(logging.NOTSET)


def inherited_setting() -> dict[str, str]:
    """For the environment of mpidbg's own helper processes."""
    return {VERBOSE.name: "1" if is_enabled() else "0"}
