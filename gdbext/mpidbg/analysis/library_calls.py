"""Names the calls into a library that led ranks to different MPI calls."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache

from ..model import Site
from ..model.bindings import entered_call, is_cxx_binding
from ..rankset import fold, name_ranks

_MOST_GROUPS = 4
_CYTHON = "__pyx", "__Pyx"  # its glue stands between a Python line and the library


def library_call(site: Site) -> str | None:
    """The function by which the user's line entered a library on its way to MPI."""
    callee = site.where.callee if site.where else None
    if callee and not (entered_call(callee) or is_cxx_binding(callee)):
        return callee
    inner = site.stack[: site.stack.index(site.where)] if site.where else ()
    # A library without lines may count as the user's, yet it is not where they look.
    names = [frame.function for frame in inner if frame.owner in ("library", "user")]
    return next((name for name in reversed(names) if name and not name.startswith(_CYTHON)), None)


def differing_calls(calls: Iterable[tuple[int, Site, str]]) -> str | None:
    """Like "rank 0 is in VecAssemblyBegin, and the others in VecNorm".

    `calls` has each rank with the site and name of its MPI call. None unless some of them came
    through a library, and they did not all call the same function.
    """
    entry_at = cache(library_call)
    entries = {rank: (entry_at(site), call) for rank, site, call in calls}
    if not any(entry for entry, _ in entries.values()):
        return None
    groups = fold((rank, entry or call) for rank, (entry, call) in sorted(entries.items()))
    if not 1 < len(groups) <= _MOST_GROUPS:
        return None
    (first, odd), *middle, (last, usual) = sorted(groups.items(), key=lambda pair: len(pair[1]))
    return ", ".join(
        [
            f"{name_ranks(odd)} {'is' if len(odd) == 1 else 'are'} in {first}",
            *(f"{name_ranks(ranks)} in {name}" for name, ranks in middle),
            f"and {'the others' if len(usual) > len(odd) else name_ranks(usual)} in {last}",
        ]
    )
