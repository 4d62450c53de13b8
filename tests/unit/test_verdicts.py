"""The deadlock verdict against a reference simulator, on random programs."""

import random

import pytest

from mpidbg.analysis import analyse
from mpidbg.analysis.hangs.graph import Graph
from tests.support.simulator import Simulation, random_programs


@pytest.mark.parametrize("count", [100, pytest.param(1500, marks=pytest.mark.slow)])
@pytest.mark.parametrize(("wildcards", "revealing"), [(False, False), (True, False), (True, True)])
def test_agrees_with_the_simulator_at_every_step(wildcards, revealing, count):
    generator = random.Random(4)
    deadlocks = hidden = 0
    for _ in range(count):
        programs = random_programs(generator, generator.randint(2, 5), wildcards)
        simulation = Simulation(programs)
        accused = set()
        while movable := simulation.movable():
            deadlocked, hangs = simulation.verdict(revealing)
            assert not deadlocked, programs
            accused.update(
                rank for found in hangs if found.kind == "deadlock" for rank in found.ranks
            )
            rank = generator.choice(movable)
            assert rank not in accused, programs
            simulation.step(rank)
        deadlocks += simulation.is_deadlocked()
        if simulation.verdict(revealing)[0] != simulation.is_deadlocked():
            assert simulation.is_deadlocked() and simulation.hides_a_match(), programs
            assert not revealing, programs
            hidden += 1
    print(f"{hidden} of {deadlocks} deadlocks hang on which message a wildcard has")
    assert deadlocks > count / 5 and hidden < deadlocks / 10


@pytest.mark.parametrize(("quiet", "kinds"), [(0, []), (3, ["early-exit"])])
def test_a_terminated_rank_is_missed_only_once_the_others_stay(quiet, kinds):
    simulation = Simulation([[("recv", 1, 0)], [("send", 0, 0)]])
    while 0 in simulation.movable():
        simulation.step(0)
    job = simulation.job(False)
    waiting, ended = job.ranks
    waiting.quiet, ended.alive, ended.ending = quiet, False, "SIGTERM"
    result = analyse(job)
    assert [found.kind for found in result.findings] == kinds


def test_roots_are_the_components_that_need_nothing_else():
    generator = random.Random(5)
    for _ in range(500):
        size = generator.randint(1, 9)
        graph = Graph(size)
        for node in range(size):
            graph.define(node, generator.sample(range(size), generator.randint(0, min(2, size))))
        reach = [{node, *graph.needs[node]} for node in range(size)]
        for _ in range(size):
            reach = [set().union(*(reach[other] for other in own)) for own in reach]
        roots = {node for node in range(size) if all(node in reach[other] for other in reach[node])}
        assert graph.roots(set(range(size))) == roots
