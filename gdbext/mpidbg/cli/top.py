"""Show each rank's memory, rate of calls and waiting, and the rank that the others wait for.

It samples a running job from outside, and stops no rank.
"""

from __future__ import annotations

import argparse
import contextlib
import itertools
import shutil
import sys
from collections import deque
from collections.abc import Generator, Sequence
from functools import partial, reduce
from typing import NamedTuple

from ..analysis.bottleneck import bottleneck
from ..cluster.node import Node
from ..cluster.targets import find_cluster
from ..errors import UsageError
from ..model.load import Bottleneck, Load
from ..output import show
from ..render.terminal import printable
from ..render.top import top_lines
from ._durations import seconds_in
from ._options import Parser, add_source_path, add_target

_WINDOW_SECONDS = 2
_SLICE_SECONDS = 0.5
_MOST_SLICES = 20


class _View(NamedTuple):
    loads: list[Load]
    found: Bottleneck | None
    notes: list[str]


def add_arguments(parser: Parser) -> None:
    parser.usage = "%(prog)s [OPTIONS] [PID]"
    add_target(parser, "PID")
    parser.add_argument("--once", action="store_true", help="Print one table, and exit.")
    parser.add_argument(
        "--window",
        type=partial(seconds_in, option="--window"),
        default=_WINDOW_SECONDS,
        metavar="TIME",
        help=f"Average over this long. The default is {_WINDOW_SECONDS} s. It should span several"
        " steps of your program.",
    )
    add_source_path(parser)


def _totals(slices: Sequence[list[Load]]) -> list[Load]:
    """Of the ranks in the latest."""
    by_rank: dict[int, list[Load]] = {load.rank: [] for load in slices[-1]}
    for load in itertools.chain(*slices):
        by_rank.get(load.rank, []).append(load)
    return [reduce(Load.followed_by, by_rank[rank]) for rank in sorted(by_rank)]


def _views(
    target: Sequence[str], slurm: str | None, count: int, seconds: float
) -> Generator[_View, None, None]:
    """One after each slice of time, of the latest `count` slices, until the job has ended."""
    cluster, world = find_cluster(target, slurm)
    slices: deque[list[Load]] = deque(maxlen=count)
    found: Bottleneck | None = None
    try:
        if any(job.is_in_cores for job in cluster.local.jobs.values()):
            raise UsageError("top needs a job that runs; `mpidbg inspect` reads cores")
        cluster.statuses()
        while True:
            answers = cluster.ask(Node.sample, world, seconds, found.slow[:1] if found else [])
            slices.append(list(itertools.chain(*answers)))
            if all(load.phase == "ended" for load in slices[-1]):
                return
            loads = _totals(slices)
            found = bottleneck(loads)
            yield _View(loads, found, cluster.problems)
            is_run = any(job.folder for job in cluster.local.jobs.values())
            if is_run and any(load.phase == "unrecorded" for load in loads):
                with contextlib.suppress(UsageError):  # they may have reached MPI_Init by now
                    earlier, (cluster, world) = cluster, find_cluster(target, slurm)
                    earlier.close()
                    cluster.statuses()
    finally:
        cluster.close()


def _redraw(view: _View) -> None:
    width, height = shutil.get_terminal_size()
    lines = top_lines(*view, height - 1)[: height - 1]
    text = "".join(f"{printable(line)[: width - 1]}\x1b[K\n" for line in lines)
    sys.stdout.write(f"\x1b[H{text}\x1b[J")
    sys.stdout.flush()


def main(arguments: argparse.Namespace) -> int:
    count = min(max(round(arguments.window / _SLICE_SECONDS), 2), _MOST_SLICES)
    views = _views(arguments.target, arguments.slurm, count, arguments.window / count)
    is_terminal = sys.stdout.isatty()
    with contextlib.suppress(KeyboardInterrupt), contextlib.closing(views):
        for number, view in enumerate(views, 1):
            if is_terminal and not arguments.once:
                if number == 1:  # what was on the screen goes to its history
                    sys.stdout.write("\n" * (shutil.get_terminal_size().lines - 1))
                _redraw(view)
            elif number % count == 0:
                height = shutil.get_terminal_size().lines - 2 if is_terminal else None
                show([""] if number > count else [], sys.stdout)
                show(top_lines(*view, height), sys.stdout)
                if arguments.once:
                    return 0
        show(["The job has ended."], sys.stdout)
    return 0
