"""`mpidbg run --repeat` shows only the run that fails, and gives each run the same input."""

import contextlib
import os
from pathlib import Path

import pytest

from mpidbg.run.repeat import repeat


def runs(*statuses):
    numbered = enumerate(statuses, 1)

    def run():
        number, status = next(numbered)
        os.write(1, b"out %d\n" % number)
        os.write(2, b"err %d\n" % number)
        if isinstance(status, BaseException):
            raise status
        return status

    return run


@contextlib.contextmanager
def standard_input(fd):
    original = os.dup(0)
    os.dup2(fd, 0)
    try:
        yield
    finally:
        os.dup2(original, 0)
        os.close(original)
        os.close(fd)


def test_only_the_first_failure_is_shown(capfd):
    assert repeat(5, runs(0, 0, 66, 7), is_quiet=True) == 66
    out, err = capfd.readouterr()
    assert out == "out 3\n" and err.endswith("mpidbg: run 3 failed\nerr 3\n")
    assert err.count("err ") == 1


def test_a_run_that_is_interrupted_keeps_its_output(capfd):
    with pytest.raises(KeyboardInterrupt):
        repeat(5, runs(0, KeyboardInterrupt()), is_quiet=True)
    assert capfd.readouterr().out == "out 2\n"


def test_a_log_gets_few_lines_of_progress(capfd):
    assert repeat(200, runs(*[0] * 200), is_quiet=True) == 0
    out, err = capfd.readouterr()
    assert out == "" and err.count("to go\n") == 9 and "\r" not in err
    assert "180/200 runs passed" in err and err.endswith("all 200 runs passed\n")


def test_every_run_is_shown_on_request(capfd):
    assert repeat(2, runs(0, 0), is_quiet=False) == 0
    assert capfd.readouterr().out == "out 1\nout 2\n"


def test_each_run_reads_a_file_from_where_the_first_did():
    Path("input").write_text("header data")
    seen = []
    with standard_input(os.open("input", os.O_RDONLY)):
        os.read(0, len("header "))
        repeat(3, lambda: seen.append(os.read(0, 99)) or 0, is_quiet=True)
    assert seen == [b"data"] * 3


def test_a_pipe_cannot_be_read_again(capfd):
    reading, writing = os.pipe()
    os.close(writing)
    with standard_input(reading):
        assert repeat(2, runs(0, 0), is_quiet=True) == 0
    assert capfd.readouterr().err.count("only the first run can read it") == 1
