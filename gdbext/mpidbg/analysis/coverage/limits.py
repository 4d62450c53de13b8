"""Says what could not be recorded or shown, and what to do about it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from ...model import BlindSpot, Job, Rank, Site
from ...model.coverage import CHECKS
from ...phrases import counted


def watch_notes(ranks: Sequence[Rank]) -> list[str]:
    if not any(rank.level == "watch" for rank in ranks):
        return []
    total = sum(rank.watching.buffers for rank in ranks)
    if not total and any(rank.watching.blocks for rank in ranks):
        return []  # the run is about fences, which have their own note
    lapses: Counter[str] = Counter()
    for rank in ranks:
        lapses.update(dict(rank.watching.lapses))
    keys = "with" if any(rank.watching.has_keys for rank in ranks) else "without"
    exact = total - sum(lapses.values())
    note = f"watched {exact:,} of {counted(total, 'buffer')} byte for byte, {keys} protection keys"
    if lapses:
        note += "; the other send buffers were still compared"
    if lapses.keys() & {"neighbours", "cost"}:
        note += "; --watch-site spends more on fewer"
    return [note]


def fence_notes(ranks: Sequence[Rank]) -> list[str]:
    total = sum(rank.watching.blocks for rank in ranks)
    exact = max(total - sum(count for r in ranks for _, count in r.watching.breaches), 0)
    return [f"fenced {exact:,} of {counted(total, 'heap block')} byte for byte"] if total else []


def absence_spots(ranks: Sequence[Rank]) -> list[BlindSpot]:
    size = max((rank.world_size for rank in ranks), default=0)
    if len(ranks) >= size:
        return []
    reason = (
        f"only {len(ranks)} of the job's {size} ranks were seen:"
        " the others run on other nodes or without the shim"
    )
    return [BlindSpot(CHECKS, reason, sorted({*range(size)} - {r.rank for r in ranks}), "blind")]


def motion_spots(job: Job) -> list[BlindSpot]:
    """Totals are compared only at rest, and a job that is cut short never comes to rest."""
    if job.consistent or not (job.interrupted or job.is_ending):
        return []
    reason = "the job was cut short while it communicated, so its totals were not compared"
    return [BlindSpot(("messages", "collectives"), reason, [rank.rank for rank in job.ranks])]


def line_notes(sites: Iterable[Site], problems: Mapping[str, str]) -> list[str]:
    frames = [site.where for site in set(sites)]
    # Nobody is going to rebuild the system's libraries for this.
    own = {f.module or "" for f in frames if f and f.owner == "user" and not f.line}
    return sorted({problems[module] for module in own if module in problems})
