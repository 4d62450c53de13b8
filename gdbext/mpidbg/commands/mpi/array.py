"""`mpi array`."""

from __future__ import annotations

import contextlib
import math
from argparse import Namespace
from collections.abc import Callable, Mapping

import gdb

from ...analysis.arrays.placing import parse_grid, place_ranks
from ...cluster.arrays import summarize_arrays
from ...errors import MpidbgError, UsageError
from ...model import Job
from ...model.picture import Picture, Scale
from ...phrases import in_units
from ...rankset import name_ranks
from ...read.arrays.lazy import LazyArray
from ...render.arrays import Summed, summary_lines
from .. import session
from ..arguments import Parser
from ..arrays.files import output_path, painter, picture_path, planes_to_draw, save_archive
from ..arrays.search import layouts_of
from ..base import Command
from ..console import show

_MOST_BYTES_DRAWN = 2 << 30


def _limits(text: str) -> tuple[float, float]:
    with contextlib.suppress(ValueError):
        low, high = map(float, text.split(":"))
        if 0 < high - low < math.inf:
            return low, high
    raise UsageError(f"'{text}' is not a range of values; write it like 0:1e-3")


def _summaries(attached: session.Session, arguments: Namespace) -> dict[int, Summed | str]:
    ranks = attached.rank_numbers(arguments.ranks)
    alive = {process.rank for process in attached.statuses() if process.alive}
    found = attached.ask_by_rank(layouts_of, ranks, arguments.expression, arguments.frame)
    layouts = {rank: one for rank, one in found.items() if not isinstance(one, str)}
    results: dict[int, Summed | str] = {
        rank: "not attached" if rank in alive else "has ended" for rank in ranks
    }
    results.update((rank, one) for rank, one in found.items() if isinstance(one, str))
    for rank, summary in summarize_arrays(attached.cluster, attached.world, layouts).items():
        results[rank] = summary if isinstance(summary, str) else (layouts[rank], summary)
    return results


def _plot(
    job: Job, summed: Mapping[int, Summed], arguments: Namespace, paint: Callable[[Picture], None]
) -> str:
    layouts, plane = planes_to_draw(summed)
    size = sum(layout.size * layout.element.copied.size for layout in layouts.values())
    if size > _MOST_BYTES_DRAWN:
        raise MpidbgError(
            f"{in_units(size)} is past the limit of {in_units(_MOST_BYTES_DRAWN)} for a picture;"
            " take a section with a step"
        )
    arrays = {
        rank.rank: LazyArray.copying(layouts[rank.rank], rank.access.copy_array)
        for rank in job.ranks
        if rank.access and rank.rank in layouts
    }
    sampled = {rank: array.in_bands() for rank, array in arrays.items()}
    placement = place_ranks(job.ranks, sampled, arguments.grid)
    title = ": ".join(filter(None, [arguments.expression, plane]))
    scale = Scale(arguments.log, arguments.range)
    paint(Picture(title, {**arrays}, placement, scale))
    return f"Drew {arguments.plot}: {'; '.join(filter(None, [plane, str(placement)]))}."


class ArrayCommand(Command):
    """Sum up, save or draw an array of every rank."""

    name = "array"
    completer = gdb.COMPLETE_EXPRESSION

    def add_arguments(self, parser: Parser) -> None:
        parser.add_ranks()
        parser.add_argument(
            "-f", "--frame", metavar="FUNCTION", help="Start the search there, as in `mpi all`."
        )
        parser.add_argument(
            "--save",
            type=output_path,
            metavar="FILE.npz",
            help="Write the arrays to a numpy archive, as `rank0`, `rank1` and so on.",
        )
        parser.add_argument(
            "--plot",
            type=picture_path,
            metavar="FILE.png",
            help="Draw the arrays of all ranks on one scale, with NaNs marked.",
        )
        parser.add_argument(
            "--log", action="store_true", help="Draw magnitudes, on a logarithmic scale."
        )
        parser.add_argument(
            "--range",
            type=_limits,
            metavar="LOW:HIGH",
            help="Make the scale run between these values, and not between the extremes.",
        )
        parser.add_argument(
            "--grid",
            type=parse_grid,
            metavar="GRID",
            help="Draw this many ranks along each subscript, written like 4x2.",
        )
        parser.add_argument(
            "expression",
            metavar="EXPRESSION",
            help="EXPRESSION is an array, a `std::vector` or a numpy array. It can also be"
            " `pointer@count`, `pointer@[ny][nx]`, a section such as `u[1:-1][:]` or `a(2:5,:)`,"
            " or a component such as `p[:].x` or `p%x`.",
        )

    def run(self, arguments: Namespace) -> None:
        if not arguments.plot and (arguments.log or arguments.range or arguments.grid):
            raise UsageError("--log, --range and --grid need --plot")
        if arguments.log and arguments.range and arguments.range[0] <= 0:
            raise UsageError("a logarithmic range must start above 0")
        attached = session.required()
        with painter(arguments.plot) if arguments.plot else contextlib.nullcontext() as paint:
            self._run(attached, arguments, paint)

    def _run(
        self,
        attached: session.Session,
        arguments: Namespace,
        paint: Callable[[Picture], None] | None,
    ) -> None:
        results = _summaries(attached, arguments)
        show(summary_lines(results))
        if not (arguments.save or arguments.plot):
            return
        summed = {rank: one for rank, one in results.items() if not isinstance(one, str)}
        if not summed:
            raise MpidbgError("no rank has that array, so no file was written")
        job = attached.read()
        if arguments.save:
            arrays = (
                (rank.rank, summed[rank.rank][0], rank.access.copy_array)
                for rank in job.ranks
                if rank.access and rank.rank in summed
            )
            save_archive(arguments.save, arrays)
            show([f"Saved {name_ranks(summed)} in {arguments.save}."])
        if paint:
            show([_plot(job, summed, arguments, paint)])
