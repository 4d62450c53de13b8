"""Everything that one rank's Open MPI holds."""

from __future__ import annotations

from ...errors import DamagedError
from ...model.internals import Damage, Internals, Message
from ..memory.space import Space
from .comms import Comms, own_name, world_size
from .envelopes import Directory
from .fifos import SharedMemory
from .library import Library
from .memory import Memory
from .objects import other_requests
from .requests import Requests

_THREAD_MULTIPLE = 3
_ATTEMPTS = 4
_GLANCES = 100


def _outgoing(message: Message, rank: int, directory: Directory) -> Message:
    comm = directory.sent_on(message)
    named = message._replace(comm=comm.name, identity=comm.identity) if comm else message
    return named._replace(source=rank)


def _read_structures(library: Library, found: Internals) -> Internals:
    memory, layout = library.memory, library.base_layout()
    job, rank = own_name(library, layout)
    library.check_pml(layout)
    comms, shared = Comms(library, layout, job), SharedMemory(library, layout)
    requests = Requests(library, layout, comms)
    # Against the way that messages go, so that a running rank shows none of them twice.
    comms.read()
    pending = requests.pending()
    shared.read()
    directory = Directory(comms.by_address.values())
    incoming = *comms.unexpected, *shared.incoming
    backlog = [_outgoing(message, rank, directory) for message in shared.backlog]
    with memory.part():
        backlog += requests.deferred()
    with memory.part():
        found = found._replace(size=world_size(library, layout))
    with memory.part():
        found = found._replace(other_requests=other_requests(library))
    return found._replace(
        rank=rank,
        thread_multiple=library.integer("ompi_mpi_thread_provided") == _THREAD_MULTIPLE,
        node=shared.node,
        local_rank=shared.local_rank,
        fifo=shared.fifo,
        comms=tuple(comms.by_address.values()),
        requests=tuple(pending),
        messages=tuple(directory.received(message, rank) for message in incoming),
        backlog=tuple(backlog),
    )


def _read_once(space: Space, stopped: bool) -> tuple[Internals, Memory | None]:
    """With the walk, if another might go better."""
    found = Internals(stopped=stopped)
    try:
        library = Library(space)
        found = found._replace(version=library.version, phase=library.phase)
        with library.memory.part():
            found = _read_structures(library, found)
    except (DamagedError, OSError) as error:
        return found._replace(problem=str(error)), None
    memory = library.memory
    if found.phase == "finalizing" and (memory.problems or memory.damage):
        apart = "it is in MPI_Finalize, which takes these structures apart"
        return Internals(apart, found.version, found.phase, found.rank, found.size, stopped), None
    damaged = "its structures are damaged, so the rest may be incomplete" if memory.damage else None
    problem = damaged or next(iter(memory.problems), None)
    return found._replace(problem=problem, damage=tuple(memory.damage.values())), memory


def _stays(damage: Damage, walk: Memory) -> bool:
    """Whether the word, and the pointer that led to it, are still what they were."""
    words = [(damage.address, damage.value), *filter(None, [walk.leads.get(damage.address)])]
    try:
        return all(walk.word(at) == value for _ in range(_GLANCES) for at, value in words)
    except DamagedError:
        return False


def read_internals(space: Space, stopped: bool = False) -> Internals:
    """Never raises. Say `stopped` for a core too.

    A running rank can free what we are about to read, so there damage counts only if it stays.
    """
    found, walk = _read_once(space, stopped)
    confirmed = set(found.damage)
    for _ in range(0 if stopped else _ATTEMPTS):
        if not walk or not found.problem:
            break
        confirmed = {damage for damage in confirmed if _stays(damage, walk)}
        found, walk = _read_once(space, stopped)
        confirmed &= set(found.damage)
    if found.damage and not confirmed:
        found = found._replace(problem="it kept changing while it was read; stop it first")
    return found._replace(damage=tuple(damage for damage in found.damage if damage in confirmed))
