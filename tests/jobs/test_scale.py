"""Very many buffers or stacks take time in proportion, and hide no overlap."""

import random
import re
from pathlib import Path

import pytest

from tests.support.byte_maps import ARENA, Trial, play
from tests.support.commands import checked
from tests.support.mpi import mpirun
from tests.support.programs import at

CROWDS = "columns", "faces", "indexed", "ghost_cells", "sliding_windows", "small_blocks", "pending"


@pytest.mark.parametrize("scenario", CROWDS)
def test_the_one_overlap_in_a_crowd_is_found(build, scenario):
    outcome = checked(mpirun(1, build("crowds.c"), scenario, 6000, "faulty"))
    assert (outcome.kinds, outcome.blind) == (["buffer-overlap"], {})
    assert at("crowds.c", "TRESPASS") in outcome.places().values()
    assert outcome.findings[0]["count"] == 1


def instructions(build, scenario, count):
    counter = "valgrind", "-q", "--tool=callgrind", f"--toggle-collect={scenario}"
    command = mpirun(1, *counter, "--callgrind-out-file=counts", build("crowds.c"), scenario, count)
    checked(command).assert_clean()
    return int(re.search(r"^summary: (\d+)", Path("counts").read_text(), re.MULTILINE)[1])


def test_four_times_the_columns_take_four_times_the_instructions(build):
    assert instructions(build, "columns", 4000) < 5 * instructions(build, "columns", 1000)


def test_overlap_in_a_crowd_agrees_with_the_oracle(build):
    generator = random.Random(4)
    trials = [Trial(generator) for _ in range(2)]
    for trial in trials:
        datatypes = [trial.datatype(generator.randint(1, 2)) for _ in range(8)]
        datatypes += [trial.column(generator.choice([4000, 4001, 20000])) for _ in range(4)] * 8
        pending, posted = {}, 0
        while posted < 2000:
            if pending and generator.random() < 0.25:
                number = generator.choice(list(pending))
                trial.lines.append(f"W {number}")
                del pending[number]
            role = generator.choice("SSR")
            near = generator.randrange(ARENA // 16)
            if pending and generator.random() < 0.1:  # twins
                buffer = generator.choice(list(pending.values()))[1]
            elif not (buffer := trial.buffer(generator.choice(datatypes), near)):
                continue
            clash = any(
                "R" in (role, other) and not buffer[1].isdisjoint(theirs[1])
                for other, theirs in pending.values()
            )
            if len(buffer[1]) < 64 and (not clash or generator.random() < 0.1):
                trial.expect(f"{role} {buffer[0]}", clash)
                pending[posted] = role, buffer
                posted += 1
    play(build, trials)
