"""Whom `mpidbg top` names, and how it fits many ranks on a screen."""

import pytest

from mpidbg.analysis.bottleneck import bottleneck
from mpidbg.model import Frame
from mpidbg.model.load import Load, Place
from mpidbg.render.top import top_lines

FRAME = Frame("main", "app.c", 7)


def load(rank, waiting, peers=None, samples=400, resident=1 << 24, phase="running"):
    places = {
        Place("waits", "MPI_Recv", FRAME): waiting * samples,
        Place("computes", "MPI_Send", FRAME): (1 - waiting) * samples,
    }
    awaited = {tuple(range(peer, peer + 1) for peer in peers or ()): waiting * samples}
    return Load(rank, f"n{rank // 100}", phase, 2, resident, 0, 2, 10, places, awaited, {}, {})


def job(*shares, **more):
    return [load(rank, share, **more) for rank, share in enumerate(shares)]


@pytest.mark.parametrize(
    "loads, expected",
    [
        (job(0.9, 0.02, 0.9), ([1], [0, 2])),
        (job(0, 0.2, 0.4, 0.6), ([0], [2, 3])),
        (job(0.5, 0.05, 0.5, 0), ([1, 3], [0, 2])),
        ([load(0, 0), load(1, 0), load(2, 0.2, [1]), load(3, 0.9, [2])], ([1], [3])),
        (job(0.1, 0.2, 0.15, 0.3), None),
        (job(0.75, 0.75, 0.75, 0.75), None),  # they take turns
        (job(0.99, 0, 0, 0), None),  # a master and its workers
        (job(0.1, 0.45, 0.45, samples=30), None),  # that may be chance
        ([load(0, 1, [1]), load(1, 1, [0]), load(2, 0)], None),  # rank 2 is on its own
        ([load(0, 0, phase="finalized"), load(1, 0.9), load(2, 0.9)], None),
    ],
)
def test_who_is_named(loads, expected):
    assert bottleneck(loads) == expected


def test_many_ranks_fit_the_screen_and_the_odd_ones_keep_their_rows():
    loads = job(*(0.5 + rank % 50 / 100 for rank in range(2000)))
    loads[77], loads[1500] = load(77, 0), load(1500, 0.6, resident=9 << 30)
    lines = top_lines(loads, bottleneck(loads), [], 14)
    assert len(lines) <= 14 and lines[0].startswith("2,000 ranks on 20 nodes")
    rows = {line.split()[0]: line for line in lines if line}
    assert "outside MPI" in rows["77"] and "9 GiB" in rows["1500"]
    assert "wait for rank 77, 50% to 99% of their time" in rows["Ranks"]
    assert len(top_lines(loads, None, [], None)) > 2000
