"""Hung jobs of any size, as plain records."""

from mpidbg.model import (
    Arguments,
    Call,
    CallCounter,
    ChannelEnd,
    Comm,
    Frame,
    Job,
    Operand,
    Rank,
    Request,
    Site,
    Thread,
)

WRONG_TAG_SHAPES = "ring", "collective", "wildcards"
SHAPES = *WRONG_TAG_SHAPES, "halo", "mismatch", "funnel"


def _site(function, line, text):
    main = Frame("main", "/home/user/solver.c", 90, "solver", text="step(&grid);")
    return Site([Frame(function, "/home/user/halo.c", line, "solver", text=text), main])


SEND = _site("exchange", 11, "MPI_Isend(edge, n, MPI_DOUBLE, right, step % 50, comm, &request);")
RECEIVE = _site("exchange", 12, "MPI_Recv(ghost, n, MPI_DOUBLE, left, step, comm, &status);")
POST = _site("exchange", 21, "MPI_Irecv(ghost[i], n, MPI_DOUBLE, peer[i], 0, comm, &all[i]);")
WAIT = _site("exchange", 23, "MPI_Waitall(4, all, MPI_STATUSES_IGNORE);")
REDUCE = _site("residual", 40, "MPI_Allreduce(&mine, &all, 1, MPI_DOUBLE, MPI_SUM, comm);")
BROADCAST = _site("residual", 44, "MPI_Bcast(&limit, 1, MPI_DOUBLE, 0, comm);")
REPORT = _site("report", 50, "MPI_Ssend(&result, 1, MPI_DOUBLE, 0, 0, comm);")
_DOUBLE = {
    "least_bytes": 8,
    "most_bytes": 8,
    "first_bytes": 8,
    "last_bytes": 8,
    "signature": "MPI_DOUBLE/8*1",
}
_STEPS = 9  # that all ranks have completed


def _messages(world, kind, peer, times, site, **more):
    return CallCounter(kind, 1, peer, 0, times, site, last=times, comm=world, **_DOUBLE, **more)


def _collectives(world, first, last, site=REDUCE, call="MPI_Allreduce", root=-1):
    more = {"first": first, "last": last, "comm": world, "comm_size": world.size}
    return CallCounter("collective", 1, root, 3, last - first + 1, site, call, **_DOUBLE, **more)


def _double(peer):
    return Operand(peer, peer, 0, 4096, 1, None, 8)


def _in_collective(world, *counters):
    """These functions return a rank's call, its requests and its counters."""
    latest = counters[-1]
    arguments = Arguments(world, Operand(bytes=8), counter=latest, ordinal=latest.last)
    return Call(latest.call, arguments, latest.site, "running"), [], list(counters)


def _reducing(world):
    return _in_collective(world, _collectives(world, 1, _STEPS + 1))


def _with_wrong_tag(world, left, right, source):
    call = Call("MPI_Recv", Arguments(world, recv=Operand(source, left, 50)), RECEIVE, "running")
    counters = [
        _collectives(world, 1, _STEPS),
        _messages(world, "send", right, 2, SEND),
        _messages(world, "recv", left, 1, RECEIVE),
    ]
    return call, [Request(1, "MPI_Isend", Arguments(world, _double(right)), SEND)], counters


def _ring(world, number, left, right):
    """All ranks wait for their neighbours."""
    return _with_wrong_tag(world, left, right, left)


def _wildcards(world, number, left, right):
    """All ranks wait for anyone."""
    return _with_wrong_tag(world, left, right, "any")


def _collective(world, number, left, right):
    """Two ranks wait for each other, and the rest for them."""
    return _with_wrong_tag(world, *[1 - number] * 3) if number < 2 else _reducing(world)


def _halo(world, number, left, right):
    """Each rank has two sends and two receives pending, and has sent left with the wrong tag."""
    before, after = ChannelEnd(_STEPS, horizon=_STEPS), ChannelEnd(_STEPS + 1, horizon=_STEPS + 1)
    wrong = _messages(world, "send", left, 1, SEND, end=ChannelEnd(1, horizon=1))._replace(tag=1)
    counters = [
        _collectives(world, 1, _STEPS),
        *(_messages(world, "recv", peer, _STEPS, POST, end=before) for peer in (left, right)),
        _messages(world, "send", right, _STEPS + 1, SEND, end=after),
        _messages(world, "send", left, _STEPS, SEND, end=before),
        wrong,
    ]
    posts = [
        *(("MPI_Irecv", Arguments(world, recv=_double(peer)), POST) for peer in (left, right)),
        ("MPI_Isend", Arguments(world, _double(right), ordinal=_STEPS + 1), SEND),
        ("MPI_Isend", Arguments(world, _double(left)._replace(tag=1), ordinal=1), SEND),
    ]
    requests = [Request(at, *post, awaited_by=1) for at, post in enumerate(posts, 1)]
    call = Call("MPI_Waitall", Arguments(), WAIT, "running", request=1, request_count=len(posts))
    return call, requests, counters


def _mismatch(world, number, left, right):
    """One rank in a thousand broadcasts where the others reduce."""
    if number % 1000:
        return _reducing(world)
    odd = _collectives(world, _STEPS + 1, _STEPS + 1, BROADCAST, "MPI_Bcast", root=0)
    return _in_collective(world, _collectives(world, 1, _STEPS), odd)


def _funnel(world, number, left, right):
    """All ranks send to the first, which has gone on to a collective."""
    if not number:
        return _reducing(world)
    call = Call("MPI_Ssend", Arguments(world, _double(0), ordinal=1), REPORT, "running")
    return call, [], [_collectives(world, 1, _STEPS), _messages(world, "send", 0, 1, REPORT)]


_MAKERS = dict(zip(SHAPES, (_ring, _collective, _wildcards, _halo, _mismatch, _funnel)))


def hung_job(size, shape):
    world = Comm("intra", 1, (range(size),), given_name="MPI_COMM_WORLD")

    def rank(number):
        neighbours = (number - 1) % size, (number + 1) % size
        call, requests, counters = _MAKERS[shape](world, number, *neighbours)
        records = {"threads": [Thread(1, [call])], "requests": requests, "counters": counters}
        return Rank(number, 1, world_size=size, quiet=1, **records)

    return Job([*map(rank, range(size))])
