"""How a job shows at Python's prompt and in Jupyter."""

from dataclasses import replace

import mpidbg
from mpidbg.model import Job, Rank
from tests.support.machine import TESTS


def test_each_repr_is_one_short_line():
    job = mpidbg.open(TESTS / "reports/0.1.0/deadlock.json")
    job.findings[0] = replace(job.findings[0], message="two\nlines")
    assert repr(job).startswith("<Job of ") and "deadlock" in repr(job)
    for one in job, *job.ranks, *job.findings:
        assert "\n" not in repr(one) and len(repr(one)) < 200


def test_the_tables_hold_users_text_as_text():
    job = mpidbg.open(TESTS / "reports/0.1.0/deadlock.json")
    job.ranks[0].host = text = "<script>$x$</script>"
    job.findings[0] = replace(job.findings[0], message=text)
    page = job._repr_html_()
    assert page.count("<tr>") == 2 + len(job.ranks) + len(job.findings)
    assert "<script" not in page and "$x$" not in page and page.count("&lt;script&gt;") == 2


def test_a_large_job_is_folded():
    page = Job([Rank(rank, host=f"n{rank // 1000}") for rank in range(4000)])._repr_html_()
    assert page.count("<tr>") == 5 and ">3000-3999<" in page
