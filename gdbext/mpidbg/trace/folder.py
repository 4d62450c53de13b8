"""A trace as users name it: a folder with a file for each rank, and two about the whole run."""

from __future__ import annotations

import hashlib
import json
import math
import os
import re
import shlex
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, get_args

from ..errors import DamagedError, MpidbgError, UsageError
from ..model import Frame, Owner, Site
from ..model.secrets import Secrets
from ..output import check_writable, write_private
from ..phrases import counted
from ..rankset import fold, name_ranks
from ..read.symbols import Symbols
from .rank_file import RankTrace, Stack

_RANK_FILE = re.compile(r"job([1-9]\d{0,5})\.rank(0|[1-9]\d{0,6})\.trace")
_RUN_FILE, _LINES_FILE = "run.json", "lines.json"
INFERRED = ".inferred"  # after the name of a rank's file: see pending.py
_LARGEST_JSON = 1 << 28
_DAMAGE = ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError
# The keys of a frame in lines.json, which are stored and so stay as they are.
_FRAME_KEYS: dict[str, tuple[type, ...]] = {
    "function": (str, type(None)),
    "file": (str, type(None)),
    "line": (int, type(None)),
    "module": (str, type(None)),
    "offset": (int,),
    "owner": (str,),
    "text": (str, type(None)),
}

_T = TypeVar("_T")


class Run(NamedTuple):
    command: Sequence[str] = ()
    directory: str = ""
    seconds: float | None = None  # once it has ended


def prepare_folder(folder: str) -> None:
    """Before a job starts. An earlier trace may be last week's, so it is never replaced."""
    try:
        os.makedirs(folder, 0o700, exist_ok=True)
    except OSError as error:
        raise UsageError(f"cannot make the folder {folder}: {error.strerror}") from error
    if is_trace(folder):
        raise UsageError(f"{folder} already holds a trace; remove it, or name another folder")
    check_writable(os.path.join(folder, _RUN_FILE))


def _is_ours(name: str) -> bool:
    return name in (_RUN_FILE, _LINES_FILE) or bool(
        _RANK_FILE.fullmatch(name.removesuffix(INFERRED))
    )


def is_trace(folder: str) -> bool:
    return os.path.isdir(folder) and any(map(_is_ours, os.listdir(folder)))


def clear_folder(folder: str) -> None:
    for name in filter(_is_ours, os.listdir(folder)):
        os.unlink(os.path.join(folder, name))


def write_run(folder: str, command: Sequence[str], seconds: float | None = None) -> None:
    shown = Secrets(os.environ.items()).mask_command(command)
    facts = {"command": shown, "directory": os.getcwd(), "seconds": seconds}
    write_private(os.path.join(folder, _RUN_FILE), [json.dumps(facts, indent=1), "\n"])


def _digest(stack: Stack) -> str:
    native = [[one.module.path if one.module else "", one.offset] for one in stack.addresses]
    text = json.dumps([native, [[one.file, one.line] for one in stack.python]])
    return hashlib.blake2b(text.encode(), digest_size=12).hexdigest()


def _frame(stored: Any) -> Frame:
    values = {key: stored[key] for key in _FRAME_KEYS}
    is_sound = all(isinstance(values[key], types) for key, types in _FRAME_KEYS.items())
    if not is_sound or values["owner"] not in get_args(Owner):
        raise ValueError("that is no frame")
    return Frame(**values)


def _sites(lines: Any, stacks: Iterable[Stack]) -> dict[Stack, Site]:
    frames = [*map(_frame, lines["frames"])]
    found = ((stack, lines["stacks"].get(_digest(stack))) for stack in stacks)
    return {stack: Site([frames[i] for i in own]) for stack, own in found if own}


def _run(facts: Any) -> Run:
    seconds = facts["seconds"] and float(facts["seconds"])
    if seconds and not 0 < seconds < math.inf:
        raise ValueError("that is no duration")
    return Run([*map(os.fspath, facts["command"])], os.fspath(facts["directory"]), seconds)


class Trace:
    def __init__(self, folder: str, name: str = "", checks_events: bool = True) -> None:
        """`name` is for messages."""
        self.folder, self.name = folder, name or folder
        self.jobs: dict[int, dict[int, RankTrace]] = defaultdict(dict)  # the ranks of each
        self._problems: list[tuple[int, int, str]] = []
        self._notes: list[str] = []
        try:
            names = sorted(os.listdir(folder))
        except OSError as error:
            raise UsageError(f"cannot read the trace {self.name}: {error.strerror}") from error
        for match in filter(None, map(_RANK_FILE.fullmatch, names)):
            self._add(int(match[1]), int(match[2]), Path(folder, match[0]), checks_events)

    def _add(self, job: int, rank: int, path: Path, checks_events: bool) -> None:
        try:
            trace = RankTrace(path, checks_events)
            other = next(iter(self.jobs.get(job, {}).values()), trace)
            if (trace.rank, trace.size) != (rank, other.size):
                raise DamagedError(
                    f"it is that of rank {trace.rank} of {trace.size}, of another run"
                )
        except (DamagedError, OSError) as error:
            cause = getattr(error, "strerror", error)
            self._problems.append((job, rank, f"cannot be read: {cause}"))
            return
        self.jobs[job][rank] = trace
        if trace.cause:
            self._problems.append((job, rank, f"ends early: {trace.cause}"))
        if trace.has_threads:
            self._problems.append((job, rank, "leaves out the calls of all but its first thread"))

    def size_of(self, job: int) -> int:
        return next(iter(self.jobs[job].values())).size

    def problems(self) -> list[str]:
        """One line for each."""
        named = {(job, rank) for job, rank, _ in self._problems}
        problems = self._problems + [
            (job, rank, "is missing")
            for job, ranks in self.jobs.items()
            for rank in range(self.size_of(job))
            if rank not in ranks and (job, rank) not in named
        ]
        lines = []
        for (job, text), ranks in fold((rank, (job, text)) for job, rank, text in problems).items():
            of_job = f" of job {job}" if job > 1 or len(self.jobs) > 1 else ""
            lines.append(f"in {self.name}, the trace of {name_ranks(ranks)}{of_job} {text}")
        more = [f"{counted(len(lines) - 5, 'more problem')} in {self.name}"] if lines[5:] else []
        return [*lines[:5], *more, *self._notes]

    def require_ranks(self) -> None:
        if not self.jobs and self._problems:
            raise MpidbgError(self.problems()[0])
        if not self.jobs:
            raise UsageError(f"{self.name} holds no trace; make one with `mpidbg run --trace`")

    def _stored(self, name: str, convert: Callable[[Any], _T], otherwise: _T) -> _T:
        """One of the JSON files, which a trace can do without."""
        path = os.path.join(self.folder, name)
        try:
            with open(path, "rb") as file:
                return convert(json.loads(file.read(_LARGEST_JSON)))
        except FileNotFoundError:
            pass
        except (OSError, *_DAMAGE) as error:
            cause = getattr(error, "strerror", "it is damaged")
            self._notes.append(f"{os.path.join(self.name, name)} cannot be read: {cause}")
        return otherwise

    @cached_property
    def run(self) -> Run:
        return self._stored(_RUN_FILE, _run, Run())

    def replay_command(self, *options: str) -> str:
        """For a shell: the run again, under gdb."""
        is_here = self.run.directory in ("", os.getcwd())
        folder = self.name if is_here else os.path.abspath(self.folder)
        words = ["mpidbg", "attach", "--replay", folder, *options, "--"]
        command = f"{shlex.join(words)} {shlex.join(self.run.command) or 'COMMAND...'}"
        return command if is_here else f"cd {shlex.quote(self.run.directory)} && {command}"

    def _stacks(self) -> set[Stack]:
        ranks = (trace for job in self.jobs.values() for trace in job.values())
        return {shape.stack for trace in ranks for shape in trace.shapes}

    @cached_property
    def sites(self) -> dict[Stack, Site]:
        """As they were saved, or else from the binaries, if those are still the same."""
        stacks, symbols = self._stacks(), Symbols()
        sites = self._stored(_LINES_FILE, lambda lines: _sites(lines, stacks), dict[Stack, Site]())
        sites.update({stack: symbols.site(*stack) for stack in stacks - sites.keys()})
        symbols.resolve()
        return sites

    def save_lines(self) -> None:
        """While the binaries and the sources are still those of the run."""
        frames: dict[Frame, int] = {}
        stacks = {
            _digest(stack): [frames.setdefault(frame, len(frames)) for frame in site]
            for stack, site in self.sites.items()
        }
        stored = [{key: getattr(frame, key) for key in _FRAME_KEYS} for frame in frames]
        text = json.dumps({"frames": stored, "stacks": stacks})
        write_private(os.path.join(self.folder, _LINES_FILE), [text, "\n"])

    def rank_traces(self) -> Iterator[tuple[int, RankTrace]]:
        """With the number of its job."""
        for job, ranks in sorted(self.jobs.items()):
            yield from ((job, ranks[rank]) for rank in sorted(ranks))
