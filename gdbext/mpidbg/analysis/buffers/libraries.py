"""Tells a library's own liberties from the mistakes of the program that calls it."""

from __future__ import annotations

import os
from dataclasses import replace
from itertools import dropwhile

from ...model import Finding, Frame, Site


def _split(site: Site) -> tuple[str | None, list[Frame], list[Frame]]:
    """The innermost module outside MPI and libc, its frames, and the frames that called it."""
    frames = [frame for frame in site.stack if frame.owner not in ("mpi", "runtime")]
    module = frames[0].module if frames else None
    callers = list(dropwhile(lambda frame: frame.module == module, frames))
    return module, frames[: len(frames) - len(callers)], callers


def excuse_library(finding: Finding) -> Finding:
    """Makes a note of what one call into a library did all by itself.

    The program that calls it may well be correct, and cannot mend it. The faults that we have
    looked into are in report/libraries.supp, which also holds where a library is linked statically.
    """
    if len(finding.locations) != 2:
        return finding
    (module, inside, callers), (other, other_inside, other_callers) = (
        _split(location.site) for location in finding.locations
    )
    depth = min(len(callers), len(other_callers))  # a deep stack is cut short
    one_call = (
        module == other and inside != other_inside and callers[:depth] == other_callers[:depth]
    )
    if module and one_call and all(f.owner == "library" for f in (*inside, *other_inside)):
        advice = (
            f"Both lie within one call of {os.path.basename(module)}, so this is for its authors,"
            " unless you passed it one array twice."
        )
        return replace(finding, severity="note", advice=advice)
    return finding
