"""The sums that stand in for messages which no longer fit."""

import random

import pytest

from mpidbg.analysis.collectives.steps import Step, proven_conflict, summed
from mpidbg.analysis.counts.sketch import PRIME, Amount, Sketch, key_of


@pytest.mark.parametrize(("keys", "fits"), [(0, True), (1, True), (2500, True), (5000, False)])
def test_a_sketch_gives_back_all_its_keys_or_none(keys, fits):
    generator = random.Random(keys)
    entries = {
        key_of(*(generator.getrandbits(bits) for bits in (20, 20, 60, 32))): Amount(
            generator.randrange(1, PRIME), generator.randint(-9, 9)
        )
        for _ in range(keys)
    }
    assert Sketch([], "steps").decode(entries) == (entries if fits else None)


def test_sums_prove_a_conflict_only_where_there_is_one():
    """MPI_BYTE matches both of the others, so mere counts of each type would mislead."""
    generator = random.Random(1)
    steps = [Step("MPI_Bcast", 0, None, f"MPI_{n}*1", 8) for n in ("BYTE/1", "INT/4", "DOUBLE/8")]
    proofs = 0
    for _ in range(2000):
        pairs = [generator.choices(steps, k=2) for _ in range(generator.randint(1, 4))]
        hashes = [generator.randrange(1, PRIME) for _ in pairs]
        sides = [
            (s, sign * h, sign) for two, h in zip(pairs, hashes) for s, sign in zip(two, (1, -1))
        ]
        if proven_conflict(summed(sides)):
            proofs += 1
            assert any(set(two) == set(steps[1:]) for two in pairs)
    assert proofs > 200
