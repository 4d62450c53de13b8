"""`mpi array`, `rank.array()` and the script ghost_cells, on real jobs and their cores."""

import re
import sys
from pathlib import Path

import numpy as np
import pytest
from matplotlib.image import imread

import mpidbg as api
from tests.support.commands import MPIDBG, Background, checked, mpidbg
from tests.support.debugger import gdb_answers
from tests.support.machine import ROOT
from tests.support.mpi import mpirun
from tests.support.processes import run

TABLE = np.add.outer(10.0 * np.arange(3), np.arange(4))
WHOLE = "rank 1: 3 x 4 float64 min 100 at [0][0] max 123 at [2][3] sum 1338"
FLAT = "rank 1: 12 float64 min 100 at [0] max 123 at [11] sum 1338"
IN_C = {
    **dict.fromkeys(
        ["vla", "flat@[ny][nx]", "*flat@4@3", "rows@[ny][nx]", "reference@[3][4]"], WHOLE
    ),
    **dict.fromkeys(["flat@ny*nx", "*flat@12", "vector", "-f main valarray"], FLAT),
    "valarray": "it is not an array",
    "by_rows@3": WHOLE,
    "by_rows[2]": "min 120 at [2][0]",
    "packet->tail": "its length is not known",
    "packet->tail@2": "min 101 at [0] max 102 at [1]",
    "nested": WHOLE.replace("float64", "int32"),
    "cube": "sum 9 2 NaNs, first at [0][1][3]; 1 infinity at [1][1][1]",
    "cube[1]": "max 9 at [1][2][0] sum 9 1 NaN at [1][0][0]",
    "(flat@[ny][nx])[1:][::-1]": "[1:3][3::-1] min 110 at [1][0] max 123 at [2][3] sum 932",
    "rows[0:ny][2]": "min 102 at [0][2] max 122 at [2][2] sum 336",
    "bytes": "3 uint8 min 3 at [1] max 255 at [2] sum 458",
    "wide": "min -8 at [1] max 0.25 at [0] sum -7.75",
    "flags": "2 true first at [1]",
    "square": "2 x 2 int16 min -2 at [0][1] max 4 at [1][1] sum 6",
    "waves": "min 0-1j at [1] max 3+4j at [0] sum 3+3j",
    "swarm[:].x": "min 1.5 at [0] max 4.5 at [2] sum 9",
    "(particles@2).v[1]": "min 2 at [0][1] max 5 at [1][1] sum 7",
    "swarm[1].v": "min 4 at [0] max 6 at [2]",
    "swarm[3].v": "the subscript 3 is outside its 3 elements",
    "ragged[1]": "2 int32 min 1 at [0] max 2 at [1]",
    "vector.data()@12": FLAT,
    "owned@2": "min 7 at [0] max 8 at [1]",
    "none": "0 x 0 int32 empty",
    "null_on_1@3": "at [2] sum 3 rank 1: it is a null pointer",
    "wild@4": "ranks 0-1: the memory at 0x10 cannot be read",
    "flat@1000000000000": "rank 1: its 1,000,000,000,000 elements are not all there",
    "flat": "ranks 0-1: its length is not known; add @count",
    "rank": "ranks 0-1: it is not an array: its type is int",
    "swarm": "are not numbers; choose a component",
    "ragged": "its rows have from 1 to 2 elements",
    "vector@13": "it has only 12 elements, and not 13",
    "vla[": "do not match",
    "flat@(flat[0]=3)": "ranks 0-1: ",
    "flat@1 -r 0": "rank 0: 1 float64 min 0 at [0]",
}
IN_FORTRAN = {
    "a": "8 x 5 float64 (-1:6,0:4) min 90 at (-1,0) max 164 at (6,4) sum 5080",
    "a(2:5,:)": "4 x 5 float64 (2:5,0:4) min 120 at (2,0) max 154 at (5,4) sum 2740",
    "a(3,:)": "5 float64 (3,0:4) min 130 at (3,0) max 134 at (3,4) sum 660",
    "a(6:0:-2,1:n/4)": "min 101 at (0,1) max 162 at (6,2) sum 1052",
    "backward": "3 x 5 float64 min 120 at (3,5) max 164 at (1,1) sum 2130",
    "shaped": "3 x 3 float64 (1:3,0:2) min 111 at (1,0) max 153 at (3,2) sum 1188",
    **dict.fromkeys(["explicit", "sized@(n,5)"], "min 90 at (1,1) max 164 at (8,5) sum 5080"),
    "chunk%tiles(2)%field%density": "sum 4815 2 NaNs, first at (3,2)",
    **dict.fromkeys(["p(:)%x", "P%X", "xs"], "4 float64 min 1.5 at (1) max 6 at (4) sum 15"),
    "wet%depth": "min 3 at (1) max 4 at (2)",
    **dict.fromkeys(["wet%field%density", "mixed(2)%field%density"], "(6,4) sum 5080"),
    "mixed%number": "min 1 at (1) max 3 at (3) sum 6",
    "dry%depth": "it is not allocated",
    "wet": "it is not an array: its type is type(wet_tile)",
    "chunk%tiles(3)%field%density": "the subscript 3 is outside its bounds, 1 to 2",
    "p%v(2)": "min 2 at (1,2) max 8 at (4,2) sum 20",
    "cube": "(0:1,1:3,-1:2) min 1 at (0,1,-1) max 9 at (1,2,-1) sum 32",
    "tiny": "3 int8 min -127 at (1) max 127 at (3) sum 5",
    "huge_ones": f"max {2**100} at (1) sum {2**100 - 1}",
    "quad": "min -2.5 at (2) max 4 at (3) sum 3",
    "extended": "min 0.25 at (1) max 8 at (2)",
    **dict.fromkeys(["z", "wide_z"], "min 0-1j at (2) max 3+4j at (1) sum 3+3j"),
    "z%im": "2 float32 min -1 at (2) max 4 at (1) sum 3",
    "'tiny'": "3 int8",
    "mask": "2 true first at (2)",
    "empty": "0 float64 empty",
    "only_on_0": "sum 2 rank 1: it is not allocated",
    "nowhere": "ranks 0-1: it is not associated",
    "sized": "its length is not known",
    "words": "are not numbers",
    "a(0:9,:)": "the subscript 9 is outside its bounds, -1 to 6",
    "chunk%tiles%field%density": "choose one element",
}


@pytest.fixture(autouse=True)
def _python_with_matplotlib(monkeypatch):
    monkeypatch.setenv("MPIDBG_PYTHON", sys.executable)


def assert_answers(job, expected):
    commands = (f"mpi array {expression}" for expression in expected)
    _, *answers = gdb_answers(job.pid, f"cd {Path.cwd()}", *commands)
    squeezed = dict(zip(expected, (" ".join(answer.split()) for answer in answers)))
    assert len(squeezed) == len(expected)
    assert not {key: text for key, text in squeezed.items() if expected[key] not in text}


def test_c_and_cxx_live_and_in_cores(build):
    job = Background(mpirun(2, build("arrays.cpp")), "--hold").blocked(2)
    files = "--save 'the rows.npz' --plot rows.png rows@[ny][nx]"
    assert_answers(job, {**IN_C, files: "Saved ranks 0-1 in the rows.npz. Drew rows.png"})
    saved = np.load("the rows.npz")
    assert list(saved) == ["rank0", "rank1"] and (saved["rank1"] == TABLE + 100).all()
    assert Path("the rows.npz").stat().st_mode & 0o777 == 0o600
    assert api.open(job.pid).ranks[1].array("vla").tolist() == (TABLE + 100).tolist()

    checked(mpirun(2, build("arrays.cpp")), "--cores", "--report-dir", Path().absolute())
    (cores,) = Path().glob("*.cores")
    Path("mine.py").write_text("print([rank.array('nested')[2, 1] for rank in job.ranks])")
    commands = "-ex", "mpi array flat@[ny][nx]", "-ex", "mpi script mine.py"
    shown = run([*MPIDBG, "attach", cores, "-nx", "-batch", *commands]).stdout
    assert WHOLE in " ".join(shown.split()) and shown.endswith("[21, 121]\n"), shown
    assert mpidbg("inspect", cores, "--script", "mine.py").stdout.endswith("[21, 121]\n")


def test_fortran(build):
    job = Background(mpirun(2, build("arrays.f90")), "--hold").blocked(2)
    assert_answers(job, {**IN_FORTRAN, "a(:,1:) --save a.npz": "Saved"})
    assert (np.load("a.npz")["rank0"] == np.add.outer(10 * np.arange(-1, 7), [1, 2, 3, 4])).all()


@pytest.mark.debian
def test_numpy(build):
    job = Background(mpirun(2, "/usr/bin/python3", build("numpy_arrays.py")), "--hold").blocked(2)
    expected = {
        "u": "rank 1: 3 x 4 float64 min 100 at [0, 0] max 123 at [2, 3] sum 1226 1 NaN at [1, 2]",
        "fields['swapped']": "4 x 3 float32 min 100 at [0, 0] max 123 at [3, 2] sum 1226",
        "rank": "is no numpy array",
        "u --plot u.png --log --range 0:1": "must start above 0",
        "u.T --save turned.npz --plot turned.png": "Drew turned.png",
    }
    assert_answers(job, expected)
    assert (np.load("turned.npz")["rank0"] == TABLE.T).all()


def test_the_tutorials_chapter_is_what_happens(build):
    chapter = (ROOT / "docs/tutorial.md").read_text().partition("./stale_halo\n")[2]
    chapter = chapter.partition("\n## ")[0]
    steps = re.findall(r"^\(gdb\) (.*)\n((?:(?!\(gdb\)|```).*\n)*)", chapter, re.MULTILINE)
    commands = [word for command, _ in steps for word in ("-ex", command)]
    done = run(
        [*MPIDBG, "attach", "-nx", "-batch", *commands, "--", *mpirun(4, build("stale_halo.c"))]
    )
    assert len(steps) == 4
    for _, output in steps:
        assert " ".join(output.split()) in " ".join(done.stdout.split()), done.stderr
    assert Path("dye.png").stat().st_mode & 0o777 == 0o600
    # The dye's peak is in the lower right of rank 0's tile, which is the upper left one.
    image = imread("dye.png")
    tiles = image[:, : int(0.85 * image.shape[1])]
    rows, columns = np.nonzero((tiles[..., :2] > 0.85).all(axis=2) & (tiles[..., 2] < 0.2))
    assert 0.3 < rows.mean() / tiles.shape[0] < 0.5 and 0.3 < columns.mean() / tiles.shape[1] < 0.55
    # The stale cells are outlined in orange, to the right of it.
    _, marked = np.nonzero((abs(tiles[..., :3] - (1, 0.55, 0)) < 0.05).all(axis=2))
    assert 0 < np.median(marked) - columns.mean() < 0.15 * tiles.shape[1]
