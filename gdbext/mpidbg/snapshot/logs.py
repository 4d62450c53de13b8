"""What the judge of races needs from the ranks of one node."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Mapping

from ..errors import DamagedError
from ..model.races import LogPiece
from ..read.processes.discovery import LiveJob
from ..read.races.log import read_log
from ..read.races.records import Line, Lines
from ..read.rank import RankReader
from ..read.symbols import Symbols

_ACTIONS_IN_ROUND, _FEWEST_FOR_RANK = 1 << 20, 4096


def read_logs(live: LiveJob, wanted: Mapping[int, int]) -> dict[int, LogPiece]:
    """`wanted` has the first action of each rank. Those that cannot be read are left out."""
    pieces = {}
    for process in live.ranks:
        if process.state and not process.is_in_doubt:
            most = max(_ACTIONS_IN_ROUND // max(process.state.header.size, 1), _FEWEST_FOR_RANK)
            first = wanted.get(process.rank, 0)
            with contextlib.suppress(DamagedError, OSError):
                pieces[process.rank] = read_log(process.state, first, most)
    return pieces


def look_up_lines(live: LiveJob, lines: Collection[Line], symbols: Symbols) -> Lines:
    found = {}
    for process in live.ranks:
        own = [line for line in lines if line.rank == process.rank]
        if own and process.state:
            with contextlib.suppress(DamagedError, OSError):
                reader = RankReader(process.state, symbols.site)
                for line in own:
                    call = process.state.call_name(line.call) if line.call else ""
                    found[line] = reader.site(line.site), call
    symbols.resolve()
    return found
