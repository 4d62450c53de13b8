"""What all subcommands share."""

import os
from pathlib import Path

import pytest

from mpidbg import cli, log
from mpidbg.version import VERSION
from tests.support.machine import ROOT


@pytest.fixture(autouse=True)
def _quiet_afterwards(monkeypatch):
    monkeypatch.delenv("MPIDBG_VERBOSE", raising=False)
    monkeypatch.setattr("gc.set_threshold", lambda *_: None)
    yield
    log.disable()


@pytest.fixture
def broken_ps(monkeypatch):
    def fail():
        raise ValueError("two\nlines")

    monkeypatch.setattr("mpidbg.cli.ps.live_jobs", fail)


@pytest.mark.parametrize("name", cli.subcommands())
def test_each_subcommand_has_help_and_verbose(name, capsys):
    with pytest.raises(SystemExit) as stop:
        cli.main([name, "--help"])
    text = " ".join(capsys.readouterr().out.split())
    assert stop.value.code == 0 and cli.summary(name) in text and "-v, --verbose" in text


def test_the_main_help_lists_every_subcommand(capsys):
    with pytest.raises(SystemExit) as stop:
        cli.main(["--help"])
    text = "".join(capsys.readouterr().out.split())  # a line may break after a hyphen
    assert stop.value.code == 0
    assert all("".join([name, *cli.summary(name).split()]) in text for name in cli.subcommands())


def test_the_version(capsys):
    with pytest.raises(SystemExit) as stop:
        cli.main(["--version"])
    assert (stop.value.code, capsys.readouterr().out) == (0, f"mpidbg {VERSION}\n")


def test_a_bug_of_ours_is_one_line(broken_ps, capsys):
    assert cli.main(["ps"]) == 125
    expected = "mpidbg: a bug in mpidbg: ValueError: two lines; --verbose shows where\n"
    assert capsys.readouterr().err == expected


@pytest.mark.parametrize("options, variable", [(["-v"], "0"), ([], "1")])
def test_verbose_shows_the_traceback_of_a_bug(options, variable, broken_ps, capsys, monkeypatch):
    monkeypatch.setenv("MPIDBG_VERBOSE", variable)
    assert cli.main(["ps", *options]) == 125
    text = capsys.readouterr().err
    assert "Traceback (most recent call last)" in text and "in fail\n" in text


@pytest.mark.parametrize(
    ("line", "status", "answer"),
    [
        ("", 2, "commands:"),
        ("help", 0, "commands:"),
        ("help run", 0, "--level"),
        ("mpirun -n 2 ./app", 2, "try `mpidbg run -- mpirun -n 2 ./app`"),
        ("-- ./job.sh", 2, "try `mpidbg run -- ./job.sh`"),
        ("Atach", 2, "did you mean attach?"),
        ("-v run -- true", 2, "the command must come first"),
        ("--level watch run -- true", 2, "the command must come first"),
        ("run --suppression known -- true", 2, "did you mean --suppressions?"),
        ("merge --serif=a .", 2, "did you mean --sarif?"),
    ],
)
def test_a_first_guess_gets_the_right_words(line, status, answer, capsys):
    with pytest.raises(SystemExit) as stop:
        raise SystemExit(cli.main(line.split()))
    assert stop.value.code == status and answer in "".join(capsys.readouterr())


def test_the_examples_are_copied_and_replace_nothing(capsys):
    assert cli.main(["examples", "my/own"]) == 0
    shipped = {path.name for path in ROOT.glob("examples/*.*")} | {"demo"}
    assert set(os.listdir("my/own")) == shipped and os.access("my/own/demo", os.X_OK)
    Path("my/own/heat.c").write_text("edited")
    Path("my/own/ring.c").unlink()
    assert cli.main(["examples", "my/own"]) == 0
    assert Path("my/own/heat.c").read_text() == "edited" and Path("my/own/ring.c").exists()
    assert "Copied 1 file to my/own, and kept" in capsys.readouterr().out
    assert cli.main(["examples", "my/own/heat.c"]) == 2
    assert "cannot write to my/own/heat.c" in capsys.readouterr().err
