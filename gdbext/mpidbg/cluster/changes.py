"""Counts that tell cheaply whether a job has done anything new since it was last analysed."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from ..model.contract import names_of
from ..read.races.log import log_counts
from ..read.state.file import State

# What the shim notes of correct programs too.
_NO_FAULTS = (
    "given_buffer",
    "given_array",
    "given_output",
    "fortran_call",
    "live_handles",
    "reset_handle",
    "large_tag",
    "oversized",
    "fitted",
    "returned_error",
    "late_call",
    "window_memory_freed",
    "number_made",
    "number_carried",
)


class ChangeCounts(NamedTuple):
    """Sums over some ranks, which stay the same while those only repeat themselves."""

    ranks: int = 0
    changes: int = 0
    sites: int = 0
    findings: int = 0  # of the shim's own, that may be errors
    records: int = 0  # which a reading takes its time by
    logs: int = 0  # ranks that have logged anything

    @classmethod
    def total(cls, parts: Iterable[ChangeCounts | None]) -> ChangeCounts:
        return cls(*map(sum, zip(*filter(None, parts))))


class RankSample(NamedTuple):
    """The counts of one rank, and how far its findings have been read."""

    counts: ChangeCounts
    findings_read: int


def sample_rank(state: State, before: RankSample | None) -> RankSample:
    changes = state.novelty()
    if before and before.counts.changes == changes:
        return before
    first, findings = (before.findings_read, before.counts.findings) if before else (1, 0)
    last = state.used("observations")
    for index in range(first, last):
        kind = state.record("observations", index).kind
        if not kind:  # it is being written
            return RankSample(ChangeCounts(1, -1, state.used("sites"), findings), index)
        findings += names_of("observation_kind").get(kind) not in _NO_FAULTS
    records = sum(map(state.used, ("counters", "requests", "observations", "comms", "datatypes")))
    logs = int(log_counts(state).written > 0)
    return RankSample(
        ChangeCounts(1, changes, state.used("sites"), findings, records, logs), max(first, last)
    )
