"""A reference MPI: runs small communication programs, and shows their state as the shim would."""

from dataclasses import dataclass

from mpidbg.analysis import analyse
from mpidbg.model import Arguments, Call, CallCounter, Comm, Job, Operand, Rank, Request, Thread

ANY = -1
WAITS = {"waitall": "MPI_Waitall", "waitany": "MPI_Waitany"}
NAMES = {
    "send": "MPI_Send",
    "ssend": "MPI_Ssend",
    "isend": "MPI_Issend",
    "recv": "MPI_Recv",
    "irecv": "MPI_Irecv",
    "probe": "MPI_Probe",
}


def random_programs(generator, size, wildcards):
    """Lists of (operation, peer, tag). Written to run through, and then often damaged."""
    programs = [[] for _ in range(size)]
    for _ in range(generator.randint(1, 8)):
        if generator.random() < 0.15:
            for program in programs:
                program.append(("barrier", 0, 0))
            continue
        source, target = generator.sample(range(size), 2)
        tag = generator.randrange(2)
        pattern = [ANY if wildcards and generator.random() < 0.3 else x for x in (source, tag)]
        programs[source].append((generator.choice(["send", "ssend", "isend"]), target, tag))
        programs[target] += [("probe", *pattern)] if generator.random() < 0.1 else []
        programs[target].append((generator.choice(["recv", "irecv"]), *pattern))
        if generator.random() < 0.4:
            programs[generator.choice([source, target])].append(
                (generator.choice(list(WAITS)), 0, 0)
            )
    for program in generator.sample(programs, generator.randint(0, 2)):
        if program:
            moved = program.pop(generator.randrange(len(program)))
            if generator.random() < 0.6:
                program.insert(generator.randint(0, len(program)), moved)
    return [[*program, ("waitall", 0, 0)] for program in programs]


@dataclass(eq=False)
class Transfer:
    rank: int
    operation: str
    peer: int
    tag: int
    number: int
    ordinal: int = 0
    partner: "Transfer | None" = None

    def accepts(self, send):
        return (
            send.peer == self.rank and self.peer in (ANY, send.rank) and self.tag in (ANY, send.tag)
        )

    @property
    def is_done(self):
        return self.operation == "send" or self.partner is not None


class Simulation:
    """MPI_Send is always buffered; the other sends never are."""

    def __init__(self, programs):
        self.programs = programs
        self.size = len(programs)
        self.places = [0] * self.size
        self.inside = [None] * self.size  # the transfer or collective that it has entered
        self.requests = [[] for _ in programs]
        self.barriers = [0] * self.size
        self.sent, self.received = {}, {}
        self._unmatched_sends, self._unmatched_receives = [], []
        self._numbers = 0

    def is_finished(self, rank):
        return self.places[rank] == len(self.programs[rank])

    def _post(self, rank, operation, peer, tag):
        self._numbers += 1
        transfer = Transfer(rank, operation, peer, tag, self._numbers)
        if "send" in operation:
            transfer.ordinal = self.sent[rank, peer, tag] = self.sent.get((rank, peer, tag), 0) + 1
            ours, theirs = self._unmatched_sends, self._unmatched_receives
            partner = next((r for r in theirs if r.accepts(transfer)), None)
        else:
            ours, theirs = self._unmatched_receives, self._unmatched_sends
            partner = next((s for s in theirs if transfer.accepts(s)), None)
        if partner:
            theirs.remove(partner)
            transfer.partner, partner.partner = partner, transfer
        else:
            ours.append(transfer)
        return transfer

    def _reap(self, transfer):
        if "recv" in transfer.operation:
            key = transfer.partner.rank, transfer.rank, transfer.partner.tag
            self.received[key] = self.received.get(key, 0) + 1

    def can_step(self, rank):
        entered = self.inside[rank]
        if self.is_finished(rank) or entered is None:
            return not self.is_finished(rank)
        if entered.operation == "barrier":
            return min(self.barriers) >= self.barriers[rank]
        if entered.operation == "probe":
            return any(map(entered.accepts, self._unmatched_sends))
        if entered.operation in WAITS:
            done = [request.is_done for request in self.requests[rank]]
            return all(done) if entered.operation == "waitall" else any(done) or not done
        return entered.is_done

    def step(self, rank):
        """Enters the next call, or leaves the one that it is in."""
        operation, peer, tag = self.programs[rank][self.places[rank]]
        entered = self.inside[rank]
        if entered is None and operation not in ("isend", "irecv"):
            posts = operation in ("send", "ssend", "recv")
            self.inside[rank] = (
                self._post(rank, operation, peer, tag)
                if posts
                else Transfer(rank, operation, peer, tag, 0)
            )
            self.barriers[rank] += operation == "barrier"
            if operation != "send":
                return
        elif entered is None:
            self.requests[rank].append(self._post(rank, operation, peer, tag))
        elif operation in WAITS:
            done = [request for request in self.requests[rank] if request.is_done]
            for request in done[: 1 if operation == "waitany" else None]:
                self.requests[rank].remove(request)
                self._reap(request)
        else:
            self._reap(entered)
        self.inside[rank] = None
        self.places[rank] += 1

    def movable(self):
        return [rank for rank in range(self.size) if self.can_step(rank)]

    def run(self):
        """Until no rank can move."""
        while movable := self.movable():
            self.step(movable[0])
        return self

    def is_deadlocked(self):
        return not self.movable() and not all(map(self.is_finished, range(self.size)))

    def hides_a_match(self):
        """A wildcard has its message, but MPI has not yet told the program which."""
        return any(ANY in (r.peer, r.tag) and r.partner for own in self.requests for r in own)

    def job(self, revealing=False):
        """`revealing` adds what Open MPI's own requests tell: which message each has taken."""
        world = Comm("intra", 1, (range(self.size),), given_name="MPI_COMM_WORLD")
        return Job([self._rank(rank, world, revealing) for rank in range(self.size)])

    def verdict(self, revealing=False):
        """Whether mpidbg takes this state for a deadlock, and its findings of hangs."""
        result = analyse(self.job(revealing))
        hangs = [found for found in result.findings if found.kind in ("deadlock", "early-exit")]
        assert hangs or not result.deadlocked
        return result.deadlocked, hangs

    def _rank(self, rank, world, revealing):
        def arguments(transfer):
            peer, tag = transfer.peer, transfer.tag
            operand = Operand(*("any" if x == ANY else x for x in (peer, peer, tag)))
            side = "send" if "send" in transfer.operation else "recv"
            return Arguments(world, ordinal=transfer.ordinal, **{side: operand})

        entered = self.inside[rank]
        waiting = entered is not None and entered.operation in WAITS
        requests = [
            Request(
                r.number,
                NAMES[r.operation],
                arguments(r),
                awaited_by=1 if waiting else None,
                handle=1,
                taken=(r.partner.rank, r.partner.tag) if revealing and r.partner else None,
            )
            for r in self.requests[rank]
        ]
        counters = [
            CallCounter("send", 1, to, tag, n, last=n)
            for (me, to, tag), n in self.sent.items()
            if me == rank
        ]
        counters += [
            CallCounter("recv", 1, by, tag, n)
            for (by, me, tag), n in self.received.items()
            if me == rank
        ]
        counters.append(
            CallCounter("collective", 1, -1, 0, self.barriers[rank], call="MPI_Barrier", comm=world)
        )
        call = Call(
            "MPI_Finalize", Arguments(), state="running" if self.is_finished(rank) else "returned"
        )
        if waiting:
            call = Call(
                WAITS[entered.operation], Arguments(), state="running", request_count=len(requests)
            )
        elif entered and entered.operation == "barrier":
            call = Call(
                "MPI_Barrier", Arguments(world, ordinal=self.barriers[rank]), state="running"
            )
        elif entered:
            call = Call(NAMES[entered.operation], arguments(entered), state="running")
        return Rank(
            rank,
            1,
            world_size=self.size,
            threads=[Thread(1, [call])],
            requests=requests,
            counters=counters,
            quiet=60,
        )
