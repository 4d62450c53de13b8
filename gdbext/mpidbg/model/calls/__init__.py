"""What each MPI call does, by the table in table.py."""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

from .row import Row
from .table import ROWS


class Traits(NamedTuple):
    """What one form of a call does."""

    kind: str = "other"
    family: str = ""  # equal for the collectives that match each other
    blocks: bool = False  # it may wait for another rank
    persistent: bool = False
    mode: str = ""
    varying: bool = False
    has_blocks: bool = False
    flow: str = ""
    is_whole: bool = False
    needs_everyone: bool = False
    makes: str = ""
    frees: str = ""
    exposes: bool = False  # it gives memory of the program's to a window
    opens_epoch: str = ""  # the call that closes it

    @property
    def sends(self) -> bool:
        """A point-to-point message."""
        return self.kind in ("send", "sendrecv")

    @property
    def receives(self) -> bool:
        return self.kind in ("recv", "sendrecv", "matched_recv")


_WAITING = (
    *("send", "recv", "sendrecv", "matched_recv", "probe", "wait_all", "wait_any"),
    *("collective", "grouping", "access", "exposure", "lock", "finalize"),
)


_EPOCH_ENDS = {
    "Win_fence": "MPI_Win_fence",
    "Win_post": "MPI_Win_wait",
    "Win_start": "MPI_Win_complete",
    "Win_lock": "MPI_Win_unlock",
    "Win_lock_all": "MPI_Win_unlock_all",
}


def _forms(name: str) -> dict[str, str]:
    """As the standard spells them."""
    group, _, verb = name.partition("_")
    nonblocking = f"File_i{verb}" if group == "File" else f"I{name[0].lower()}{name[1:]}"
    return {"plain": name, "nonblocking": nonblocking, "persistent": f"{name}_init"}


def _traits(row: Row, name: str, form: str) -> Traits:
    return Traits(
        row.kind,
        family=f"MPI_{_forms(row.family or name)[form]}",
        blocks=row.kind in _WAITING and form == "plain" and not row.nonblocking,
        persistent=form == "persistent",
        mode=row.mode,
        varying=row.varying,
        has_blocks=row.has_blocks,
        flow=row.flow,
        is_whole=row.is_whole,
        needs_everyone=row.needs_everyone,
        makes=row.makes,
        frees=row.frees,
        exposes=name in ("Win_create", "Win_attach"),
        opens_epoch=_EPOCH_ENDS.get(name, ""),
    )


@cache
def calls_by_name() -> dict[str, tuple[Row, Traits]]:
    """Every name that a row could have. A call's own row wins over one that it is a form of."""
    pairs = [(name, row) for row in ROWS for name in row.names.split()]
    calls = {
        spelling: (row, _traits(row, name, form))
        for name, row in pairs
        if not row.by_hand
        for form, spelt in _forms(name).items()
        for spelling in (f"MPI_{spelt}", f"MPI_{spelt}_c", f"MPIX_{spelt}")
    }
    calls.update((f"MPI_{name}", (row, _traits(row, name, "plain"))) for name, row in pairs)
    return calls


def traits_of(call: str) -> Traits:
    known = calls_by_name().get(call)
    return known[1] if known else Traits(family=call)


def buffer_position(call: str, role: str) -> int | None:
    """Among the call's arguments."""
    known = calls_by_name().get(call)
    names = known[0].parameters.split() if known else []
    choices = ("buf", "out") if role == "send" else ("buf", "in", "out")
    return next((names.index(name) for name in choices if name in names), None)


def kind_of(call: str) -> str:
    return traits_of(call).kind
