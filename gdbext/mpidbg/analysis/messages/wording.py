"""Phrases about messages, which several findings share."""

from __future__ import annotations

from ...model import Tally
from ..counts.signatures import describe_signature
from .channels import Route


def describe_route(route: Route, tally: Tally) -> str:
    parts = [f"from rank {route.source} to rank {route.target}"]
    if route.tag is not None:
        parts.append(f"tag {route.tag}")
    if tally.comm:
        parts.append(tally.comm.name)
    return ", ".join(parts)


def describe_content(tally: Tally) -> str:
    return describe_signature(tally.signature, tally.bytes)
