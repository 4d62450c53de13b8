"""Random datatypes, buffers and accesses, against an oracle that keeps sets of bytes."""

import mmap
import random

import pytest

from tests.support.byte_maps import ARENA, BASIC, Trial, play
from tests.support.machine import CAN_STEP


@pytest.mark.parametrize("seed", [1, 2])
def test_overlap_agrees_with_the_oracle(build, seed):
    generator = random.Random(seed)
    trials = [Trial(generator) for _ in range(600)]
    for trial in trials:
        pending = []
        datatype = None
        for _ in range(4):
            if datatype is None or generator.random() < 0.5:  # halos use one type many times
                datatype = trial.datatype(generator.randint(0, 2))
            role = generator.choice("SR")
            if buffer := trial.buffer(datatype, ARENA // 2):
                clash = any(
                    "R" in (role, other) and buffer[1] & theirs for other, theirs in pending
                )
                trial.expect(f"{role} {buffer[0]}", clash)
                pending.append((role, buffer[1]))
    play(build, trials)


@pytest.mark.parametrize("without", ["", "keys", "keys,steps"])
def test_hit_or_miss_agrees_with_the_oracle(build, without):
    generator = random.Random(3)
    trials = [Trial(generator) for _ in range(400)]
    for trial in trials:
        role = generator.choice("SR")
        buffer = trial.buffer(trial.datatype(generator.randint(0, 2)), ARENA // 2)
        if not buffer:
            continue
        words, covered = buffer
        trial.expect(f"{role} {words}", False)
        for near in generator.choices(sorted(covered), k=8):
            byte = min(max(near + generator.choice([-9, -4, -1, 0, 1, 2, 8]), 0), ARENA - 1)
            access = generator.choice("<>")
            hit = byte in covered and (role == "R" or access == ">")
            page = range(byte - byte % mmap.PAGESIZE, byte - byte % mmap.PAGESIZE + mmap.PAGESIZE)
            is_basic = int(words.split()[0]) < len(BASIC)
            sure = (CAN_STEP and "steps" not in without) or (is_basic and covered.issuperset(page))
            trial.expect(f"{access} {byte}", hit if sure or not hit else None)
            if hit:  # which ends the watch on that buffer
                break
    play(build, trials, "--level", "watch", "--keep-going", env={"MPIDBG_WATCH_WITHOUT": without})
