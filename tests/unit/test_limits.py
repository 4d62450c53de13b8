"""The words for what a check could not see."""

from mpidbg.analysis.coverage.gaps import _GAPS
from mpidbg.model.contract import names_of


def test_each_gap_has_its_words():
    assert set(_GAPS) >= set(names_of("gap").values()) - {"count"}
