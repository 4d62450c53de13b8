"""Open MPI's own structures, through the commands that users type."""

import re
from collections import Counter

import pytest

import mpidbg as api
from tests.support.commands import MPIDBG, Background, checked, mpidbg
from tests.support.debugger import gdb_answers
from tests.support.mpi import mpirun
from tests.support.ompi_jobs import THREE_SENDERS, dump
from tests.support.processes import run
from tests.support.programs import at, place

pytestmark = pytest.mark.open_mpi


def undelivered(report):
    messages = report["ranks"][0]["undelivered"]
    return Counter((m["source"], 0, m["tag"], m["comm"], m["bytes"]) for m in messages)


@pytest.mark.parametrize("shim", [True, False])
def test_every_view_lists_every_message(build, shim):
    job = Background(mpirun(4, build("undelivered.c"), "three_senders"), shim=shim).ready(4)
    outcome = mpidbg("inspect", job.pid)
    assert undelivered(outcome.report) == THREE_SENDERS and outcome.kinds == []
    fifos, queues, world, classes = gdb_answers(
        job.pid,
        "mpi fifos",
        "mpi queues -r 0",
        "mpi object &ompi_mpi_comm_world",
        "mpi classes recv_request",
    )
    assert (
        "to rank 0: 1,008 undelivered messages" in fifos
        and fifos.partition("mpidbg:")[0] in outcome.stdout
    )
    assert "unexpected" in queues and "rank 1:" not in queues
    assert "without the shim" not in fifos + queues
    assert (
        "ompi_communicator_t" in world
        and "alive" in world
        and "mca_pml_ob1_recv_request_t" in classes
    )
    ranks = api.open(job.pid).ranks
    assert len(ranks[0].undelivered) == 1008
    assert all((rank.internals.fifo.address in rank.fifo_heads) == shim for rank in ranks)
    cores = dump([rank.pid for rank in ranks], "0x3b")
    assert undelivered(mpidbg("inspect", *cores).report) == THREE_SENDERS
    assert (
        "1,008 undelivered"
        in run([*MPIDBG, "attach", *cores, "-nx", "-batch", "-ex", "mpi fifos"]).stdout
    )


@pytest.mark.parametrize(
    ("scenario", "words", "marker"),
    [
        (
            "crash_in_release",
            f'an ompi_communicator_t when made at {at("damages.c", "MADE")}; .* the text "5_0/"',
            "RELEASED",
        ),
        (
            "crash_on_fifo_pointer",
            'FIFO of local rank 0 leaves its segment: .* "5_0/"',
            "SCATTERED",
        ),
        ("crash_on_fifo_tail", "the tail of rank 0's FIFO, .* left its segment", "SCATTERED"),
    ],
)
def test_a_crash_report_names_the_damage_first(build, scenario, words, marker):
    outcome = checked(mpirun(2, build("damages.c"), scenario))
    assert outcome.kinds == ["corruption", "crash"], outcome.stderr
    assert re.search(words, outcome.findings[0]["message"])
    assert outcome.places(1)["crashed"] == at("damages.c", marker)


def test_the_shim_sees_a_damaged_request_as_it_goes_to_mpi(build):
    outcome = checked(mpirun(2, build("damages.c"), "request_waited_for"))
    posted = at("damages.c", "POSTED")
    assert outcome.findings[0]["message"] == (
        f"this was an mca_pml_ob1_recv_request_t when posted at {posted};"
        ' its class pointer is now the text "5_0/"'
    )
    assert outcome.places() == {"used": at("damages.c", "TESTED"), "posted": posted}


def test_a_job_that_is_already_hung_without_the_shim(build):
    job = Background(mpirun(3, build("plain_hangs.c"), "wrong_tag"), shim=False).ready(3)
    outcome = job.wait_for(
        lambda: (one := mpidbg("inspect", job.pid)).status == 66 and one, "a proof"
    )
    assert at("plain_hangs.c", "WRONG_TAG") in map(place, outcome.findings[0]["locations"])
    hang, requests, stacks = gdb_answers(job.pid, "mpi hang", "mpi requests", "mpi bt")
    assert (
        "rank 1 waits for tag 150 from rank 0" in hang and "would add the lines that posted" in hang
    )
    assert "Open MPI holds 1 message for rank 1 that no receive matches" in hang
    assert "ranks 0-2: no requests" in requests and at("plain_hangs.c", "BARRIER") in stacks


def test_open_mpi_tells_which_message_a_wildcard_took(build):
    outcome = checked(mpirun(3, build("hangs.c"), "wildcard_took_it"))
    assert outcome.report["deadlocked"] and at("hangs.c", "WILDCARD") in map(
        place, outcome.findings[0]["locations"]
    )
