"""Puts what the shim saw of in-flight buffers into words."""

from __future__ import annotations

import re
from collections.abc import Iterable

from ..model import Finding, Location, Observation, Rank, Request
from ..phrases import describe_transfer
from .folding import fold_findings

_NOUNS = {"send": "send buffer", "recv": "receive buffer"}
_GROWTH = re.compile(
    r"std::vector::(_M_realloc|_M_default_append|_M_fill_insert|_M_range_insert|reserve|shrink|__(push|emplace)_back|__append)"
)


def _pending(request: Request) -> str:
    if request.cancelled:
        return "cancelled, but not yet waited for"
    return "not yet waited for" if request.handle is not None else "window not yet synchronised"


def _posted(seen: Observation) -> Location:
    transfer = describe_transfer(seen.posted.arguments, seen.role)
    role = "started" if seen.posted.persistent else "posted"
    return Location(role, seen.posted.site, f"{transfer}; {_pending(seen.posted)}")


def _why_freed(seen: Observation) -> str:
    functions = [frame.function or "" for frame in seen.site.stack]
    if seen.posted.cancelled:
        return "MPI_Cancel does not complete a request. Wait for it before you free its buffer."
    if any(_GROWTH.match(function) for function in functions):
        return (
            "Growing a std::vector moves its elements."
            " Reserve its size first, or wait before growing it."
        )
    if seen.kind == "realloc":
        return "realloc may move the block. Wait for the request before you resize it."
    if any("::~" in function for function in functions):
        return "A destructor freed it. Keep its owner alive until the request has completed."
    return "MPI may use the buffer until the request completes. Wait for it before you free it."


def _freed(seen: Observation, rank: int) -> Finding:
    verb = "reallocated" if seen.kind == "realloc" else "freed"
    return Finding(
        "buffer-free",
        "error",
        f"{_NOUNS[seen.role]} {verb} while in flight",
        [rank],
        [Location("freed", seen.site), _posted(seen)],
        _why_freed(seen),
        seen.times,
    )


def _touched(seen: Observation, rank: int) -> Finding:
    verb = {"write": "written", "read": "read", "access": "accessed"}[seen.kind]
    return Finding(
        "buffer-write" if seen.kind == "write" else "buffer-read",
        "error",
        f"{_NOUNS[seen.role]} {verb} while in flight",
        [rank],
        [Location(verb, seen.site, f"at byte {seen.offset} of the buffer"), _posted(seen)],
        "The buffer is MPI's until the request completes. Wait for it first.",
        seen.times,
    )


def buffer_finding(seen: Observation, rank: int) -> Finding:
    return (_freed if seen.kind in ("free", "realloc") else _touched)(seen, rank)


def buffer_findings(ranks: Iterable[Rank]) -> list[Finding]:
    seen = ((observation, rank.rank) for rank in ranks for observation in rank.observations)
    return fold_findings(buffer_finding(*pair) for pair in seen)
