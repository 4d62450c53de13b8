"""A mistake keeps its fingerprint when all else about the run changes."""

from pathlib import Path

from tests.support.commands import checked
from tests.support.mpi import mpi_tool, mpirun
from tests.support.processes import run
from tests.support.programs import source


def findings_of(program, ranks):
    outcome = checked(mpirun(ranks, program))
    assert outcome.kinds == ["buffer-free", "buffer-free", "deadlock"], outcome.stderr
    return outcome.findings


def test_a_fingerprint_outlasts_moved_lines_a_rebuild_and_more_ranks(build):
    moved = Path("several.c")
    moved.write_text("\n\n" + source("several.c").read_text().replace("\n  ", "\n\n\t"))
    done = run([mpi_tool("mpicc"), "-g", "-O2", moved.resolve(), "-o", "renamed"])
    assert done.returncode == 0, done.stderr
    before, after = findings_of(build("several.c"), 2), findings_of("./renamed", 3)
    for old, new in zip(before, after):
        assert old["locations"][0]["line"] != new["locations"][0]["line"]
        assert old["ranks"] != new["ranks"]
        assert old["fingerprint"] == new["fingerprint"]
    assert len({finding["fingerprint"] for finding in before}) == 3
