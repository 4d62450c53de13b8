"""Names the flush of the wrong target beside the early use of a buffer that it causes."""

from __future__ import annotations

from dataclasses import replace

from ...model import Finding, Observation, kinds, roles
from ...model.observations import Accessed, Changed, Freed, OutOfScope
from .wording import is_call, step, target_of


def name_wrong_flush(finding: Finding, seen: Observation) -> Finding:
    """The shim gives such a buffer's observation the latest flush that completed nothing."""
    flush = seen.current
    if not (flush and is_call(flush) and isinstance(seen, (Accessed, Changed, Freed, OutOfScope))):
        return finding
    where = step(roles.FLUSHED, flush, "nothing was pending for that target")
    if not isinstance(seen, (Accessed, Freed)):
        # These show only later, so the flush may have come after the fault, in a loop over targets.
        is_news = flush.site.place != seen.site.place
        return replace(finding, locations=[*finding.locations, where]) if is_news else finding
    return replace(
        finding,
        kind=kinds.RMA_SYNC,
        message=f"{finding.message}, after an {flush.call} of the wrong target",
        locations=[where, *finding.locations],
        advice=f"It completes only the operations to its own target. Name {target_of(seen.posted)},"
        f" or use {flush.call}_all.",
    )
