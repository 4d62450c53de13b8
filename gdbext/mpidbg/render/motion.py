"""Says where many ranks have stopped, with equal ranks merged."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping

from ..model.motion import Halt
from ..rankset import fold, name_ranks

_STATES = "stopped", "running", "ended"


def _describe_halt(halt: Halt) -> str:
    place = (
        f"at {os.path.basename(halt.file)}:{halt.line}"
        if halt.line
        else f"in {halt.function or '??'}()"
    )
    if halt.state == "running":
        return f"still running in {halt.call}" if halt.call else f"still running {place}"
    return "ended" if halt.state == "ended" else f"{halt.why} {place}".strip()


def halts_line(halts: Mapping[int, Halt]) -> str:
    ordered = sorted(halts.items(), key=lambda pair: (_STATES.index(pair[1].state), pair[0]))
    groups = fold((rank, _describe_halt(halt)) for rank, halt in ordered)
    return "; ".join(f"{name_ranks(ranks)} {words}" for words, ranks in groups.items())


def rank_texts(texts: Iterable[tuple[int, str]]) -> list[str]:
    """A line for each text, with the ranks that it is true of."""
    return [f"{name_ranks(ranks)}: {text}" for text, ranks in fold(texts).items()]
