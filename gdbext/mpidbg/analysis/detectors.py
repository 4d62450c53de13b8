"""The registry of the functions that find things."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from enum import IntEnum, auto
from typing import NamedTuple, Union

from ..model import BlindSpot, Finding
from .causes import Cause
from .facts import Facts

Detect = Callable[[Facts], Iterable[Union[Finding, BlindSpot]]]


class Stage(IntEnum):
    """How trouble unfolds. An earlier stage is nearer the root cause, and is reported first."""

    MISUSE = auto()  # a rank hands MPI something that it must not
    DAMAGE = auto()  # memory has been overwritten
    MISMATCH = auto()  # ranks disagree
    MPI_ERROR = auto()
    CRASH = auto()
    HANG = auto()
    EXIT = auto()
    LEFTOVER = auto()  # something is still there at the end
    STALL = auto()


class Detector(NamedTuple):
    detect: Detect
    stage: Stage
    explained_by: Sequence[Cause]


_registered: list[Detector] = []


def detector(stage: Stage, *explained_by: Cause) -> Callable[[Detect], Detect]:
    """Registers a function that yields findings, and blind spots where it could not look.

    It may yield a finding once for each rank, since duplicates are merged. The first of the causes
    that applies to a finding decides what becomes of it.
    """

    def register(detect: Detect) -> Detect:
        _registered.append(Detector(detect, stage, explained_by))
        return detect

    return register


def detectors() -> list[Detector]:
    """In an order that does not depend on which module was imported first."""
    return sorted(_registered, key=lambda one: (one.stage, one.detect.__module__))
