"""Finds the user's jobs on this node, and the job that a pid belongs to."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ...errors import DamagedError, UsageError
from ...model.launcher_names import DAEMON, LAUNCHER
from .. import procfs
from ..memory.core import Core
from ..memory.space import Space, bare_space, live_space
from ..state.file import NotReadyError, State, StateFile, c_string
from ..state.options import JOB_VARIABLE
from .incidents import Fault, Incident, fault_of, read_incident
from .job_folders import JobFolder, job_folder, job_folders
from .worlds import Member, placements

_RANK_VARIABLES = "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK"
_SIZE_VARIABLES = "OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"
# What names a job that runs without the shim, alike on all its nodes. The first that is set.
_WORLD_VARIABLES = "PMIX_NAMESPACE", "I_MPI_HYDRA_UUID", "PALS_APID", "SLURM_STEP_ID"


@dataclass
class RankProcess:
    rank: int
    pid: int
    start_time: int
    state: State | None = None
    path: Path | None = None
    core: Core | None = None
    fault: Fault | None = None
    overruns: list[Incident] = field(default_factory=list)
    incident_files: list[Path] = field(default_factory=list)
    is_rank: bool = True  # otherwise a plain process, seen only for its crash or overrun
    is_ranks_child: bool = False
    is_in_doubt: bool = False  # of which job it is
    _kept_space: Space | None = None

    @property
    def alive(self) -> bool:
        """A core is of a moment when it was."""
        return bool(self.core) or procfs.is_running(self.pid, self.start_time)

    @property
    def is_crashing(self) -> bool:
        """It has crashed, and waits for its file to go."""
        return any(path.suffix == ".crash" for path in self.incident_files)

    def space(self) -> Space:
        return self.core or self._kept_space or live_space(self.pid)

    @contextlib.contextmanager
    def standing_still(self) -> Iterator[None]:
        """For a block in which it is stopped, so that its mappings are listed only once."""
        self._kept_space = self.space()
        try:
            yield
        finally:
            self._kept_space = None

    def read(self, address: int, size: int) -> bytes:
        return (self.core or bare_space(self.pid)).read(address, size)


@dataclass
class LiveJob:
    """The local processes of one MPI_COMM_WORLD, or their cores."""

    ranks: list[RankProcess]
    folder: JobFolder | None = None
    problems: list[str] = field(default_factory=list)
    name: str = ""  # which tells it from the other jobs of its folder

    @property
    def living(self) -> list[RankProcess]:
        return [rank for rank in self.ranks if rank.alive]

    @property
    def is_in_cores(self) -> bool:
        return any(rank.core for rank in self.ranks)

    @property
    def files(self) -> list[Path]:
        return [path for rank in self.ranks for path in (rank.path, *rank.incident_files) if path]

    @property
    def launcher(self) -> int | None:
        """The nearest process above all its ranks."""
        lines = [list(procfs.ancestors(rank.pid))[1:] for rank in self.living]
        return next(
            (pid for line in lines[:1] for pid in line if all(pid in o for o in lines)), None
        )


def _open_state(path: Path) -> State:
    return State(StateFile(path))


def launcher_rank(environment: Mapping[str, str]) -> int | None:
    text = next((environment[name] for name in _RANK_VARIABLES if name in environment), "")
    return int(text) if text.isdecimal() and len(text) < 10 else None


def launcher_size(environment: Mapping[str, str]) -> int:
    """How many ranks the job has, or 0 if its launcher does not say."""
    text = next((environment[name] for name in _SIZE_VARIABLES if name in environment), "")
    return int(text) if text.isdecimal() and len(text) < 10 else 0


def _process_of(incident: Incident, worlds: dict[str, LiveJob], folder: JobFolder) -> RankProcess:
    origin = incident.origin
    for process in (process for job in worlds.values() for process in job.ranks):
        if (process.pid, process.start_time) == (origin.pid, origin.start_time):
            return process
    name = c_string(origin.world)
    # What a rank starts has the rank's number too.
    siblings = worlds[name].ranks if name in worlds else []
    is_rank = origin.rank >= 0 and all(other.rank != origin.rank for other in siblings)
    name = name if is_rank else f"process {origin.pid} {origin.start_time}"
    process = RankProcess(max(origin.rank, 0), origin.pid, origin.start_time, is_rank=is_rank)
    process.is_ranks_child = origin.rank >= 0 and not is_rank
    worlds.setdefault(name, LiveJob([], folder, name=name)).ranks.append(process)
    return process


def _add_incidents(worlds: dict[str, LiveJob], folder: JobFolder) -> Iterator[str]:
    """Yields the problems."""
    for path in folder.incident_files():
        try:
            incident = read_incident(path)
        except FileNotFoundError:
            continue
        except (DamagedError, OSError) as error:
            yield f"what process {path.name.partition('.')[0]} left cannot be read: {error}"
            continue
        process = _process_of(incident, worlds, folder)
        process.incident_files.append(path)
        if path.suffix == ".overrun":
            process.overruns.append(incident)
        else:
            process.fault = fault_of(incident)


def refresh(job: LiveJob) -> None:
    """Its ranks may have crashed since it was found."""
    if job.folder:
        for process in job.ranks:
            process.incident_files, process.overruns = [], []
        list(_add_incidents({job.name: job}, job.folder))


def jobs_in(folder: JobFolder, open_state: Callable[[Path], State] = _open_state) -> list[LiveJob]:
    """Also those that have ended. A script may start several."""
    named: dict[str, list[tuple[RankProcess, Member]]] = {}
    damaged = []
    for path in folder.state_files():
        try:
            state = open_state(path)
            header = state.header
            rank = RankProcess(max(header.rank, 0), header.pid, header.start_time, state, path)
            member = Member(header.rank, header.size, f"{state.text(header.host)} {path.stem}")
            named.setdefault(state.text(header.world), []).append((rank, member))
        except (NotReadyError, FileNotFoundError):
            continue
        except (DamagedError, OSError) as error:
            pid = path.name.partition(".")[0]
            damaged.append(f"the state of process {pid} cannot be read: {error}")
    worlds: dict[str, LiveJob] = {}
    shared = folder.shared_names()
    for name, group in named.items():
        group.sort(key=lambda pair: pair[0].start_time)
        places = placements([member for _, member in group], name in shared)
        for (rank, _), (suffix, is_in_doubt) in zip(group, places):
            rank.is_in_doubt = is_in_doubt
            worlds.setdefault(name + suffix, LiveJob([], folder, name=name + suffix)).ranks += [
                rank
            ]
    damaged += _add_incidents(worlds, folder)
    jobs = sorted(worlds.values(), key=lambda job: min(rank.start_time for rank in job.ranks))
    for job in jobs:
        job.ranks.sort(key=lambda rank: rank.rank)
    if damaged:
        jobs = jobs or [LiveJob([], folder)]
        jobs[-1].problems += damaged
    return jobs


def _the_rank_among(family: list[tuple[int, int]]) -> int:
    """Wrapper scripts carry a rank's variables, and so do its children. Each has its depth."""
    with_mpi = [one for one in family if len(family) == 1 or live_space(one[1]).has_mpi]
    return (min(with_mpi) if with_mpi else max(family))[1]


def _is_launcher(pid: int) -> bool:
    name = os.path.basename(procfs.executable(pid))
    return bool(LAUNCHER.fullmatch(name) or DAEMON.fullmatch(name))


def _launched_processes() -> Iterable[list[RankProcess]]:
    """Ranks by the launchers' own variables, which finds those without the shim too."""
    numbers = ((pid, launcher_rank(procfs.environment(pid))) for pid in procfs.own_pids())
    # A launcher may itself have been started by another, as one of its ranks.
    ranks = {pid for pid, number in numbers if number is not None and not _is_launcher(pid)}
    worlds: dict[object, dict[int, list[tuple[int, int]]]] = {}
    for pid in sorted(ranks):
        line = list(procfs.ancestors(pid))
        launcher = next((above for above in line if above not in ranks), 0)
        given, inherited = procfs.environment(pid), procfs.environment(launcher)
        rank = launcher_rank(dict(given.items() - inherited.items()))
        rank = (launcher_rank(given) or 0) if rank is None else rank
        world = launcher, given.get("PMIX_NAMESPACE")  # a spawned one has the same launcher
        worlds.setdefault(world, {}).setdefault(rank, []).append((len(line), pid))
    for family in worlds.values():
        chosen = ((rank, procfs.process(_the_rank_among(family[rank]))) for rank in sorted(family))
        yield [RankProcess(rank, found.pid, found.start_time) for rank, found in chosen if found]


def _join(job: LiveJob, launched: list[RankProcess]) -> bool:
    """Adds the ranks that it lacks, if these are of the same job."""
    pids = {rank.pid for rank in launched}
    if not any(rank.pid in pids and rank.is_rank for rank in job.ranks):
        return False
    if any(rank.is_in_doubt for rank in job.ranks):
        return True
    known = {rank.rank for rank in job.ranks}
    job.ranks += [rank for rank in launched if rank.rank not in known]
    job.ranks.sort(key=lambda rank: rank.rank)
    return True


def add_unrecorded(job: LiveJob) -> None:
    """Such as ranks that have not reached MPI_Init."""
    for launched in _launched_processes():
        _join(job, launched)


def live_jobs(unrecorded: bool = True) -> list[LiveJob]:
    """With `unrecorded`, also ranks and whole jobs of which the shim has no readable state."""
    launched = [ranks for ranks in _launched_processes() if ranks] if unrecorded else []
    folders = {folder.path: folder for folder in job_folders()}
    homes = [
        job_folder(Path(procfs.environment(ranks[0].pid).get(JOB_VARIABLE, "/")))
        for ranks in launched
    ]
    folders.update((home.path, home) for home in homes if home)
    recorded = [job for folder in folders.values() for job in jobs_in(folder)]
    jobs = [job for job in recorded if job.living]
    for ranks, home in zip(launched, homes):
        if not any(_join(job, ranks) for job in jobs):
            problems = [p for job in recorded if job.folder == home for p in job.problems]
            given = procfs.environment(ranks[0].pid)
            name = next((given[name] for name in _WORLD_VARIABLES if name in given), "")
            jobs.append(LiveJob(ranks, home, problems, name))
    return jobs


def _belongs(pid: int, job: LiveJob) -> bool:
    return any(pid in procfs.ancestors(rank.pid) for rank in job.living)


def find_job(pid: int | None) -> LiveJob:
    """The job of a launcher, an `mpidbg run` or any rank; without a pid, the user's only job."""
    jobs = live_jobs()
    if pid is None:
        jobs = [job for job in jobs if job.folder] or jobs
        if not jobs:
            raise UsageError(
                "you have no MPI job on this node; start one with `mpidbg run -- mpirun ...`"
            )
    elif not procfs.process(pid):
        raise UsageError(f"there is no process {pid}; `mpidbg ps` lists your jobs")
    else:
        own = [job for job in jobs if any(rank.pid == pid for rank in job.ranks)]
        jobs = own or [job for job in jobs if _belongs(pid, job)]
        if not jobs:
            raise UsageError(
                f"process {pid} is not part of a running MPI job of yours;"
                " `mpidbg ps` lists your jobs"
            )
    if len(jobs) > 1:
        pids = ", ".join(str(rank.pid) for job in jobs for rank in job.living[:1])
        raise UsageError(f"there are {len(jobs)} jobs; name one by a pid: {pids} (see `mpidbg ps`)")
    return jobs[0]
