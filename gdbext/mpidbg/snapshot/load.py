"""Samples the ranks of one node for a while, without stopping any."""

from __future__ import annotations

import contextlib
import itertools
import os
import random
import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence

from ..errors import DamagedError, MpidbgError
from ..model import Frame, Site
from ..model.contract import names_of
from ..model.load import Load, Phase, Place
from ..read import procfs
from ..read.processes.discovery import RankProcess
from ..read.processes.profiling import Profiler, PythonProfiler
from ..read.processes.sampling import RankSampler, Spot, ThreadSamples
from ..read.rank.sites import SiteReader
from ..read.symbols import Symbols

_SAMPLE_SECONDS = 0.005
_CPU_SHARE = 0.05  # of one CPU, which a rank may have to share with us


def _line_of(site: Site) -> Frame | None:
    """Equal for all instructions of a line, and on all ranks."""
    frame = site.where
    return frame._replace(offset=0) if frame and frame.line else frame


class _Watch:
    """One rank while it is sampled."""

    def __init__(self, process: RankProcess, is_profiled: bool) -> None:
        self._process, self._is_profiled = process, is_profiled
        self._before = procfs.usage(process.pid)
        self._sampler: RankSampler | None = None
        self._profilers: dict[int, Profiler | PythonProfiler] = {}
        self._thread: ThreadSamples | None = None  # the one that speaks for the rank
        self._sites: dict[int, Site] = {}
        if process.state and process.alive:
            with contextlib.suppress(DamagedError, OSError):
                process.state.refresh()
                self._sampler = RankSampler(process.pid, process.state)

    def sample(self) -> None:
        if not self._sampler:
            return
        with contextlib.suppress(DamagedError, OSError):
            for thread in self._sampler.sample():
                if self._is_profiled and thread.spot and thread.spot.doing == "computes":
                    self._profiler(thread.tid).note_computing()

    def _profiler(self, tid: int) -> Profiler | PythonProfiler:
        if tid not in self._profilers:
            state, space = self._process.state, self._process.space()
            is_python = state and state.header.python_module
            self._profilers[tid] = (
                PythonProfiler(tid, space) if is_python else Profiler(self._process.pid, tid, space)
            )
        return self._profilers[tid]

    def _phase(self) -> Phase:
        found = procfs.process(self._process.pid)
        if not found or found.start_time != self._process.start_time:
            return "ended"
        if not (self._process.state and self._sampler and self._sampler.threads):
            return "starting" if self._sampler else "unrecorded"
        with contextlib.suppress(DamagedError, OSError):
            self._process.state.refresh()
        phase = names_of("phase").get(self._process.state.header.phase)
        if phase != "running":
            return "finalized" if phase == "finalized" else "starting"
        return "stopped" if found.state in "Tt" else "running"

    def _lines(self, tid: int, symbols: Symbols) -> dict[Frame | None, float]:
        lines: dict[Frame | None, float] = defaultdict(float)
        with contextlib.suppress(MpidbgError, OSError):
            for site, weight in (
                self._profilers[tid].sites(symbols) if tid in self._profilers else ()
            ):
                frame = _line_of(site)
                is_known = frame and frame.function and frame.owner in ("user", "library")
                lines[frame if is_known else None] += weight
        return dict(lines)

    def measure(self, seconds: float) -> Load:
        """At once, so that all ranks' figures are of the same time."""
        after = procfs.usage(self._process.pid) or self._before
        before = self._before or after
        return Load(
            self._process.rank,
            os.uname().nodename,
            self._phase(),
            seconds,
            after.resident if after else 0,
            after.resident - before.resident if after and before else 0,
            after.cpu_seconds - before.cpu_seconds if after and before else 0,
            sum(thread.calls for thread in self._sampler.threads.values()) if self._sampler else 0,
            *({}, {}, {}, {}),
        )

    def collect_sites(self, seconds: float, symbols: Symbols) -> None:
        if self._sampler and self._process.state:
            with contextlib.suppress(DamagedError, OSError):
                thread = self._sampler.busiest_thread(seconds)
                reader = SiteReader(self._process.state, symbols.site)
                spots: list[Spot] = [*thread.spots, *thread.next_calls.values()] if thread else []
                self._sites = {spot.site: reader.site(spot.site) for spot in spots}
                self._thread = thread

    def with_places(self, load: Load, symbols: Symbols) -> Load:
        """Once the sites are resolved."""
        thread = self._thread
        if not thread:
            return load
        places: Counter[Place] = Counter()
        for spot, count in thread.spots.items():
            # A rank that is stopped inside MPI holds the others up as much as one outside.
            doing = "works" if load.phase == "stopped" else spot.doing
            places[self._place(spot._replace(doing=doing))] += count
        return load._replace(
            places=dict(places),
            awaited=dict(thread.awaited),
            next_calls={self._place(a): self._place(b) for a, b in thread.next_calls.items()},
            lines=self._lines(thread.tid, symbols),
        )

    def _place(self, spot: Spot) -> Place:
        return Place(spot.doing, spot.call, _line_of(self._sites[spot.site]))


@contextlib.contextmanager
def _taking_turns() -> Iterator[Iterator[set[int]]]:
    """The CPUs to sample from, one after the other.

    If none is free, each sample takes a CPU from a rank, and the others soon wait for that rank.
    Were it always the same one, we would name it.
    """
    allowed = os.sched_getaffinity(0)
    is_full = procfs.runnable_threads() > len(allowed)
    try:
        yield itertools.cycle([{cpu} for cpu in allowed] if is_full else [allowed])
    finally:
        os.sched_setaffinity(0, allowed)


def sample_load(
    processes: Sequence[RankProcess], symbols: Symbols, seconds: float, profiled: Collection[int]
) -> list[Load]:
    """Only the ranks in `profiled` get `lines`."""
    began = time.monotonic()
    watches = [_Watch(process, process.rank in profiled) for process in processes]
    with _taking_turns() as cpus:
        while True:
            used = time.process_time()
            random.shuffle(watches)
            for watch in watches:
                watch.sample()
            if (left := began + seconds - time.monotonic()) <= 0:
                break
            pause = max(_SAMPLE_SECONDS, (time.process_time() - used) / _CPU_SHARE)
            os.sched_setaffinity(0, next(cpus))
            # At even intervals, the samples could fall in step with the program.
            time.sleep(min(min(pause, seconds / 10) * random.uniform(0.5, 1.5), left))
    seconds = time.monotonic() - began
    loads = [watch.measure(seconds) for watch in watches]
    for watch in watches:
        watch.collect_sites(seconds, symbols)
    symbols.resolve()
    return [watch.with_places(load, symbols) for watch, load in zip(watches, loads)]
