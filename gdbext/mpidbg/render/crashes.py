"""The details of a crash, and the setting that a job ran in."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterator, Sequence

from ..model import Crash, Rank, Setting
from ..model.ownership import module_owner
from ..phrases import counted, describe_frame
from ..rankset import fold, name_ranks
from .listings import history_lines, without_repeats
from .terminal import columns

_MOST_CRASHES = 4
_CALLS_SHOWN = 6
_LIMITS_SHOWN = "stack size", "address space", "locked memory", "open files", "core file size"


def _details(rank: Rank, crash: Crash) -> Iterator[str]:
    here = crash.site.where.line if crash.site.where else None
    for number, text in crash.source.items():
        yield f"{'>' if number == here else ' '} {number:5}  {text.expandtabs(4)}"
    yield from (f"{name} = {value}" for name, value in crash.locals.items())
    if crash.python_locals:
        yield "Variables of the innermost Python frame of your own code"
        yield from (f"  {name} = {value}" for name, value in crash.python_locals.items())
    yield "Stack, innermost frame first"
    yield from without_repeats(f"  {describe_frame(frame)}" for frame in crash.site.stack)
    if rank.latest_call:
        yield "Latest MPI calls"
        yield from list(history_lines([rank], _CALLS_SHOWN))[1:]


def crash_lines(ranks: Sequence[Rank]) -> Iterator[str]:
    """For the first rank to crash at each place."""
    crashed = sorted(
        ((r.crash.time, r.rank, r, r.crash) for r in ranks if r.crash), key=lambda c: c[:2]
    )
    places = fold((position, crash.site.place) for position, (*_, crash) in enumerate(crashed))
    for first, *others in list(places.values())[:_MOST_CRASHES]:
        *_, rank, crash = crashed[first]
        alike = f", and likewise {name_ranks(crashed[i][1] for i in others)}" if others else ""
        yield f"Crash of rank {rank.rank}{alike}"
        yield from (f"  {line}" for line in _details(rank, crash))


def setting_lines(setting: Setting) -> list[str]:
    """The JSON report has the rest."""
    randomised = {True: "randomised", False: "not randomised", None: ""}[setting.randomised]
    mpi = [
        f"{os.path.basename(path)} {build[:12]}"
        for path, build in setting.libraries.items()
        if module_owner(path) == "mpi"
        and os.path.basename(path).startswith(("libmpi.", "libmpich."))
    ]
    limits = (f"{name} {setting.limits[name]}" for name in _LIMITS_SHOWN if name in setting.limits)
    rows = {
        "command": shlex.join(setting.command),
        "machine": ", ".join(filter(None, [setting.host, setting.cpu, setting.kernel])),
        "addresses": randomised,
        "limits": ", ".join(limits),
        "MPI": "; ".join(filter(None, [setting.mpi[:200], *mpi])),
        "loaded": f"{counted(len(setting.libraries), 'file')}, listed in the JSON report",
    }
    return columns([(f"  {name}", text) for name, text in rows.items() if text])
