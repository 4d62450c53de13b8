"""What the shim records of random programs, and the verdict on it, against the simulator."""

import random
from pathlib import Path

import pytest

from tests.support.commands import checked
from tests.support.mpi import mpirun
from tests.support.simulator import NAMES, WAITS, Simulation, random_programs

RANKS = 3
PROGRAMS_PER_JOB = 250
CALLS = {**NAMES, **WAITS, "barrier": "MPI_Barrier"}


def draw(generator, outcome):
    while True:
        simulation = Simulation(random_programs(generator, RANKS, wildcards=False)).run()
        if simulation.is_deadlocked():
            actual = "deadlock"
        else:
            actual = "clean" if simulation.sent == simulation.received else "unreceived"
        if actual == outcome:
            return simulation.programs


def envelope(transfer):
    has_peer = transfer.operation in NAMES
    peer_and_tag = (transfer.peer, transfer.tag) if has_peer else (None, None)
    return CALLS[transfer.operation], *peer_and_tag


def recorded_envelope(call):
    return call["call"], call["peer"], call["tag"]


@pytest.mark.parametrize(
    ("seed", "ending"), list(enumerate(["clean", "unreceived", "deadlock", "deadlock"] * 3))
)
def test_agrees_with_real_jobs(build, seed, ending):
    """A job plays many programs in turn, and only its last can go wrong."""
    generator = random.Random(seed)
    parts = [draw(generator, "clean") for _ in range(PROGRAMS_PER_JOB - 1)]
    parts.append(last := draw(generator, ending))
    programs = [[step for part in parts for step in part[rank]] for rank in range(RANKS)]
    for rank, program in enumerate(programs):
        Path(f"{rank}.txt").write_text("".join(f"{o} {p} {t}\n" for o, p, t in program))
    simulation = Simulation(programs).run()
    outcome = checked(mpirun(RANKS, build("player.c")))

    assert outcome.report["deadlocked"] == (ending == "deadlock"), last
    assert (outcome.kinds == []) == (ending == "clean"), (last, outcome.stderr)
    if ending != "deadlock":
        return
    _, expected = simulation.verdict()
    hangs = [found for found in outcome.findings if found["kind"] in ("deadlock", "early-exit")]
    assert [(found["kind"], found["ranks"]) for found in hangs] == [
        (found.kind, list(found.ranks)) for found in expected
    ], last
    for number, rank in enumerate(outcome.report["ranks"]):
        entered = simulation.inside[number]
        call = envelope(entered) if entered else ("MPI_Finalize", None, None)
        assert recorded_envelope(rank["call"]) == call, last
        if ("waitany", 0, 0) not in last[number]:  # which may complete any request
            pending = list(map(envelope, simulation.requests[number]))
            assert list(map(recorded_envelope, rank["requests"])) == pending, last
