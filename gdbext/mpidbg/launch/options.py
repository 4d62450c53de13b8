"""What the user asked of `mpidbg run`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ..steering import SitePattern


@dataclass
class RunOptions:
    command: Sequence[str]
    level: str = "check"
    mpicc: str | None = None
    json: str | None = None
    hold: bool = False
    keep_going: bool = False
    watch_sites: Sequence[SitePattern] = ()
