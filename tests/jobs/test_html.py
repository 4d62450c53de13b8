"""The HTML report, as Chromium shows it."""

import json
import re
from html import unescape
from pathlib import Path

import pytest

from mpidbg.output import Reports
from mpidbg.snapshot.reading import finish_job
from tests.support.commands import checked
from tests.support.large_jobs import WRONG_TAG_SHAPES, hung_job
from tests.support.mpi import mpirun
from tests.support.processes import run
from tests.support.programs import at

# In a frame of its own, since the report forbids scripts.
PROBE = """<iframe src="report.html" width="1100" onload="
  const page = this.contentDocument, root = page.documentElement;
  const boxes = [...page.querySelectorAll('svg g')]
    .map(g => [g.firstElementChild, ...g.querySelectorAll('text')]);
  document.body.innerText = JSON.stringify({
    text: page.body.innerText, height: root.scrollHeight,
    sideways: root.scrollWidth > root.clientWidth,
    boxes: boxes.length, arrows: page.querySelectorAll('.edge').length,
    spilt: boxes.some(([box, ...labels]) =>
      labels.some(l => l.getBBox().width > box.getBBox().width)),
    active: page.querySelectorAll('script, img, [src], [href]').length});
"></iframe>"""


def rendered():
    Path("probe.html").write_text(PROBE)
    flags = "--headless --no-sandbox --disable-gpu --allow-file-access-from-files --dump-dom"
    offline = "--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"
    command = [
        "chromium",
        *flags.split(),
        *offline,
        "--user-data-dir=profile",
        Path("probe.html").absolute(),
    ]
    dom = run(command, env={"HOME": str(Path.cwd())}).stdout
    page = json.loads(unescape(re.search(r"<body>(.*)</body>", dom, re.DOTALL)[1]))
    assert (page["sideways"], page["spilt"], page["active"]) == (False, False, 0)
    return page


def test_a_real_hang_of_four_ranks(build):
    name = "<img src=x>&amp;"
    checked(mpirun(4, build("hung_ring.c"), name), "--html", "report.html")
    page = rendered()
    for words in (
        "deadlock",
        at("hung_ring.c", "WAITALL"),
        "MPI_Barrier(MPI_COMM_WORLD);",
        "#3 MPI_Issend",
        name,
    ):
        assert words in page["text"]
    assert page["boxes"] == 4 and page["arrows"] >= 4
    assert Path("report.html").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("shape", WRONG_TAG_SHAPES)
def test_ten_thousand_ranks_fit_on_a_few_screens(shape):
    job = hung_job(10_000, shape)
    finish_job(job)
    Reports(html="report.html").write([job])
    page = rendered()
    assert "sent it tag 0 at halo.c:11" in page["text"]
    assert page["boxes"] == (2 if shape == "collective" else 1) and page["height"] < 2500
