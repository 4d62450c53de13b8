"""Open MPI's own structures, read from real jobs and their cores."""

import contextlib
import json
import os
import random
import re
from collections import Counter

import pytest

from mpidbg.analysis.ompi.corruption import corruption_findings
from mpidbg.analysis.ompi.unrecorded import fill_unrecorded
from mpidbg.errors import DamagedError
from mpidbg.model import Frame, Job, Rank, Site, Thread
from mpidbg.model.internals import Stillness
from mpidbg.model.pointers import pointer_as_text
from mpidbg.read.memory.core import Core
from mpidbg.read.memory.space import LiveSpace
from mpidbg.read.ompi import (
    RefusedError,
    join_internals,
    list_classes,
    read_internals,
    read_object,
)
from mpidbg.read.ompi.library import Library
from mpidbg.render.internals import class_lines, fifo_lines, object_lines, queue_lines
from mpidbg.render.terminal import as_text
from mpidbg.snapshot.reading import finish_job
from tests.support.mpi import IS_MPICH
from tests.support.ompi_jobs import (
    TCP,
    THREE_SENDERS,
    WORLD,
    Captured,
    dump,
    read_all,
    shared_memory,
    start,
)
from tests.support.programs import open_gate

open_mpi = pytest.mark.open_mpi

PROGRAM, DAMAGES = "undelivered.c", "damages.c"


def envelopes(found):
    return Counter((m.source, m.target, m.tag, m.comm, m.bytes) for m in found.messages)


def squeezed(lines):
    return [" ".join(line.split()) for line in lines]


def assert_three_senders(ranks):
    assert [(found.rank, found.size, found.problem) for found in ranks.values()] == [
        (rank, 4, None) for rank in range(4)
    ]
    assert envelopes(ranks[0]) == THREE_SENDERS
    assert {m.place for m in ranks[0].messages} == {"unexpected", "fifo", "fastbox", "backlog"}
    assert not any(found.backlog or found.unseen for found in ranks.values())
    assert not any(ranks[sender].messages for sender in (1, 2, 3))
    assert ranks[0].fifo.depth >= sum(m.place == "fifo" for m in ranks[0].messages)


@pytest.mark.parametrize(
    ("value", "text"),
    [(0x2F305F35, "5_0/"), (0x305F35, None), (0x2F00305F35, None), (0x7F305F35, None), (-2, None)],
)
def test_a_pointer_as_text(value, text):
    assert pointer_as_text(value) == text


@open_mpi
def test_every_message_is_listed_once_with_the_shim(build):
    job, pids = start(build, 4, PROGRAM, "three_senders", shim=True)
    assert_three_senders(read_all(map(LiveSpace, pids)))
    open_gate()
    job.finish().assert_clean()


@open_mpi
def test_every_message_is_listed_once_without_the_shim_and_from_cores(build):
    job, pids = start(build, 4, PROGRAM, "three_senders", env=shared_memory(segment_size=1 << 22))
    ranks = read_all(map(LiveSpace, pids))
    assert_three_senders(ranks)
    assert_three_senders(read_all(map(LiveSpace, pids), stopped=False))
    assert json.loads(json.dumps(ranks))["0"][0] is None
    lines = squeezed(fifo_lines(ranks))
    assert "to rank 0: 1,008 undelivered messages" in lines and len(lines) < 30
    assert sum(int(line.split()[0]) for line in lines if " x " in line) == 1008
    assert "to ranks 1-3: no undelivered messages" in lines
    assert "2 x from rank 1 tags 1,3 0 to 70000 bytes reversed unexpected" in lines
    rows = [line for line in squeezed(fifo_lines(ranks, everything=True)) if " x " in line]
    assert len(rows) == 1008
    alone = join_internals({3: read_internals(LiveSpace(pids[3]))})
    assert any("x to local rank 0 " in line for line in squeezed(fifo_lines(alone)))

    whole, (bare,) = dump(pids, "0x3b"), dump(pids[:1], "0x33")
    open_gate()
    assert job.finish().status == 0
    assert read_all(map(Core, whole)) == ranks

    partial = read_all(map(Core, [bare, *whole[1:]]))[0]
    assert "not in the core" in partial.problem and "0x3b" in partial.problem
    assert (partial.fifo, partial.damage) == (None, ())
    assert {m.place for m in partial.messages} == {"unexpected", "backlog"}
    assert not envelopes(partial) - THREE_SENDERS
    assert len(partial.messages) + sum(unseen.messages for unseen in partial.unseen) == 1008


@open_mpi
def test_messages_in_a_socket_are_counted(build):
    _, pids = start(build, 2, PROGRAM, "some_of_each", env=TCP)
    ranks = read_all(map(LiveSpace, pids))
    assert (ranks[0].problem, ranks[0].unseen) == (None, ((1, WORLD, 14),))
    assert "ranks 0-1: no FIFO, as shared memory is not in use" in fifo_lines(ranks)


@open_mpi
def test_messages_that_came_out_of_order(build):
    _, pids = start(build, 2, PROGRAM, "overtaking", env=shared_memory(free_list_max=8))
    found = read_all(map(LiveSpace, pids))[0]
    assert sorted((m.tag, m.source, m.bytes, m.place, m.held) for m in found.messages) == [
        *((tag, 1, 1000, "unexpected", None) for tag in range(8)),
        *((tag, 1, 1000, "backlog", None) for tag in range(8, 12)),
        *((tag, 1, 4, "unexpected", "out of order") for tag in range(12, 15)),
    ]


@open_mpi
def test_messages_on_a_communicator_that_their_receiver_lacks(build):
    _, pids = start(build, 2, DAMAGES, "freed_comm")
    found = read_all(map(LiveSpace, pids))[0]
    assert [(m.source, m.tag, m.comm, m.place, m.held) for m in found.messages] == [
        (1, 1, "reversed", "unexpected", "no such communicator"),
        (1, 2, "reversed", "fifo", None),
    ]


@pytest.fixture
def some_of_each(build):
    """Its fast box is so small that a few messages reach every place."""
    env = shared_memory(fbox_threshold=12, fbox_size=256)
    job, pids = start(build, 2, PROGRAM, "some_of_each", env=env)
    objects = {name: int(at, 16) for name, at in re.findall(r"object (\w+) (\w+)", job.stdout)}
    return list(map(LiveSpace, pids)), objects


@open_mpi
def test_queues_objects_and_classes(some_of_each):
    spaces, objects = some_of_each
    ranks = read_all(spaces)
    assert [re.sub(r"tag -\d+", "tag -N", line) for line in squeezed(queue_lines(ranks))][:9] == [
        "rank 0:",
        WORLD,
        "1 x posted from rank 1 tag 7 40 bytes",
        "1 x posted from rank 1 tag -N 0 bytes inside a collective",
        "1 x unexpected from rank 1 tag 5 8 bytes",
        "1 x unexpected from rank 1 tag 6 70000 bytes",
        "reversed",
        "1 x posted from any rank any tag 8 bytes",
        "1 x unexpected from rank 1 tag -N 12 bytes inside a collective",
    ]
    own = [r for r in ranks[0].requests if not r.internal]
    assert Counter((r.kind, r.state, r.tag, r.datatype) for r in own) == {
        ("recv", "active", 7, "MPI_INT"): 1,
        ("recv", "active", None, "MPI_INT"): 1,
        ("recv", "inactive", 8, "MPI_INT"): 1,
        ("collective", "active", None, ""): 1,
    }
    assert [(c.name, c.members) for c in ranks[0].comms] == [
        (WORLD, (0, 1)),
        ("MPI_COMM_SELF", (0,)),
        ("reversed", (1, 0)),
    ]
    assert ranks[0].other_requests == ()
    renamed = join_internals(ranks, {0: {objects["comm"]: "backwards"}})
    assert "  backwards" in queue_lines(renamed) and renamed[1].comms[2].name == "backwards"

    infos = {name: read_object(spaces[0], address) for name, address in objects.items()}
    assert {name: (info.class_name, info.state) for name, info in infos.items()} == {
        "comm": ("ompi_communicator_t", "alive"),
        "kept": ("ompi_datatype_t", "alive"),
        "freed": (None, "released"),
        "int": ("opal_datatype_t", "alive"),
        "posted": ("mca_pml_ob1_recv_request_t", "alive"),
        "waited": ("mca_pml_ob1_recv_request_t", "released"),
    }
    assert list(object_lines(infos["kept"])) == [
        f"{objects['kept']:#x}: ompi_datatype_t, 1 reference, alive",
        "  derives from opal_datatype_t",
        "  derives from opal_object_t",
    ]
    with pytest.raises(DamagedError, match="0x10 cannot be read"):
        read_object(spaces[0], 16)

    classes = list_classes(spaces[0])
    assert len({found.name for found in classes}) > 200
    tree = class_lines(classes, "ob1_recv_request")
    assert [line.split()[0] for line in tree[:0:-1]][1:] == list(infos["posted"].parents)


def random_damage(chance, space):
    """Each read is as likely as any other, and pointers are often swapped for plausible ones."""

    def some_word():
        address, size = chance.choice(space.reads)
        return address + chance.randrange(0, max(size - 7, 1), 8), min(size, 8)

    (address, size), how = some_word(), chance.randrange(5)
    if how == 0:
        return address + chance.randrange(size), chance.randbytes(1)
    if how == 1:
        return address, chance.randbytes(chance.choice([8, 64]))
    if how == 2:
        return address, space.read(*some_word())
    values = [0, 1, -1, -2, 2**31 - 1, 2**20] if how == 3 else [chance.choice(space.reads)[0]]
    return address, chance.choice(values).to_bytes(8, "little", signed=True)


def in_wait(rank):
    stack = [Frame(name, owner="mpi") for name in ("opal_progress", "PMPI_Wait")]
    return Rank(rank, rank, phase="unrecorded", threads=[Thread(1, stack=Site(stack))])


@open_mpi
def test_random_damage_breaks_no_reader(some_of_each):
    live, objects = some_of_each
    spaces = [
        Captured(live[0], lambda s: (read_internals(s, True), read_object(s, objects["posted"]))),
        Captured(live[1], lambda s: read_internals(s, True)),
    ]
    intact = {rank: read_internals(space, True) for rank, space in enumerate(spaces)}
    assert intact == {rank: read_internals(space, True) for rank, space in enumerate(live)}
    assert len({m.place for m in join_internals(intact)[0].messages}) == 4
    chance, outcomes = random.Random(6), Counter()
    for _ in range(10_000):
        victim = chance.randrange(2)
        space = spaces[victim]
        with contextlib.ExitStack() as changes:
            for _ in range(chance.randint(1, 3)):
                changes.enter_context(space.changed(*random_damage(chance, space)))
            found = read_internals(space, True)
            with contextlib.suppress(DamagedError):
                outcomes[read_object(space, objects["posted"]).state] += 1
        outcomes.update({"problem": bool(found.problem)}, **{d.kind: 1 for d in found.damage})
        if found.comms and found != intact[victim]:
            ranks = join_internals({**intact, victim: found})
            as_text([*fifo_lines(ranks), *queue_lines(ranks)])
            assert bool(corruption_findings(ranks)) == bool(found.damage)
            job = Job([in_wait(0), in_wait(1)], stalled_for=0)
            fill_unrecorded(job, ranks, {n: Stillness(ranks[n], 1) for n in ranks})
            finish_job(job)
    assert all(outcomes[kind] for kind in ("segment", "link", "class", "damaged", "alive"))
    assert 1000 < outcomes["problem"] < 9000


@open_mpi
def test_an_unknown_build_gets_one_line_and_no_numbers(some_of_each):
    space = Captured(some_of_each[0][0], read_internals)
    library = Library(space)
    version, state = library.address("ompi_version_string"), library.address("ompi_mpi_state")
    root, comm = (library.class_at(name) + 56 for name in ("opal_object_t", "ompi_communicator_t"))
    pml = library.address("mca_pml_base_selected_component") + 84
    for address, data, line in (
        (version, b"6.0.0\0", "the layout of Open MPI 6.0.0 is unknown; 4.1 and 5.0 are read"),
        (root, bytes([40]), "is a debug build"),
        (comm, bytes([8]), "has an unknown layout"),
        (library.class_at("mca_pml_ob1_recv_frag_t") + 56, bytes([8]), "has an unknown layout"),
        (pml, b"cm\0", "it uses the PML cm"),
        (state, bytes([0]), "it has not finished MPI_Init"),
        (state, bytes([5]), "it has finalized MPI"),
    ):
        with space.changed(address, data):
            found = read_internals(space)
        assert line in found.problem
        for lines in fifo_lines({0: found}), queue_lines({0: found}):
            assert list(lines) == [f"rank 0: {found.problem}"]


def test_another_pml_or_mpi_gets_one_line(build):
    ucx = {"OMPI_MCA_pml": "ucx"}
    for prefix in "OMPI_MCA_pml_ucx", "OMPI_MCA_opal_common_ucx":
        ucx.update({f"{prefix}_tls": "any", f"{prefix}_devices": "any"})
    _, pids = start(build, 2, "plain_hangs.c", "wrong_tag", env=ucx)
    spaces = list(map(LiveSpace, pids))
    problem = "its MPI is MPICH" if IS_MPICH else "it uses the PML ucx"
    (line,) = fifo_lines(read_all(spaces, stopped=False))
    assert line.startswith(f"ranks 0-1: {problem}, and only ")


def test_a_process_without_mpi_gets_one_line():
    space = LiveSpace(os.getpid())
    assert read_internals(space).problem == "it has not loaded Open MPI"
    with pytest.raises(RefusedError, match="has not loaded"):
        list_classes(space)
