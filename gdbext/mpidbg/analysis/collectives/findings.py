"""Findings for collectives whose arguments disagree: between ranks, or within one call."""

from __future__ import annotations

from collections.abc import Iterator

from ...model import Finding, Location, Observation, kinds, roles, variants
from ...model.observations import UnequalBlocks, UnequalTypes
from ..causes import Cause
from ..counts.signatures import first_difference
from ..detectors import Stage, detector
from ..facts import Facts
from .wording import SAME_SIZES, SAME_TYPES


@detector(Stage.MISMATCH)
def mismatches(facts: Facts) -> Iterator[Finding]:
    """Level `record` looks for them only as the cause of a deadlock."""
    if facts.checking or facts.deadlocked:
        yield from facts.collectives.mismatches()


def _own_disagreement(seen: Observation) -> tuple[str, str] | None:
    if isinstance(seen, UnequalBlocks):
        detail = (
            f"its own block has {seen.own_bytes} bytes, and each of the others {seen.other_bytes}"
        )
        return "counts", detail
    send, receive = seen.posted.arguments.send, seen.posted.arguments.recv
    if isinstance(seen, UnequalTypes) and send and send.datatype and receive and receive.datatype:
        offset = first_difference(send.datatype.signature, receive.datatype.signature)
        if offset is not None and offset < seen.own_bytes:
            return "datatypes", f"sends {send.datatype.name}, and receives {receive.datatype.name}"
    return None


@detector(Stage.MISMATCH, Cause([kinds.COLLECTIVE_MISMATCH]))
def unequal_blocks(facts: Facts) -> Iterator[Finding]:
    """Of a rank whose own send and receive arguments disagree."""
    for rank in facts.ranks:
        for seen in rank.all_observed(UnequalBlocks, UnequalTypes):
            if disagreement := _own_disagreement(seen):
                what, detail = disagreement
                yield Finding.of(
                    kinds.COLLECTIVE_MISMATCH,
                    f"the send and receive {what} of {seen.posted.call} do not match",
                    [rank.rank],
                    [Location(roles.CALLED, seen.site, detail)],
                    SAME_SIZES if isinstance(seen, UnequalBlocks) else SAME_TYPES,
                    variant=variants.OWN_BLOCKS,
                    count=seen.times,
                )
