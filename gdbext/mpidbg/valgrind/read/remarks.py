"""What valgrind's banner and summaries say about how far its reports can be trusted."""

from __future__ import annotations

import re

from ...errors import UsageError
from ...model.launcher_names import LAUNCHER
from ..model import Process

_OTHER_TOOL = re.compile(
    r"(Helgrind|drd|Callgrind|Cachegrind|Massif|DHAT|Lackey|Nulgrind), (an?|the) "
)
_LAUNCHER = re.compile(rf"Command: (\S*/)?{LAUNCHER.pattern}( |$)")
_SUMMARY = re.compile(r"(ERROR|HEAP|LEAK) ?SUMMARY: ?(\d)?")
_LOST = re.compile(r"definitely lost: [1-9]")
_CAPPED = re.compile(r"More than \d+ (different|total) errors detected")


def note_banner(process: Process, text: str) -> None:
    """Takes any line that is no part of a report."""
    if text.startswith("Memcheck, a memory"):
        process.started = True
        process.remarks.add("cut")  # until its end is seen
    elif match := _OTHER_TOOL.match(text):
        raise UsageError(f"it is {match[1]}'s output; only memcheck's can be read")
    elif _LAUNCHER.match(text):
        process.remarks.add("launcher")
    elif _CAPPED.match(text):
        process.remarks.add("capped")
    elif text.startswith("valgrind: Unrecognised instruction"):
        process.remarks.add("instruction")
    elif _LOST.match(text) and not process.lists_leaks:
        process.remarks.add("unlisted leaks")


def note_summary(process: Process, text: str) -> bool:
    """Whether the line starts one."""
    match = _SUMMARY.match(text)
    if match and match[1] == "ERROR":
        process.remarks.discard("cut")
        if match[2] not in (None, "0") and not process.reports:
            process.remarks.add("unlisted errors")
    return bool(match)
