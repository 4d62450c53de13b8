"""Phrases about messages, which several findings share."""

from __future__ import annotations

from ...model import CallCounter
from ..counts.signatures import describe_signature
from .channels import Route


def describe_route(route: Route, counter: CallCounter) -> str:
    parts = [f"from rank {route.source} to rank {route.target}"]
    if route.tag is not None:
        parts.append(f"tag {route.tag}")
    if counter.comm:
        parts.append(counter.comm.name)
    return ", ".join(parts)


def describe_content(counter: CallCounter) -> str:
    return describe_signature(counter.signature, counter.bytes)
