"""`mpi watch` and `mpi unwatch`."""

from __future__ import annotations

import re
from argparse import Namespace
from collections.abc import Mapping, Sequence

import gdb

from ...errors import MpidbgError, UsageError
from ...phrases import counted
from ...rankset import name_ranks
from ...snapshot.control_block import SitePattern
from .. import session
from ..arguments import Parser
from ..base import Command
from ..console import show
from ..control import stop_points, traps
from ..watches import buffer_watches, variable_watches


class VariableWatch(stop_points.StopPoint):
    noun = "watchpoint"

    def __init__(self, ranks: Sequence[int], expression: str, condition: str) -> None:
        super().__init__(ranks)
        self.wish = variable_watches.Wish(self.number, expression, condition)
        self._homes: dict[int, str] = {}  # by rank, once it has been set
        self._where = ""

    def install(self, job: session.Session) -> Mapping[int, str]:
        answers = job.ask_by_rank(variable_watches.add, self.asked, self.wish, self._homes)
        if not self._homes:
            self._homes = {rank: one.home for rank, one in answers.items() if not one.refusal}
            self._where = max((one.where for one in answers.values()), default="")
        return {rank: one.refusal for rank, one in answers.items()}

    def remove(self, job: session.Session, ranks: Sequence[int]) -> None:
        job.ask(traps.delete, ranks, self.number)

    def details(self) -> str:
        _, expression, condition = self.wish
        return " ".join(
            filter(None, ["on", expression, self._where, condition and f"if {condition}"])
        )


class BufferWatch(stop_points.StopPoint):
    """On a request of each rank, on what a line posts, or else on all pending requests."""

    noun = "watchpoint"

    def __init__(
        self, ranks: Sequence[int], numbers: dict[int, int], site: SitePattern | None
    ) -> None:
        super().__init__(numbers or ranks)
        self.numbers, self.site = numbers, site
        self.coverage: list[str] = []

    def install(self, job: session.Session) -> Mapping[int, str]:
        answers = job.ask_by_rank(
            buffer_watches.watch, self.asked, self.number, self.numbers, self.site
        )
        self.coverage = [
            f"rank {rank}: {line}" for rank in sorted(answers) for line in answers[rank].coverage
        ]
        refusals = {rank: one.refusal for rank, one in answers.items()}
        if not (self.coverage or self.site or all(refusals.values())):
            raise MpidbgError("No buffer is in flight. `mpi watch FILE:LINE` waits for one.")
        return refusals

    def reinstall(self, job: session.Session) -> Mapping[int, str]:
        if not self.site:
            raise MpidbgError("its requests were those of the earlier run")
        return self.install(job)

    def remove(self, job: session.Session, ranks: Sequence[int]) -> None:
        job.ask(buffer_watches.unwatch, ranks, self.numbers, self.site, False)

    def details(self) -> str:
        if self.site:
            return f"on what {self.site} posts"
        numbers = ", ".join(f"#{number}" for number in sorted(set(self.numbers.values())))
        return f"on request {numbers}" if numbers else "on the requests that were pending"


def _watches_on(text: str) -> list[VariableWatch]:
    """All, for no text. Case and spaces, which Fortran ignores, count only to tell two apart."""

    def folded(expression: str) -> str:
        return "".join(expression.lower().split())

    watches = [point for point in stop_points.listed() if isinstance(point, VariableWatch)]
    exact = [watch for watch in watches if text in ("", watch.wish.expression)]
    return exact or [watch for watch in watches if folded(watch.wish.expression) == folded(text)]


def _site_in(text: str) -> SitePattern | None:
    file, colon, line = text.rpartition(":")
    is_site = colon and line.strip().isdecimal() and not re.search(r"[(?]", file)
    return SitePattern.parse(text) if is_site else None


def _requests_in(job: session.Session, ranks: str | None, text: str) -> dict[int, int]:
    """By rank. Empty if the text is meant as a variable. Without -r, it is the current rank's."""
    current = job.selected_rank()
    chosen = job.rank_numbers(ranks) if ranks else [] if current is None else [current]
    if number := re.fullmatch(r"#?(\d{1,18})", text):
        if not chosen:
            raise UsageError("this needs a rank: choose it with -r or `mpi rank N`")
        return dict.fromkeys(chosen, int(number[1]))
    return job.ask_by_rank(buffer_watches.requests_in, chosen, text)


class Watch(Command):
    """Stop when a variable changes, or when a pending request's buffer is touched.

    Then use `mpi continue` or `continue`. For a variable, it shows the rank, the
    line that wrote, and the old and the new value. A local's watch ends with its
    frame. CONDITION may use $_old and $_new. Each rank has 4 debug registers of 8
    bytes each, and nothing falls back to gdb's slow software watchpoints.

    A write to a send buffer stops the job, and so does any access to a receive
    buffer. MPI's own accesses do not, and a watch ends with its request. From the
    rank's next MPI call on, the shim also protects every page that a buffer fills."""

    name = "watch"
    completer = gdb.COMPLETE_EXPRESSION

    def add_arguments(self, parser: Parser) -> None:
        parser.add_ranks()
        parser.add_argument(
            "--variable",
            action="store_true",
            help="Watch the variable itself, even if it holds a request.",
        )
        parser.add_argument(
            "what",
            nargs="?",
            default="",
            metavar="VARIABLE [if CONDITION] | REQUEST | FILE:LINE",
            help="VARIABLE may be a member or an element too. REQUEST is one request of the current"
            " rank: its number, or a variable that holds it. FILE:LINE is every request that this"
            " line posts from now on. Without any, it watches all pending requests.",
        )

    def run(self, arguments: Namespace) -> None:
        job = session.required()
        if job.live.is_in_cores:
            raise MpidbgError("a core does not run, so there is nothing to watch")
        # Every watch of ours is what gdb's `watch -l` asks for.
        text = re.sub(r"^-l(ocation)?\s+", "", arguments.what)
        what, condition = stop_points.split_condition(text)
        ranks, site = job.rank_numbers(arguments.ranks), _site_in(what)
        if site and condition:
            raise UsageError("only a variable's watch takes a condition")
        may_be_request = what and not (site or condition or arguments.variable)
        numbers = _requests_in(job, arguments.ranks, what) if may_be_request else {}
        if what and not (site or numbers):
            return stop_points.add(job, VariableWatch(ranks, what, condition))
        stop_points.add(job, point := BufferWatch(ranks, numbers, site))
        show(point.coverage)
        if site:
            covered = "up to 32 bytes, and the pages that it fills"
            show([f"{name_ranks(point.ranks)}: watching what {site} posts: {covered}"])


class Unwatch(Command):
    """Stop watching variables or buffers."""

    name = "unwatch"
    completer = gdb.COMPLETE_EXPRESSION

    def add_arguments(self, parser: Parser) -> None:
        parser.add_ranks()
        parser.add_argument(
            "what",
            nargs="?",
            default="",
            metavar="VARIABLE | REQUEST | FILE:LINE",
            help="Without any, it stops watching them all.",
        )

    def run(self, arguments: Namespace) -> None:
        job, what = session.required(), arguments.what
        ranks, site = job.rank_numbers(arguments.ranks), _site_in(what)
        variables = _watches_on(what)
        for point in variables:
            stop_points.remove(job, point, ranks)
            show([f"No longer watching {point.wish.expression}."])
        if what and variables:
            return
        numbers = _requests_in(job, arguments.ranks, what) if what and not site else {}
        if what and not (site or any(numbers.values())):
            raise UsageError(f"{what} is not watched, and is no pending request")
        ranks = list(numbers or ranks)
        dropped = sum(job.ask(buffer_watches.unwatch, ranks, numbers, site, not what))
        for watch in stop_points.listed():
            if isinstance(watch, BufferWatch) and (not what or (site and watch.site == site)):
                stop_points.remove(job, watch, ranks)
            elif isinstance(watch, BufferWatch) and watch.numbers:
                stop_points.remove(job, watch, dict(watch.numbers.items() & numbers.items()))
        if dropped or not variables:
            show([f"No longer watching {site or counted(dropped, 'request')}."])
