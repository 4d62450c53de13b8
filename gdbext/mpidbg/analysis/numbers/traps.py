"""Says when floating-point exceptions went untrapped, and what the traps cost."""

from __future__ import annotations

from collections.abc import Iterator

from ...model import BlindSpot
from ...model.coverage import OPTIONAL_CHECKS
from ...phrases import counted, short_site
from ..detectors import Stage, detector
from ..facts import Facts


@detector(Stage.DAMAGE)
def untrapped(facts: Facts) -> Iterator[BlindSpot]:
    states = {rank.rank: rank.trapping for rank in facts.ranks if rank.trapping.seeks}
    if unable := [rank for rank, state in states.items() if not state.can_trap]:
        reason = "the processor cannot trap floating-point exceptions, so only messages are scanned"
        yield BlindSpot(OPTIONAL_CHECKS, reason, unable)
    if paused := {rank: state for rank, state in states.items() if state.pauses}:
        worst = max(paused.values(), key=lambda state: state.seconds)
        at = f" at {short_site(worst.flood_site)}" if worst.flood_site else ""
        reason = (
            f"floating-point exceptions{at} came too fast to trap them all;"
            f" {counted(worst.traps, 'trap')} took {worst.seconds:.2f} s, and in"
            f" {counted(worst.pauses, 'pause')} only messages were scanned"
        )
        yield BlindSpot(OPTIONAL_CHECKS, reason, list(paused))
    if lapsed := [rank for rank, state in states.items() if state.lapses]:
        reason = (
            "floating-point traps were off at times, for a debugger or by the program's own doing"
        )
        yield BlindSpot(OPTIONAL_CHECKS, reason, lapsed)
