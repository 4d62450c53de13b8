"""Completion, the manual page, `explain` and colour."""

import io
import re
import shlex
import subprocess
from pathlib import Path

import pytest

from mpidbg import analysis, cli, environment  # noqa: F401 (which declares kinds)
from mpidbg.model import Finding, Frame, Location, Site, kinds, roles
from mpidbg.output import show
from mpidbg.render.explanations import sections
from mpidbg.render.findings import finding_lines


@pytest.fixture
def printed(capsys, monkeypatch):
    monkeypatch.setattr("gc.set_threshold", lambda *_: None)

    def run(*words):
        assert cli.main(words) == 0
        return capsys.readouterr().out

    return run


def test_bash_completes_commands_options_and_values(printed):
    Path("script").write_text(printed("completion", "bash"))
    Path("scratch").mkdir()
    cases = {
        "ins": "inspect",
        "run --fail": "--fail-on",
        "run --level w": "watch",
        "run --level = w": "watch",  # as bash splits --level=w
        "run --fail-on =": "error warning",
        "run --level = watch --fail": "--fail-on",
        "run --sync-sends --suppressions scri": "script",
        "run --report-dir scr": "scratch",
        "run -- mkfif": "mkfifo",
        "run -- mpirun -n 2 scri": "script",
        "attach -- mkfif": "mkfifo",
        "explain deadl": "deadlock",
        "inspect scri": "script",
    }
    lines = (
        f"COMP_WORDS=(mpidbg {words}) COMP_CWORD={len(words.split())}; _mpidbg;"
        ' echo $(printf "%s\\n" "${COMPREPLY[@]}" | sort -u)'
        for words in cases
    )
    script = "\n".join([". ./script", *lines])
    done = subprocess.run(["bash", "-c", script], capture_output=True, text=True)
    assert dict(zip(cases, done.stdout.splitlines())) == cases, done.stderr


def test_zsh_and_the_manual_page_have_every_option(printed):
    zsh, page = printed("completion", "zsh"), printed("man").replace("\\-", "-")
    for name in cli.subcommands():
        flags = re.findall(
            r"^  (?:-\w.*?)?(--[\w-]+)", cli.subcommand_parser(name).format_help(), re.M
        )
        assert all(flag in zsh and flag in page for flag in flags if flag != "--help"), name
    assert ":FILE:LINE:" not in zsh and '"(*):' not in zsh  # it would run LINE, and stop at one
    assert '"--level=[' in zsh and '"--sync-sends[' in zsh
    assert "--held-start" not in zsh + page and zsh.startswith("#compdef mpidbg")
    assert all(f".B {word}\n" in page for word in (*kinds.REGISTRY, environment.OPTIONS.name))


def test_every_kind_is_explained_with_options_that_exist(printed):
    listing = printed("explain")
    flags = {
        f for name in cli.subcommands() for f in cli.subcommand_parser(name)._option_string_actions
    }
    for kind in kinds.REGISTRY:
        text = printed("explain", f"[{kind.upper()}]")
        assert re.search(rf"^{kind} +\S", listing, re.M) and text.startswith(f"{kind} (")
        assert "".join(sections().get(kind, "").split()) in "".join(text.split())
        quoted = " ".join(re.findall("`(.*?)`", text, re.S))
        assert {word for word in shlex.split(quoted) if word.startswith("--")} <= flags, kind


@pytest.mark.parametrize(
    ("word", "kind"),
    [("null-buffer", "buffer-overrun"), ("leak", "handle-leak"), ("hang", "deadlock")],
)
def test_a_word_that_is_no_kind_leads_to_some(word, kind, printed, capsys):
    assert cli.main(["explain", word]) == 2
    assert kind in capsys.readouterr().err


def test_a_new_kind_needs_only_its_declaration(printed, monkeypatch, capsys):
    declared = kinds.Declaration("messages", "A [tag](a.md#b) is large. See [A](a.md).", (), "note")
    monkeypatch.setitem(kinds.REGISTRY, "big-tag", declared)
    assert printed("explain", "big tag").startswith("big-tag (note)\nA tag is large.\n")
    assert cli.main(["explain", "bigtags"]) == 2
    assert "did you mean big-tag?" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("variables", "is_terminal", "is_coloured"),
    [
        ({}, True, True),
        ({}, False, False),
        ({"NO_COLOR": ""}, True, True),
        ({"NO_COLOR": "1", "FORCE_COLOR": "1"}, True, False),
        ({"TERM": "dumb"}, True, False),
        ({"FORCE_COLOR": "1"}, False, True),
    ],
)
def test_colour(variables, is_terminal, is_coloured, monkeypatch):
    for name, value in {"TERM": "xterm", "NO_COLOR": "", "FORCE_COLOR": "", **variables}.items():
        monkeypatch.setenv(name, value)
    stream = io.StringIO()
    stream.isatty = lambda: is_terminal
    where = Location(roles.CALLED, Site([Frame("f\x1b[2J", "a.c", 1)]))
    lines = list(finding_lines(Finding.of(kinds.CRASH, "bad\x1b[2J", [0], [where])))
    show(lines, stream)
    assert ("\x1b[1;31merror:" in stream.getvalue()) == is_coloured
    assert re.sub("\x1b\\[[\\d;]*m", "", stream.getvalue()) == (
        "error: bad\\x1b[2J  [crash]  rank 0\n  called  a.c:1 in f\\x1b[2J()\n"
    )
