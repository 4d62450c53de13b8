"""A sample of the generator's programs. `python -m tests.generator` runs the whole campaign."""

import pytest

from tests.generator.campaign import Campaign, Case
from tests.generator.composition import (
    BUGS,
    EPOCHS,
    FENCES,
    FILES,
    FIRST_REUSE_SEED,
    HANDLES,
    NUMBERS,
    RACES,
    REUSE_BUGS,
    VARIABLES,
)
from tests.support.machine import CAN_STEP, CAN_TRAP

pytestmark = pytest.mark.debian  # it runs both of Debian's MPIs

MPIS = "openmpi", "mpich"


@pytest.fixture(scope="module")
def campaign(tmp_path_factory):
    return Campaign(tmp_path_factory.mktemp("generated"), MPIS)


def check(campaign, seed, is_buggy, both_ways=False):
    result = campaign.run(Case(seed, is_buggy, MPIS[seed % 2]), both_ways)
    assert result.complaints == [], (result.folder / "stderr").read_text()


@pytest.mark.parametrize("seed", range(20))
def test_correct_program_is_left_alone(campaign, seed):
    check(campaign, seed, is_buggy=False)


@pytest.mark.parametrize("seed", range(len(BUGS)), ids=list(BUGS))
def test_planted_bug_is_named(campaign, seed):
    check(campaign, seed, is_buggy=True)


@pytest.mark.parametrize("seed", range(FIRST_REUSE_SEED, FIRST_REUSE_SEED + 4))
def test_correct_reuse_is_left_alone_with_and_without_plans(campaign, seed):
    check(campaign, seed, is_buggy=False, both_ways=True)


@pytest.mark.parametrize(
    "bug", ["other signature", "shorter table", "endless Waitany", "late free"]
)
def test_bug_after_reuse_is_named_with_and_without_plans(campaign, bug):
    check(campaign, FIRST_REUSE_SEED + list(REUSE_BUGS).index(bug), is_buggy=True, both_ways=True)


@pytest.mark.parametrize("seed", [4, 5])
def test_correct_program_is_shuffled_and_replayed(campaign, seed):
    result = campaign.run(Case(seed, False, MPIS[seed % 2]), steered=True)
    assert result.complaints == [], (result.folder / "stderr").read_text()


@pytest.mark.parametrize("is_buggy", [False, True])
@pytest.mark.parametrize("seed", range(VARIABLES.first_seed, VARIABLES.first_seed + 2))
def test_typed_variables(campaign, seed, is_buggy):
    check(campaign, seed, is_buggy)


@pytest.mark.parametrize("is_buggy", [False, True])
@pytest.mark.parametrize("seed", range(HANDLES.first_seed, HANDLES.first_seed + 2))
def test_handles(campaign, seed, is_buggy):
    check(campaign, seed, is_buggy)


@pytest.mark.skipif(not CAN_STEP, reason="needs x86-64 and syscall user dispatch")
@pytest.mark.parametrize("is_buggy", [False, True])
def test_writes_at_the_end_of_a_block(campaign, is_buggy):
    """These seeds have two ranks and few steps."""
    check(campaign, FENCES.first_seed + (24 if is_buggy else 20), is_buggy)


@pytest.mark.skipif(not CAN_TRAP, reason="the processor cannot trap floating-point exceptions")
@pytest.mark.parametrize("is_buggy", [False, True])
def test_nans_and_unset_values(campaign, is_buggy):
    check(campaign, NUMBERS.first_seed, is_buggy)


@pytest.mark.parametrize("is_buggy", [False, True])
def test_turns_with_the_slots_of_a_window(campaign, is_buggy):
    check(campaign, RACES.first_seed + 2 * is_buggy, is_buggy)


@pytest.mark.parametrize("is_buggy", [False, True])
@pytest.mark.parametrize("seed", [EPOCHS.first_seed, FILES.first_seed], ids=["epochs", "files"])
def test_epochs_and_files(campaign, seed, is_buggy):
    check(campaign, seed, is_buggy)
