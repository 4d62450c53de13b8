"""Ranks that disagree, also where the job exits 0."""

import re

import pytest

from tests.support.commands import checked
from tests.support.mpi import IS_MPICH, mpirun
from tests.support.processes import run
from tests.support.programs import at, place, scenarios, source

KINDS = dict(re.findall(r"// (\w+) ([a-z]+(?:-[a-z]+)?)\n", source("mismatches.c").read_text()))


def mismatched(build, scenario, *options):
    return checked(
        mpirun(2, build("mismatches.c"), scenario), *options, env={"MESSAGES": "10000000"}
    )


@pytest.mark.parametrize("scenario", scenarios("mismatches.c"))
def test_mismatch_is_one_finding_with_its_line(build, scenario):
    outcome = mismatched(build, scenario)
    assert (outcome.status, outcome.kinds) == (66, [KINDS[scenario]]), outcome.stderr
    locations = outcome.findings[0]["locations"]
    assert at("mismatches.c", scenario) in map(place, locations)
    if KINDS[scenario] in ("type-mismatch", "truncation"):
        assert [location["role"] for location in locations] == ["received", "sent"]


@pytest.mark.parametrize("scenario", scenarios("legal_matches.c"))
def test_agreement_is_not_accused(build, scenario):
    ranks = 4 if scenario in ("halves_joined", "neighbours", "types_by_pair") else 2
    outcome = checked(mpirun(ranks, build("legal_matches.c", "-O2"), scenario))
    outcome.assert_clean()
    assert scenario == "aliases" or outcome.findings == []


@pytest.mark.parametrize(
    ("scenario", "ranks", "words"),
    [
        ("gathered", [2, 3], "rank 2 sends 4 bytes less than rank 3 expects\n"),
        ("scattered", [1, 3], "rank 3 sends 12 bytes less than rank 1 expects, over all calls"),
        ("exchanged", [0, 2], "rank 0 sends 4 bytes less than rank 2 expects\n"),
        ("gathered_by_all", [1], "rank 1 sends less than its entry in the receive counts"),
        ("along_a_line", [1, 2], "rank 1 sends 4 bytes less than rank 2 expects\n"),
        ("round_a_ring", [0, 3], "rank 3 sends 4 bytes less than rank 0 expects\n"),
        ("two_pairs", [0, 1, 2, 3], "ranks 0-3: MPI_Gatherv"),
    ],
)
def test_the_pair_whose_counts_disagree_is_named(build, scenario, ranks, words):
    outcome = checked(mpirun(4, build("unpaired.c"), scenario))
    assert outcome.kinds == ["collective-mismatch"] and words in outcome.stderr, outcome.stderr
    assert outcome.findings[0]["ranks"] == ranks


def test_a_line_that_cannot_be_told_from_others_is_not_passed_off_as_known(build):
    outcome = checked(mpirun(2, build("many_senders.c"), "as_float"))
    assert outcome.places()["received"] == at("many_senders.c", "ODD")
    assert outcome.status == 66 and "or here, or on 2 other lines" in outcome.stderr
    assert checked(mpirun(2, build("many_senders.c"), "as_bytes")).findings == []


def test_level_record_compares_nothing(build):
    mismatched(build, "different_types", "--level", "record").assert_clean()


def test_a_fatal_error_shows_its_arguments_and_mpis_own_words(build):
    outcome = checked(mpirun(1, build("mismatches.c"), "bad_rank"))
    assert "count 3, datatype MPI_INT, dest 1, tag 0, MPI_COMM_WORLD of 1 rank" in outcome.stderr
    assert re.search("MPI error: .*invalid rank", outcome.stderr, re.IGNORECASE)
    if not IS_MPICH:  # without a launcher or daemon, whose forwarding of that text is unreliable
        alone = [build("mismatches.c"), "bad_rank"]
        isolated = {"OMPI_MCA_ess_singleton_isolated": "1"}
        said = [
            re.findall(r"\*\*\* (?:An error|MPI_ERR).*", o.stderr)
            for o in (run(alone, env=isolated), checked(alone, env=isolated))
        ]
        assert said[0] == said[1] != []
