"""The deadlock verdict against a reference simulator, on random programs."""

import random
from pathlib import Path

import pytest

from tests.support.commands import checked
from tests.support.mpi import mpirun
from tests.support.simulator import Simulation, random_programs


@pytest.mark.parametrize("seed", range(12))
def test_agrees_with_real_jobs(build, seed):
    programs = random_programs(random.Random(seed), 3, wildcards=False)
    simulation = Simulation(programs)
    while movable := simulation.movable():
        simulation.step(movable[0])
    for rank, program in enumerate(programs):
        Path(f"{rank}.txt").write_text("".join(f"{o} {p} {t}\n" for o, p, t in program))
    outcome = checked(mpirun(3, build("player.c")), "--level", "record")
    assert outcome.report["deadlocked"] == simulation.is_deadlocked(), programs
