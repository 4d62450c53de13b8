"""Traces of the first format open whole, and a damaged one gets a line that names the cause."""

import random
import shutil
from pathlib import Path

import pytest

from mpidbg.cli import main
from tests.support.machine import TESTS

SAVED = TESTS / "traces/format1"


@pytest.fixture(autouse=True)
def _copies():
    for name in "good", "bad", "orders":
        shutil.copytree(SAVED / name, name)


def command(capsys, *words):
    status = main(words)
    text = "".join(capsys.readouterr())
    assert "a bug in mpidbg" not in text
    return status, text


@pytest.mark.parametrize("name", ["good", "orders"])
def test_every_event_is_read(capsys, name):
    assert command(capsys, "dump", name, "-r", "2") == (0, (SAVED / f"{name}.txt").read_text())


def test_the_difference_is_named_without_the_program_or_its_source(capsys):
    status, text = command(capsys, "diff", "good", "bad")
    assert status == 66
    assert "MPI_Isend(field[rows], COLUMNS" in text and "element 123" in text


def cut(data):
    return data[: len(data) * 3 // 4]


def flipped(data):
    return data[:-200] + bytes([data[-200] ^ 4]) + data[-199:]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (cut, "ends early: it is cut off after"),
        (flipped, "ends early: it is damaged after"),
        (lambda data: b"", "cannot be read: it is empty"),
        (lambda data: b"#!/bin/sh\n" * 9, "cannot be read: it is not a trace of mpidbg's"),
        (lambda data: data[:8] + b"\2" + data[9:], "it has format 2, which takes a newer mpidbg"),
        (lambda data: data[:16] + b"\xff" + data[17:], "cannot be read: its header is damaged"),
        (lambda data: Path("orders/job1.rank0.trace").read_bytes(), "of another run"),
        (None, "is missing"),
    ],
)
def test_the_other_ranks_are_still_compared(capsys, change, cause):
    path = Path("bad/job1.rank3.trace")
    data = path.read_bytes()
    path.unlink()
    if change:
        path.write_bytes(change(data))
    status, text = command(capsys, "diff", "good", "bad")
    (line,) = [line for line in text.splitlines() if "the trace of" in line]
    assert line.startswith("mpidbg: in bad, the trace of rank 3") and cause in line
    assert (status, "element 123" in text) == (66, True), text
    status, text = command(capsys, "run", "--replay", "bad", "--", "true")
    assert (status, cause in text) == (125, True)


def test_what_is_no_trace(capsys):
    Path("empty").mkdir()
    assert command(capsys, "diff", "good", "empty")[1].startswith("mpidbg: empty holds no trace")
    assert command(capsys, "diff", "absent", "good")[0] == 2
    assert "Not a directory" in command(capsys, "diff", "good", "good/run.json")[1]


@pytest.mark.parametrize("seed", range(40))
def test_random_damage(capsys, monkeypatch, seed):
    """Half of it gets past the checksums, as it may in the last chunk of a killed rank."""
    chance = random.Random(seed)
    if seed % 2:
        monkeypatch.setattr("mpidbg.trace.rank_file.zlib.adler32", lambda data: _Anything())
    for path in chance.sample(sorted(Path().glob("*/*")), 8):
        data = bytearray(path.read_bytes())
        for _ in range(chance.choice([1, 3, 20])):
            data[chance.randrange(24, len(data))] = chance.randrange(256)
        path.write_bytes(data)
    for words in ("good", "bad", "--html", "page.html"), ("orders", "good"), ("orders", "orders"):
        assert command(capsys, "diff", *words)[0] in (0, 66, 125)
    assert command(capsys, "dump", "orders")[0] in (0, 125)


class _Anything:
    __hash__ = None

    def __eq__(self, other):
        return True
