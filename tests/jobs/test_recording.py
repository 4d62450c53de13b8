"""What the shim exports about a live job."""

import os
import signal

from tests.support.commands import MPIDBG, Background, checked, mpidbg
from tests.support.mpi import IS_MPICH, mpirun
from tests.support.processes import run
from tests.support.programs import at, open_gate, place


def held(build, scenario, ranks, **options):
    return Background(mpirun(ranks, build("pending.c"), scenario), **options).ready(ranks)


def release(job):
    open_gate()
    outcome = job.finish()
    outcome.assert_clean()
    return outcome


def test_every_kind_of_request(build):
    job = held(build, "every_request", 2)
    requests = mpidbg("inspect", job.pid).report["ranks"][0]["requests"]
    fields = "call", "peer", "tag", "bytes", "state"
    assert [tuple(request[field] for field in fields) for request in requests] == [
        ("MPI_Irecv", "any", 3, 16, "active"),
        ("MPI_Isend", 1, 0, 4, "active"),
        ("MPI_Issend", 1, 1, 8, "active"),
        ("MPI_Ibsend", 1, 2, 12, "active"),
        ("MPI_Irsend", 1, 3, 16, "active"),
        ("MPI_Ssend_init", 1, 4, 4, "inactive"),
        ("MPI_Recv_init", 1, 4, 4, "active"),
        ("MPI_Mprobe", 1, 0, None, "matched"),
        ("MPI_Imrecv", 1, 1, 8, "active"),
        ("MPI_Ibarrier", None, None, None, "active"),
        ("MPI_Ireduce", None, None, 8, "active"),
        ("MPI_Rget", 1, None, 12, "active"),
        ("MPI_File_iwrite_at", None, None, 64, "active"),
    ]
    assert all(request["call"] in request["where"]["source"] for request in requests)
    assert (requests[10]["root"], requests[10]["op"]) == (1, "MPI_MAX")
    assert [requests[i]["comm"] for i in (0, 8, 12)] == [*["MPI_COMM_WORLD"] * 2, "data.bin"]
    assert [rank["requests"] for rank in release(job).report["ranks"]] == [[], []]


def test_members_agree_on_each_communicator(build):
    job = held(build, "every_comm", 4)
    ranks = job.snapshot().ranks
    holders = {}
    for rank in ranks:
        for comm in rank.comms:
            assert list(comm.world_ranks())[comm.rank] == rank.rank
            holders.setdefault(comm.identity, []).append((rank.rank, comm))
    for pairs in holders.values():
        for _, comm in pairs:
            everyone = sorted([*comm.world_ranks(), *comm.world_ranks(remote=True)])
            assert [rank for rank, _ in pairs] == everyone
    shared = [pairs[0][1] for pairs in holders.values() if len(pairs) > 1]
    assert len(shared) == 11
    by_call = {comm.call: comm for comm in shared}
    assert list(by_call["MPI_Intercomm_merge"].world_ranks()) == [2, 3, 0, 1]
    assert list(by_call["MPI_Comm_create_group"].world_ranks()) == [3, 1]
    assert [rank.requests[0].peer for rank in ranks] == [3, 3, 1, 1]
    release(job)


def test_no_two_communicators_share_an_identity(build):
    job = Background(mpirun(4, build("many_comms.c"))).ready(4)
    holders = {}
    for rank in job.snapshot().ranks:
        assert len({comm.identity for comm in rank.comms}) == len(rank.comms) == 100
        for comm in rank.comms:
            holders.setdefault(comm.identity, []).append((rank.rank, sorted(comm.world_ranks())))
    assert all([rank for rank, _ in own] == own[0][1] for own in holders.values())
    release(job)


def test_each_thread_has_its_own_call(build):
    job = held(build, "blocked_threads", 2)

    def blocked():
        calls = [thread.call for thread in job.snapshot().ranks[0].threads if thread.call]
        return len(calls) == 2 and calls

    calls = job.wait_for(blocked, "both threads blocked")
    assert {call.arguments.recv.tag for call in calls} == {11, 12}
    assert {place(call.site.where._asdict()) for call in calls} == {at("pending.c", "THREAD")}
    release(job)


def test_history_is_a_ring_that_folds_polls(build):
    job = held(build, "polling", 1)
    history = job.snapshot().ranks[0].threads[0].history
    assert [call.number for call in history] == list(range(42, 106))
    assert [(call.name, call.repeats) for call in history[-4:]] == [
        ("MPI_Irecv", 0),
        ("MPI_Test", 299),
        ("MPI_Test", 199),
        ("MPI_Iprobe", 999),
    ]
    release(job)


def test_a_folded_poll_shows_the_requests_of_its_latest_turn(build):
    job = held(build, "polling_by_turns", 1)
    call = job.snapshot().ranks[0].threads[0].history[-1]
    assert (call.name, call.repeats, call.request_count) == ("MPI_Testsome", 2, 1)
    release(job)


def test_a_million_pending_requests(build):
    count = 200_000 if IS_MPICH else 1_000_000  # MPICH itself aborts at 262,144
    job = held(build, "crowd", 1, env={"CROWD": str(count)})
    listing = run([*MPIDBG, "inspect", job.pid]).stdout
    assert f"rank 0: {count:,} requests" in listing
    assert at("pending.c", "CROWD") in listing
    assert len(listing.splitlines()) < 50
    assert release(job).report["notes"] == []


def test_past_the_limit_the_job_runs_on_and_says_so(build):
    open_gate()
    command = mpirun(1, build("pending.c"), "crowd")
    outcome = checked(command, env={"CROWD": "70000", "MPIDBG_SHRINK": "32"})
    outcome.assert_clean()
    assert outcome.blind["requests"] == ["4,465 requests were past the limit"]


def test_a_busy_rank_reads_whole_and_does_not_grow(build, state_folder):
    job = held(build, "churn", 1)
    (state,) = state_folder.glob("*/*.state")
    size = state.stat().st_size
    for _ in range(50):
        snapshot = job.snapshot()
        assert snapshot.notes == []
        for request in snapshot.ranks[0].requests:
            assert (request.call, request.bytes) == ("MPI_Irecv", 8)
    assert state.stat().st_size == size < 3 << 20
    release(job)


def test_state_outlives_a_killed_rank(build):
    job = held(build, "crowd", 1, env={"CROWD": "3"})
    os.kill(job.rank_pids[0], signal.SIGKILL)
    (rank,) = job.finish().report["ranks"]
    assert (rank["alive"], len(rank["requests"])) == (False, 3)
