"""mpi4py's lower-case collectives, each of which is several MPI calls that the user never wrote."""

from __future__ import annotations

import re

from ..model import Finding, Site

_CALL = re.compile(r"\.((?:all)?(?:reduce|gather)|(?:ex)?scan|bcast|scatter|alltoall)\s*\(")
_MESSAGE_CALL = re.compile(r"\.(i?[bs]?send|i?recv|sendrecv)\s*\(")
# Beside one of these, the lower-case name is more likely numpy's.
_OTHER_CALL = re.compile(r"\.([A-Z][a-z]\w*|i?s?send|i?recv|sendrecv)\s*\(")


def pickled_collective(site: Site) -> str | None:
    text = (site.where.text or "") if site.where and site.is_python else ""
    found = _CALL.search(text)
    return found[1] if found and not _OTHER_CALL.search(text) else None


def may_pickle(site: Site) -> bool:
    """Unless its line has only calls of the kind that take a buffer."""
    text = (site.where.text or "") if site.where else ""
    return site.is_python and not (_OTHER_CALL.search(text) and not _MESSAGE_CALL.search(text))


def explain_pickling(finding: Finding) -> None:
    blamed = (w.site for w in finding.locations if w.role in ("waits", "called", "sent", "posted"))
    if name := next(filter(None, map(pickled_collective, blamed)), None):
        finding.advice = (
            f"mpi4py builds {name}() out of other MPI calls, which are those shown."
            " All ranks must call it, in the same order and with the same root."
        )
