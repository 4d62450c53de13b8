"""Hangs of jobs that were started with plain mpirun."""

import copy

import pytest

from mpidbg.analysis.ompi.blocking import PROGRESS
from mpidbg.analysis.ompi.unrecorded import fill_unrecorded
from mpidbg.cluster.targets import find_cluster
from mpidbg.model import Frame, Job, Rank, Site, Thread
from mpidbg.render.listings import activity, request_lines
from mpidbg.snapshot.reading import finish_job
from tests.support.commands import Background
from tests.support.mpi import IS_MPICH, mpirun
from tests.support.ompi_jobs import TCP
from tests.support.programs import at, open_gate, place

open_mpi = pytest.mark.open_mpi

PROGRAM = "plain_hangs.c"


class Look:
    """What one stop of the job shows, which a test may alter before it asks for the verdict."""

    def __init__(self, process):
        cluster, world = find_cluster([str(process.pid)])
        cluster.observe(world)
        ranks = cluster.read(world, "all").ranks
        self.stillness = {rank.rank: rank.stillness for rank in ranks if rank.stillness}
        self.internals = {rank.rank: rank.internals for rank in ranks}
        self.stacks = {(r.rank, r.pid): {t.tid: t.stack for t in r.threads} for r in ranks}

    def job(self):
        job = Job([], stalled_for=0)
        for (rank, pid), stacks in self.stacks.items():
            threads = [Thread(tid, stack=stack) for tid, stack in stacks.items()]
            job.ranks.append(Rank(rank, pid, phase="unrecorded", threads=threads))
        fill_unrecorded(job, self.internals, self.stillness)
        finish_job(job)
        return job

    def with_internals(self, rank, **changes):
        """As if the rank had been so all along."""
        other, found = copy.copy(self), self.internals[rank]._replace(**changes)
        other.internals = {**self.internals, rank: found}
        other.stillness = {**self.stillness, rank: self.stillness[rank]._replace(internals=found)}
        return other

    def with_frames(self, rank, change):
        other = copy.copy(self)
        ((key, stacks),) = ((key, s) for key, s in self.stacks.items() if key[0] == rank)
        other.stacks = {**self.stacks, key: {**stacks, key[1]: Site(change(stacks[key[1]].stack))}}
        return other


def look_at(build, ranks, scenario, waiting, env=None):
    """Once that many ranks have been seen to stand in a wait."""
    process = Background(mpirun(ranks, build(PROGRAM), scenario), shim=False, env=env).ready(ranks)

    def settled():
        look = Look(process)
        job = look.job()
        frames = ({frame.function for frame in rank.stack.stack} for rank in job.ranks)
        inside = sum(bool(names & {*PROGRESS, "ompi_mpi_finalize"}) for names in frames)
        return look if job.consistent and inside == waiting else None

    return process, process.wait_for(settled, "its ranks waited")


def described(finding):
    return [
        (role, place(site.where._asdict()), detail)
        for role, site, detail in finding.locations
        if site.where
    ]


def between_two_calls(frames):
    return frames[max(i for i, frame in enumerate(frames) if frame.function in PROGRESS) + 1 :]


def on_its_way_in(frames):
    return [frame._replace(offset=0) for frame in between_two_calls(frames)]


def kinds(job):
    return [finding.kind for finding in job.findings]


@open_mpi
def test_a_wrong_tag_and_what_its_proof_needs(build):
    _, look = look_at(build, 4, "wrong_tag", 4)
    job = look.job()
    (finding,) = job.findings
    assert job.deadlocked and finding.message == "deadlock: ranks 0-1 wait for each other"
    assert activity(look.with_frames(0, lambda _: []).job().ranks[0]) == "not recorded"
    barrier = at(PROGRAM, "BARRIER")
    assert described(finding) == [
        (
            "waits",
            at(PROGRAM, "WRONG_TAG"),
            "rank 1 waits for tag 150 from rank 0, which sent it tag 100 at an unknown place",
        ),
        ("waits", barrier, "rank 0 waits in MPI_Barrier for rank 1"),
        ("held up", barrier, "ranks 2-3, in MPI_Barrier"),
    ]
    assert activity(job.ranks[1]).startswith("in MPI_Recv(4 bytes from rank 0, tag 150, MPI_COMM_W")

    unwatched, elsewhere = copy.copy(look), copy.copy(look)
    unwatched.stillness = {}
    elsewhere.stacks = dict(list(look.stacks.items())[:3])
    moved = look.with_internals(1, requests=())
    moved.internals = look.internals
    for doubtful in (
        unwatched,
        elsewhere,
        moved,
        look.with_internals(1, stopped=False),
        look.with_internals(3, problem="a part is missing"),
        look.with_frames(1, lambda frames: [Frame("a_callback"), *frames]),
        look.with_frames(1, on_its_way_in),
    ):
        assert (kinds(doubtful.job()), doubtful.job().deadlocked) == (["stall"], False)
    assert "Suspected cycle among ranks 0-1" in unwatched.job().findings[0].advice

    assert look.with_frames(2, between_two_calls).job().deadlocked


@open_mpi
def test_a_ring_of_every_kind_of_wait(build):
    _, look = look_at(build, 6, "ring_of_calls", 6)
    job = look.job()
    (finding,) = job.findings
    assert job.deadlocked and finding.message == "deadlock: ranks 0-5 wait for each other"
    calls = "MPI_Waitall", "MPI_Waitany", "MPI_Wait", "MPI_Probe", "MPI_Send", "MPI_Sendrecv"
    assert [where for _, where, _ in described(finding)] == [at(PROGRAM, call) for call in calls]
    assert [detail for _, _, detail in finding.locations if detail.startswith("rank")] == [
        "rank 0 waits for tag 0 from rank 1",
        "rank 1 waits for tag 0 from rank 2",
        "rank 2 waits for rank 3 to receive 4 bytes with tag 2",
        "rank 3 waits for tag 3 from rank 4",
        "rank 4 waits for rank 5 to receive 262144 bytes with tag 4",
        "rank 5 waits for tag 5 from rank 0",
    ]
    assert "#1 MPI_Issend 4 bytes (1 x MPI_INT) at" in "".join(request_lines(job.ranks[2:3]))
    # Its MPI_Wait may then be for a file, or for anything.
    assert kinds(look.with_internals(2, other_requests=("ompi_grequest_t",)).job()) == ["stall"]


@open_mpi
def test_a_wrong_communicator_and_peer_over_tcp(build):
    _, look = look_at(build, 4, "misdirected", 4, TCP)
    job = look.job()
    (finding,) = job.findings
    assert job.deadlocked and finding.ranks == [1, 2]
    assert [(where, detail.split(", ")[1]) for _, where, detail in described(finding)] == [
        (at(PROGRAM, "WRONG_COMM"), "which sent it on copy at an unknown place"),
        (at(PROGRAM, "WRONG_PEER"), "which sent it to rank 3 at an unknown place"),
    ]
    world, *others = look.internals[0].comms
    one_more = world._replace(sent=tuple(count + 1 for count in world.sent))
    for comms in (one_more, *others), others:
        assert kinds(look.with_internals(0, comms=tuple(comms)).job()) == ["stall"]


@open_mpi
def test_waits_whose_request_is_not_known(build):
    _, look = look_at(build, 4, "unnamed_requests", 4)
    job = look.job()
    (finding,) = job.findings
    assert job.deadlocked and finding.message == "deadlock: ranks 0-3 wait for each other"
    details = "\n".join(detail for _, _, detail in finding.locations)
    assert "rank 1 waits in a nonblocking collective for rank" in details
    assert "rank 3 waits in MPI_Comm_dup for rank" in details


@open_mpi
def test_a_late_rank_is_no_deadlock(build):
    process, look = look_at(build, 6, "late_rank", 5)
    (finding,) = look.job().findings
    assert finding.kind == "stall"
    assert ("outside", "rank 0: outside MPI") in [(w[0], w[2]) for w in described(finding)]
    open_gate()
    assert process.finish().status == 0


def test_a_thread_that_may_send_is_no_deadlock(build):
    process = Background(mpirun(2, build(PROGRAM), "late_threads"), shim=False).ready(2)

    def both_inside():
        job = Look(process).job()
        return job.consistent and all(rank.latest_call for rank in job.ranks) and job

    job = process.wait_for(both_inside, "its ranks waited")
    assert kinds(job) == ["stall"]
    assert [rank.latest_call.name for rank in job.ranks] == ["MPI_Recv"] * 2
    assert {rank.phase for rank in job.ranks} == {"unrecorded" if IS_MPICH else "running"}
    open_gate()
    assert process.finish().status == 0
