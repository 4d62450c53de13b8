"""What is said about a crash."""

from __future__ import annotations

from typing import NamedTuple

from ...model import Location


class Diagnosis(NamedTuple):
    what: str
    evidence: str = ""
    advice: str = ""
    related: tuple[Location, ...] = ()
    variant: str = ""
