"""Adds the variables of its line to each floating-point operation that the shim has kept."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..model import Job, Observation
from ..model.numbers import FrameCopy, NumberEscaped, NumberMade, UnsetUsed
from ..model.observations import select
from ..read.symbols import Symbols
from ..read.symbols.scalars import Scalar, value_in

_KINDS = NumberEscaped, NumberMade, UnsetUsed
_MOST_VARIABLES = 8
_PAGE_BYTES = 4096
# Neither members, nor what the statement is about to set.
_READ_NAME = re.compile(r"(?<![\w.%>])([A-Za-z_]\w*)\b(?!\s*=[^=])")


def _values(text: str, scalars: Sequence[Scalar], frame: FrameCopy) -> Iterator[tuple[str, str]]:
    by_name = {scalar.name: scalar for scalar in reversed(scalars)}
    for name in dict.fromkeys(_READ_NAME.findall(text)):
        scalar = by_name.get(name) or by_name.get(name.lower())  # as Fortran's are
        if scalar and (value := value_in(scalar, frame)):
            yield scalar.name, value


def add_line_variables(job: Job, symbols: Symbols) -> None:
    ranks = [rank for rank in job.ranks if rank.trapping.seeks]
    kept = (seen for rank in ranks for seen in rank.all_observed(*_KINDS))
    found = symbols.scalars((s.site, s.arithmetic.frame.depth) for s in kept if s.arithmetic)

    def with_variables(raw: Observation) -> Observation:
        for seen in select([raw], *_KINDS):
            where, frame = seen.site.where, seen.arithmetic and seen.arithmetic.frame
            if frame and where and where.module and not (where.offset - frame.pc) % _PAGE_BYTES:
                values = _values(where.text or "", found.get((seen.site, frame.depth), ()), frame)
                return replace(seen, variables=tuple(values)[:_MOST_VARIABLES])
        return raw

    for rank in ranks:
        rank.observations = list(map(with_variables, rank.observations))
