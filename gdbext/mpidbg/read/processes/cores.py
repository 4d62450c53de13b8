"""Makes one job of the cores of its ranks."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence

from ...errors import DamagedError, UnreadableError
from ..memory.core import Core
from ..state.file import NotReadyError, State
from ..state.mapped import MappedState
from .discovery import LiveJob, RankProcess, launcher_rank
from .incidents import fault_in

MOST_CORES = 4096


def _state_in(core: Core, problems: list[str]) -> State | None:
    source = MappedState(core)
    try:
        return State(source) if source.regions else None
    except (UnreadableError, NotReadyError):
        if not core.cut_off:
            problems.append(f"{core.path} lacks the shim's state; `mpidbg run --cores` includes it")
    except DamagedError as error:
        problems.append(f"the state in {core.path} cannot be read: {error}")
    return None


def _mismatches(core: Core) -> Iterator[str]:
    for module, elf, _ in core.images():
        if elf is None and module.build_id and "libmpidbg" not in module.path:
            fate = "was rebuilt after the job started" if os.path.exists(module.path) else "is gone"
            if module == core.program or os.path.exists(module.path):
                yield f"{module.path} {fate}, so its lines are unknown"


def _process_in(core: Core, problems: list[str]) -> RankProcess:
    problems += filter(None, [core.cut_off, *_mismatches(core)])
    state = _state_in(core, problems)
    rank = state.header.rank if state else launcher_rank(core.environment)
    number = -1 if rank is None else rank
    return RankProcess(number, core.pid, 0, state, core=core, fault=fault_in(core))


def job_of_cores(paths: Sequence[str]) -> LiveJob:
    """One that cannot be read is named among its problems, unless it is the only one."""
    if len(paths) > MOST_CORES:
        raise DamagedError(f"{len(paths)} cores are past the limit of {MOST_CORES}; name fewer")
    job = LiveJob([])
    for path in dict.fromkeys(paths):
        try:
            job.ranks.append(_process_in(Core(path), job.problems))
        except DamagedError as error:
            job.problems.append(str(error))
        except OSError as error:
            job.problems.append(f"cannot read {path}: {error.strerror}")
    if not job.ranks:
        raise DamagedError(job.problems[0])
    taken: dict[int, RankProcess] = {}
    for process in sorted(job.ranks, key=lambda process: process.rank < 0):
        if process.rank < 0:  # a plain program
            process.rank = next(number for number in range(MOST_CORES) if number not in taken)
        first = taken.setdefault(process.rank, process)
        if first is not process and first.core and process.core:
            job.problems.append(
                f"{process.core.path} is left out: {first.core.path} is rank {first.rank} too"
            )
    job.ranks = [taken[number] for number in sorted(taken)]
    job.problems = list(dict.fromkeys(job.problems))
    return job
