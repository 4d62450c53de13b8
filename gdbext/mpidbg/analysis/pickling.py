"""mpi4py's lower-case methods, which pickle, and make MPI calls that the user never wrote."""

from __future__ import annotations

from dataclasses import replace

from ..model import Finding, Site, kinds, roles, variants
from ..model.bindings import MPI4PY
from ..model.calls import traits_of

_BETWEEN_RANKS = (
    kinds.DEADLOCK,
    kinds.EARLY_EXIT,
    kinds.COLLECTIVE_MISMATCH,
    kinds.UNRECEIVED_MESSAGE,
)
_MPI_CALLS = roles.WAITS, roles.CALLED, roles.SENT, roles.POSTED


def _method(site: Site) -> str:
    """The method of mpi4py that the Python line called, if that is known."""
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


def explain_pickling(finding: Finding) -> Finding:
    """The usual advice would be about calls that the user cannot find in the program."""
    if finding.kind not in _BETWEEN_RANKS or finding.variant == variants.PYTHON_EXCEPTION:
        return finding
    blamed = (where.site for where in finding.locations if where.role in _MPI_CALLS)
    name = next(filter(None, map(pickled_collective, blamed)), None)
    if not name:
        return finding
    advice = (
        f"mpi4py builds {name}() out of other MPI calls, which are those shown."
        " All ranks must call it, in the same order and with the same root."
    )
    return replace(finding, advice=advice)
