"""Several hidden gdbs as one, since gdb's time for each rank grows with their number."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, TypeVar

from ..model.array_layout import ArrayLayout
from ..model.values import Name, Values
from ..wire import MethodCall
from .gdb_client import GdbClient
from .gdb_interface import Gdb, GdbStacks, Target

if TYPE_CHECKING:
    from typing_extensions import Concatenate, ParamSpec

    P = ParamSpec("P")
T = TypeVar("T")

_RANKS_EACH = 32
_MOST_GDBS = 8
# The time that a call may take for each rank, as a share of the time that gdb has to start.
_SHARE_PER_RANK: dict[object, float] = {
    Gdb.read_stacks: 1 / 15,
    Gdb.run: 1 / 15,
    Gdb.evaluate: 1,
    Gdb.locate_array: 1,
    Gdb.dump_cores: 20,
}
# The other calls also end what earlier ones began, so every gdb has to hear of them.
_STATELESS: set[object] = {
    Gdb.read_stacks,
    Gdb.evaluate,
    Gdb.locate_array,
    Gdb.read_variables,
    Gdb.dump_cores,
}


def _by_rank(results: Iterable[Mapping[int, T]]) -> dict[int, T]:
    return {rank: one for result in results for rank, one in result.items()}


class GdbPool:
    def __init__(self) -> None:
        self._gdbs = [GdbClient()]
        self._gdb_of: dict[int, GdbClient] = {}  # by rank

    def _assign(self, rank: int) -> GdbClient:
        if rank not in self._gdb_of:
            position = len(self._gdb_of) // _RANKS_EACH % _MOST_GDBS
            if position == len(self._gdbs):
                self._gdbs.append(GdbClient())
            self._gdb_of[rank] = self._gdbs[position]
        return self._gdb_of[rank]

    def _each(
        self,
        method: Callable[Concatenate[Gdb, Sequence[Target], P], T],
        targets: Sequence[Target],
        *arguments: P.args,
        **keywords: P.kwargs,
    ) -> list[T]:
        """Calls each gdb with its share of the targets."""
        call = MethodCall.of(method, *arguments, **keywords)
        shares: dict[GdbClient, list[Target]] = {}
        if method not in _STATELESS:
            shares = {gdb: [] for gdb in self._gdbs}
        for target in targets:
            shares.setdefault(self._assign(target.rank), []).append(target)

        def ask(gdb: GdbClient) -> T:
            result: T = gdb.call(call, shares[gdb], _SHARE_PER_RANK.get(method, 0))
            return result

        if len(shares) <= 1:  # in this thread, which an interruption can end
            return list(map(ask, shares))
        with ThreadPoolExecutor(len(shares)) as pool:
            return list(pool.map(ask, shares))

    def read_stacks(
        self, targets: Sequence[Target], attach: bool
    ) -> tuple[dict[int, GdbStacks], list[str]]:
        results = self._each(Gdb.read_stacks, targets, attach)
        problems = [problem for _, some in results for problem in some]
        return _by_rank(stacks for stacks, _ in results), problems

    def evaluate(self, targets: Sequence[Target], expression: str) -> Any:
        return self._each(Gdb.evaluate, targets, expression)[0]

    def read_variables(
        self, targets: Sequence[Target], wanted: Sequence[Name], with_all: bool, attach: bool
    ) -> dict[int, Values]:
        return _by_rank(self._each(Gdb.read_variables, targets, wanted, with_all, attach))

    def locate_array(self, targets: Sequence[Target], expression: str) -> ArrayLayout:
        return self._each(Gdb.locate_array, targets, expression)[0]

    def dump_cores(self, targets: Sequence[Target], folder: str) -> None:
        self._each(Gdb.dump_cores, targets, folder)

    def run(self, targets: Sequence[Target], module: str, call: MethodCall) -> list[Any]:
        return [result for some in self._each(Gdb.run, targets, module, call) for result in some]

    def close(self) -> None:
        for gdb in self._gdbs:
            gdb.dismiss()
        for gdb in self._gdbs:
            gdb.close()
