"""Several unseen gdbs as one, since gdb's time for each rank grows with their number."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from .gdb_client import GdbClient
from .reading import Target

_RANKS_EACH = 32
_MOST_GDBS = 8
_ONLY_OF_TARGETS = "look", "evaluate", "dump"


def _joined(answers: Sequence[dict[int, Any]]) -> dict[int, Any]:
    return {rank: one for answer in answers for rank, one in answer.items()}


_MERGES: dict[str, Callable[[list[Any]], Any]] = {
    "look": lambda all_: (_joined([a[0] for a in all_]), [line for a in all_ for line in a[1]]),
    "execute": _joined,
    "advance": _joined,
    "break": lambda all_: max((one for one in all_ if one is not None), default=None),
}


class GdbPool:
    def __init__(self) -> None:
        self._gdbs = [GdbClient()]
        self._homes: dict[int, GdbClient] = {}  # by rank

    def _home(self, rank: int) -> GdbClient:
        if rank not in self._homes:
            position = len(self._homes) // _RANKS_EACH % _MOST_GDBS
            if position == len(self._gdbs):
                self._gdbs.append(GdbClient())
            self._homes[rank] = self._gdbs[position]
        return self._homes[rank]

    def ask(self, question: str, targets: Sequence[Target], *arguments: object) -> Any:
        asked = self._gdbs[:1] * (not targets) if question in _ONLY_OF_TARGETS else self._gdbs
        shares: dict[GdbClient, list[Target]] = {gdb: [] for gdb in asked}
        for target in targets:
            shares.setdefault(self._home(target.rank), []).append(target)
        if len(shares) == 1:  # in this thread, which an interruption can end
            return next(iter(shares)).ask(question, targets, *arguments)
        with ThreadPoolExecutor(len(shares)) as pool:
            answers = list(pool.map(lambda gdb: gdb.ask(question, shares[gdb], *arguments), shares))
        return _MERGES[question](answers) if question in _MERGES else None

    def close(self) -> None:
        for gdb in self._gdbs:
            gdb.close()
