"""Two writes of different data to the same bytes of a file, with nothing to order them."""

from __future__ import annotations

import os
from collections.abc import Iterator

from ...model import Comm, Finding, Location, kinds, roles
from ...model.races import Race, RacingAccess
from ..detectors import Stage, detector
from ..facts import Facts
from .evidence import proven_races

IO_CONFLICT = kinds.declare(
    "io-conflict",
    "races",
    "Two writes put different data in the same bytes of a file, and nothing orders them."
    " See [Files](files.md).",
)


_OF_FILES = "", "uncompared"  # of the offences


def _bytes(first: int, end: int) -> str:
    return f"byte {first}" if end - first == 1 else f"bytes {first}-{end - 1}"


def _location(access: RacingAccess) -> Location:
    run = access.run
    where = _bytes(run.offset, run.offset + run.length)
    if run.blocks > 1:
        where += f", and {run.blocks - 1:,} more like them every {run.stride:,} bytes"
    return Location(roles.WRITTEN, access.site, f"{access.call} on rank {access.rank}: {where}")


def _library_of(access: RacingAccess) -> str:
    """The one that makes the call, if the user's own code does not."""
    caller = next((frame for frame in access.site.stack if frame.owner != "mpi"), None)
    return os.path.basename(caller.module or "") if caller and caller.owner == "library" else ""


def _advice(first: RacingAccess, second: RacingAccess) -> str:
    if library := _library_of(first):
        return (
            f"These are the writes of {library}. Check that the ranks select different parts, and"
            " that all ranks together make each call that changes the file's structure."
        )
    if first.rank == second.rank:
        return "Wait for the first write before you start the second, or check their offsets."
    return (
        "Check the offsets, which count in the view's elementary type, and the views. To overwrite"
        " on purpose, put MPI_File_sync, MPI_Barrier and MPI_File_sync between the writes."
    )


def _finding(race: Race, file: Comm | None) -> Finding:
    first, second = sorted(race.accesses, key=lambda one: (str(one.site.place), one.rank))
    who = "two ranks write" if first.rank != second.rank else "two pending writes put"
    where = f"{_bytes(race.shared.start, race.shared.stop)} of {file.name if file else 'a file'}"
    message = f"{who} different data {'to' if first.rank != second.rank else 'in'} {where}"
    if race.offence:
        message = f"two writes with nothing to order them both reach {where}; their data may differ"
    return Finding.of(
        IO_CONFLICT,
        message,
        [first.rank, second.rank],
        [_location(first), _location(second)],
        _advice(first, second),
        severity="warning" if race.offence else "error",
    )


@detector(Stage.MISMATCH)
def file_conflicts(facts: Facts) -> Iterator[Finding]:
    races = [
        race for race in proven_races(facts) if race.owner is None and race.offence in _OF_FILES
    ]
    comms = (comm for rank in facts.ranks for comm in (*rank.comms, *rank.freed_comms))
    files = {comm.object: comm for comm in comms} if races else {}
    findings = [_finding(race, files.get(race.object)) for race in races]
    certain = {finding.places for finding in findings if finding.severity == "error"}
    for finding in sorted(findings, key=lambda finding: finding.ranks):
        if finding.severity == "error" or finding.places not in certain:
            yield finding
