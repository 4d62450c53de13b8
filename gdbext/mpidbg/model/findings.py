"""What mpidbg has to say about a job."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from .code import Site

Severity = Literal["error", "warning", "note"]


class Location(NamedTuple):
    role: str
    site: Site
    detail: str = ""


@dataclass
class Finding:
    kind: str
    severity: Severity
    message: str
    ranks: list[int]
    locations: list[Location] = field(default_factory=list)
    advice: str = ""
    count: int = 1  # over all its ranks
    variant: str = ""  # which form of its kind it is, so that no decision has to read the message
