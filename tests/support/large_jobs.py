"""Hung jobs of any size, as plain records."""

from mpidbg.model import (
    Arguments,
    Call,
    CallCounter,
    Comm,
    Frame,
    Job,
    Operand,
    Rank,
    Request,
    Site,
    Thread,
)

SHAPES = "ring", "collective", "wildcards"


def _site(function, line, text):
    main = Frame("main", "/home/user/solver.c", 90, "solver", text="step(&grid);")
    return Site([Frame(function, "/home/user/halo.c", line, "solver", text=text), main])


SEND = _site("exchange", 11, "MPI_Isend(edge, n, MPI_DOUBLE, right, step % 50, comm, &request);")
RECEIVE = _site("exchange", 12, "MPI_Recv(ghost, n, MPI_DOUBLE, left, step, comm, &status);")
REDUCE = _site("residual", 40, "MPI_Allreduce(&mine, &all, 1, MPI_DOUBLE, MPI_SUM, comm);")
DOUBLES = "MPI_DOUBLE/8*1"


def hung_job(size, shape):
    """In a ring all ranks wait for their neighbours; with wildcards, for anyone. In a collective,
    two ranks wait for each other, and the rest for them."""
    world = Comm("intra", 1, (range(size),), given_name="MPI_COMM_WORLD")
    sizes = {
        "least_bytes": 8,
        "most_bytes": 8,
        "last_bytes": 8,
        "signature": DOUBLES,
        "comm": world,
    }
    ranks = []
    for number in range(size):
        pair = shape == "collective" and number < 2
        left, right = (1 - number,) * 2 if pair else ((number - 1) % size, (number + 1) % size)
        reducing = shape == "collective" and not pair
        count = 9 + reducing
        reduce = CallCounter(
            "collective",
            1,
            -1,
            3,
            count,
            REDUCE,
            "MPI_Allreduce",
            last=count,
            comm_size=size,
            **sizes,
        )
        counters, requests = [reduce], []
        if reducing:
            call = Call(
                "MPI_Allreduce",
                Arguments(world, Operand(bytes=8), counter=reduce, ordinal=count),
                REDUCE,
                "running",
            )
        else:
            source = "any" if shape == "wildcards" else left
            call = Call(
                "MPI_Recv", Arguments(world, recv=Operand(source, left, 50)), RECEIVE, "running"
            )
            counters += [
                CallCounter("send", 1, right, 0, 2, SEND, last=2, **sizes),
                CallCounter("recv", 1, left, 0, 1, RECEIVE, **sizes),
            ]
            requests.append(
                Request(
                    1,
                    "MPI_Isend",
                    Arguments(world, Operand(right, right, 0, 4096, 1, None, 8)),
                    SEND,
                )
            )
        threads = [Thread(1, [call])]
        ranks.append(
            Rank(
                number,
                1,
                world_size=size,
                threads=threads,
                requests=requests,
                counters=counters,
                quiet=1,
            )
        )
    return Job(ranks)
