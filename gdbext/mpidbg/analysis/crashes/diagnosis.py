"""What is said about a crash."""

from __future__ import annotations

from typing import NamedTuple

from ...model import Location, variants
from ...model.variants import Variant


class Diagnosis(NamedTuple):
    what: str
    evidence: str = ""
    advice: str = ""
    related: tuple[Location, ...] = ()
    variant: Variant = variants.PLAIN
