"""How the findings about epochs show a call on a window."""

from __future__ import annotations

from ...model import Location, Rank, Request, Site
from ...model.observations import FatalError
from ...model.races import RacingAccess
from ...model.roles import Role
from ...phrases import describe_peer
from ..facts import Facts


def is_call(request: Request | None) -> bool:
    """An observation leaves the calls that it does not need empty."""
    return request is not None and request.call != "?"


def target_of(request: Request) -> str:
    """Empty if it has none."""
    operand = request.arguments.main
    return "" if operand.peer is None else describe_peer(operand.peer, operand.local_peer)


def step(role: Role, request: Request, remark: str = "") -> Location:
    target, window = target_of(request), request.arguments.comm
    words = [request.call, target and f"target {target}", window.name if window else ""]
    detail = ", ".join(filter(None, words))
    return Location(role, request.site, f"{detail}; {remark}" if remark else detail)


def ending_at(site: Site, rank: Rank) -> str:
    """The `mpi-error` is folded into our finding, which then has to say why the job ended."""
    error = rank.observed(FatalError)
    return "MPI ended the job here" if error and error.site.place == site.place else ""


def side(role: Role, access: RacingAccess, facts: Facts, remark: str = "") -> Location:
    """One of two ranks' calls that break a rule together."""
    endings = (ending_at(access.site, rank) for rank in facts.ranks if rank.rank == access.rank)
    remarks = filter(None, [f"{access.call} on rank {access.rank}", remark, *endings])
    return Location(role, access.site, "; ".join(remarks))
