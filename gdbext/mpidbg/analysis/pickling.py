"""mpi4py's lower-case methods, which pickle, and make MPI calls that the user never wrote."""

from __future__ import annotations

from ..model import Finding, Site
from ..model.bindings import MPI4PY
from ..model.calls import traits_of


def _method(site: Site) -> str:
    """The one that the Python line called, if that is known."""
    names = (frame.function or "" for frame in reversed(site.stack) if frame.owner == "mpi")
    return next((name.removeprefix(MPI4PY) for name in names if name.startswith(MPI4PY)), "")


def pickled_collective(site: Site) -> str | None:
    method = _method(site)
    traits = traits_of(f"MPI_{method.capitalize()}")
    # barrier() has nothing to pickle, and is the one call that it seems.
    has_data = traits.kind == "collective" and traits.family != "MPI_Barrier"
    return method if method.islower() and has_data else None


def may_pickle(site: Site) -> bool:
    """The methods that take a buffer start with a capital."""
    return _method(site).islower()


def explain_pickling(finding: Finding) -> None:
    blamed = (w.site for w in finding.locations if w.role in ("waits", "called", "sent", "posted"))
    if name := next(filter(None, map(pickled_collective, blamed)), None):
        finding.advice = (
            f"mpi4py builds {name}() out of other MPI calls, which are those shown."
            " All ranks must call it, in the same order and with the same root."
        )
