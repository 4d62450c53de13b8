"""A script gets a copy of the job."""

from mpidbg.model import Finding, Job, Location, Rank, Site, kinds, roles
from mpidbg.scripting import run_scripts


def test_a_script_sees_the_findings_and_cannot_change_the_report(tmp_path, capsys):
    where = Location(roles.WAITS, Site())
    job = Job([Rank(0), Rank(1)], findings=[Finding.of(kinds.DEADLOCK, "stuck", [0, 1], [where])])
    script = tmp_path / "clear.py"
    script.write_text(
        "found = job.findings.pop()\n"
        "print(found.kind, found.ranks, len(job.ranks))\n"
        "for items in found.ranks, found.locations, job.ranks:\n"
        "    items.clear()\n"
    )
    run_scripts([str(script)] * 2, job)
    assert capsys.readouterr() == ("deadlock [0, 1] 2\n" * 2, "")
    assert (job.findings[0].ranks, job.findings[0].locations) == ([0, 1], [where])
