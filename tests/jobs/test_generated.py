"""A sample of the generator's programs. `python -m tests.generator` runs the whole campaign."""

import pytest

from tests.generator.campaign import Campaign, Case
from tests.generator.composition import BUGS

pytestmark = pytest.mark.debian  # it runs both of Debian's MPIs

MPIS = "openmpi", "mpich"


@pytest.fixture(scope="module")
def campaign(tmp_path_factory):
    return Campaign(tmp_path_factory.mktemp("generated"), MPIS)


def check(campaign, seed, is_buggy):
    result = campaign.run(Case(seed, is_buggy, MPIS[seed % 2]))
    assert not result.complaints, (result.folder / "stderr").read_text()


@pytest.mark.parametrize("seed", range(20))
def test_correct_program_is_left_alone(campaign, seed):
    check(campaign, seed, is_buggy=False)


@pytest.mark.parametrize("seed", range(len(BUGS)), ids=list(BUGS))
def test_planted_bug_is_named(campaign, seed):
    check(campaign, seed, is_buggy=True)
