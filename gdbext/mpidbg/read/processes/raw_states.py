"""Finds and opens the states that `mpidbg dump` is given."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path

from ...errors import DamagedError, UsageError
from ...model.secrets import WITHHELD, Secrets
from ..memory.core import Core, is_core
from ..state.file import Source, StateFile
from ..state.mapped import MappedState
from ..state.raw import RawState
from .discovery import RankProcess, find_job
from .secrets import recorded_entries, variables_of


def _files_of_job(pid: int | None) -> list[Path]:
    """By their names, since discovery leaves out a state whose header is damaged."""
    job = find_job(pid)
    pids = {str(rank.pid) for rank in job.ranks}
    files = job.folder.state_files() if job.folder else []
    if own := [path for path in files if path.name.partition(".")[0] in pids]:
        return own
    raise UsageError("that job has no state on this node; start it with `mpidbg run`")


def state_paths(words: Sequence[str]) -> Iterator[Path]:
    """Of state files and cores. The words are a pid, or files and folders."""
    if not words or (len(words) == 1 and re.fullmatch("[0-9]{1,10}", words[0])):
        yield from _files_of_job(int(words[0]) if words else None)
        return
    for path in map(Path, words):
        if path.is_file():
            yield path
        elif not path.is_dir():
            raise UsageError(f"'{path}' is not a pid and not a file; `mpidbg ps` lists your jobs")
        elif inside := sorted({*path.glob("*.state"), *path.glob("*core*")}):
            yield from inside
        else:
            raise UsageError(f"there is no state and no core in {path}")


def _mask_for(
    state: RawState, core: Core | None, complain: Callable[[str], None]
) -> Callable[[str], str]:
    try:
        list(recorded_entries(state))
    except DamagedError:
        complain(
            "its copy of the environment is damaged, so texts that may be secrets are withheld"
        )
        return lambda text: text if re.fullmatch(r"MPI_\w+", text) else WITHHELD
    header = state.header
    process = RankProcess(header.rank, header.pid, header.start_time, state, core=core)
    return Secrets([*os.environ.items(), *variables_of(process)]).mask


def open_raw_state(path: Path, complain: Callable[[str], None]) -> RawState:
    """Its texts have their secrets masked, as in a report."""
    source: Source = StateFile(path.resolve())
    core = Core(str(path)) if is_core(source.read(0, 64)) else None
    if core:
        source = MappedState(core)
        if not source.regions:
            raise DamagedError("it lacks the shim's state; `mpidbg run --cores` includes that")

    state = RawState(source, complain)
    state.mask = cache(_mask_for(state, core, complain))
    return state
