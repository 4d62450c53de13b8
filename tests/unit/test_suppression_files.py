"""Suppression files as people type them, and the files for CI, on saved reports."""

import json
import os
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest

from mpidbg import cli
from mpidbg.errors import UsageError
from mpidbg.model import Finding, Frame, Job, Location, Site, kinds, roles, variants
from mpidbg.output import Reports
from mpidbg.report.load import load_report
from mpidbg.report.suppression_file import BUNDLED, load_suppressions
from tests.support.machine import TESTS

SEND = Frame(
    "grid::Halo<double>::send", "/src/legacy/halo.cpp", 9, "/bin/app", text="put(a[i], 2);"
)
MAIN = Frame("main", "/src/main.cpp", 3, "/bin/app", text="step();")
INSIDE = Frame("__solver_MOD_push", module="/lib/libsolver.so.2", owner="library")
IN_MPI = Frame("PMPI_Isend", module="/lib/libmpi.so", owner="mpi")
FOUND = Finding.of(
    kinds.BUFFER_OVERRUN,
    "too far",
    [0],
    [
        Location(roles.POSTED, Site([IN_MPI, INSIDE, SEND, MAIN])),
        Location(roles.HELD_UP, Site([Frame("bystander", "/src/other.c", 1, "/bin/app")])),
    ],
    variant=variants.NULL_BUFFER,
)
WARNING = Finding.of(kinds.REQUEST_LEAK, "left", [1], [Location(roles.POSTED, Site([MAIN]))])
WARNING = replace(WARNING, severity="warning")


@pytest.fixture(autouse=True)
def _plain_process(monkeypatch):
    monkeypatch.setattr("gc.set_threshold", lambda *_: None)


def loaded(content):
    Path("known").write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_suppressions(["known"])


def saved(*findings, name="mpidbg-1.json"):
    Reports(json=name).write([Job([], list(findings))])
    return name


@pytest.mark.parametrize(
    "text",
    [
        FOUND.fingerprint,
        f"\ufeff# old\r\n\r\n\tBuffer_Overrun\t{FOUND.fingerprint.upper()}# why\r\n",
        f"# caf\xe9\r[buffer-overrun]\xa0fingerprint: {FOUND.fingerprint}".encode(
            "latin-1"
        ).replace(b"\xa0", b" "),
        "buffer-overrun *",
        "FUNCTION = Send()",
        "function:Halo::send variant:null-buffer",
        "function:push library:libsolver*",
        "file:halo.*",
        "file:halo.cpp, function:send;",
        "file:./legacy/",
        "kind:buffer-overrun\xa0caller:main",
        'source:"put( a[i],2"',
        "source:“a[i], 2”",
    ],
)
def test_an_entry_covers_its_finding(text):
    assert loaded(text).cover(FOUND)


@pytest.mark.parametrize(
    "text",
    [
        "",
        f"# {FOUND.fingerprint}",
        f"deadlock {FOUND.fingerprint}",
        f"{FOUND.fingerprint} function:other",
        "function:main",
        "deadlock: function:send",
        "function:end",
        "function:bystander",
        "function:PMPI_Isend",
        "file:alo.cpp",
        "source:a[ij]",
        "function:send variant:oversized-receive",
    ],
)
def test_an_entry_covers_no_other(text):
    assert not loaded(text).cover(FOUND)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("deadlok *", "did you mean deadlock"),
        ("deadlock", r"or \* for every deadlock"),
        ("*", "add a fingerprint or a pattern"),
        ("deadlock 0123456789abcde", "16 hexadecimal digits"),
        ("deadlock fuction:f", "did you mean function"),
        ("deadlock src/a.c:12", "did you mean file:src/a.c"),
        ("deadlock solve", "function:NAME"),
        ("deadlock function:", "a pattern must follow"),
        ("deadlock file:a.c:12", "would not survive an edit"),
        ("deadlock source:MPI_Send(a, b)", "quote a pattern"),
        ('deadlock source:"MPI_Send(a, b)', "never closed"),
        ("deadlock * crash *", "a line of its own"),
        ("crash variant:kiled", "did you mean killed"),
        ("{", "valgrind's format"),
        ("x" * 3000, "limit of 2,000"),
    ],
)
def test_a_wrong_line_is_named(line, cause):
    with pytest.raises(UsageError, match=f"^known, line 3: .*{cause}"):
        loaded(f"# fine\r\ncrash *\r\n{line}\r\n")


@pytest.mark.parametrize(
    ("content", "cause"),
    [("crash *".encode("utf-16"), "not UTF-8"), (b"#" * (5 << 20), "4 MiB")],
    ids=["utf-16", "large"],
)
def test_a_wrong_file_is_refused(content, cause):
    with pytest.raises(UsageError, match=cause):
        loaded(content)


def test_the_bundled_entry_needs_both_lines_inside_blacs():
    def overlap(poster):
        sites = (Site([Frame(name, module="/bin/static")]) for name in ("BI_TreeComb", poster))
        where = map(Location, (roles.SENT, roles.POSTED), sites)
        return Finding.of(kinds.BUFFER_OVERLAP, "", [0], where)

    shown, (known,) = load_suppressions([]).split([overlap("BI_Arecv"), mine := overlap("mine")])
    assert shown == [mine] and known.suppressed_by.startswith(BUNDLED)


def test_writing_only_adds_what_the_file_lacks(capsys):
    mine = "# keep me\nrequest-leak function:main"
    Path("known").write_text(mine)
    report = saved(replace(FOUND, message="two\ncrash *"), WARNING)
    for _ in range(2):
        assert cli.main(["inspect", "--write-suppressions", "known", report]) == 66
    assert Path("known").read_text().startswith(mine + "\n")
    assert [entry.kind for entry in load_suppressions(["known"]).entries][:3] == [
        *("request-leak", "buffer-overrun", "buffer-overlap")  # the last is bundled
    ]
    assert capsys.readouterr().err.splitlines()[1].startswith("mpidbg: added 0 suppressions")


@pytest.mark.parametrize("option", ["--write-suppressions", "--sarif"])
def test_no_option_spoils_another_file(option):
    before = Path(report := saved(FOUND)).read_text()
    assert cli.main(["merge", option, report, report]) == 2
    assert Path(report).read_text() == before


@pytest.mark.parametrize("name", ["deadlock", "crash", "valgrind", "mpi_error"])
def test_reports_of_the_first_release_can_be_set_aside(name, capsys):
    old = str(TESTS / f"reports/0.1.0/{name}.json")
    assert cli.main(["inspect", "--write-suppressions", "known", old]) == 66
    assert os.stat("known").st_mode & 0o077 == 0
    assert cli.main(["inspect", "--suppressions", "known", "--json", "new", old]) == 0
    assert cli.main(["inspect", "new"]) == 0
    assert capsys.readouterr().out.count("mpidbg: known set aside") == 2


def test_valgrind_logs_can_be_set_aside(capsys, monkeypatch):
    lines = "Invalid write of size 4", "   at 0x1: fill (a.c:5)", "   by 0x2: main (a.c:9)", ""
    Path("log").write_text("".join(f"==7== {line}\n" for line in lines))
    assert cli.main(["valgrind", "log"]) == 66
    Path("known").write_text("valgrind function:fill variant:write")
    monkeypatch.setenv("MPIDBG_OPTIONS", "--timeout 5 --suppressions=known --json not-this")
    assert cli.main(["valgrind", "log"]) == 0
    assert "set aside 1 finding: valgrind at a.c:5" in capsys.readouterr().out
    assert not Path("not-this").exists()


def test_merging_shows_each_finding_of_a_folder_once(capsys, monkeypatch):
    assert cli.main(["merge", "--sarif", "none", "."]) == 0
    assert json.loads(Path("none").read_text())["runs"][0]["results"] == []
    saved(WARNING), saved(WARNING, name="mpidbg-2.json")
    assert cli.main(["merge", "."]) == 0
    assert capsys.readouterr().out.endswith("mpidbg: 1 finding in 2 reports\n")
    monkeypatch.setenv("MPIDBG_OPTIONS", "--fail-on Warning")
    assert [cli.main(["merge", ".", *more]) for more in ([], ["--fail-on", "error"])] == [66, 0]


def test_merging_finds_reports_of_any_name_and_depth_and_survives_a_damaged_one(capsys):
    Path("build/tests").mkdir(parents=True)
    saved(WARNING, name="build/tests/solver.json")
    Path("build/compile_commands.json").write_text("[]")
    assert cli.main(["merge", "build", "./build/../build/tests"]) == 0
    assert capsys.readouterr().out.endswith("mpidbg: 1 finding in 1 report\n")
    Path("build/mpidbg-2.json").write_text('{"form')
    assert cli.main(["merge", "--sarif", "all", "build"]) == 125
    assert "left out: the report build/mpidbg-2.json is cut off" in capsys.readouterr().out
    assert len(json.loads(Path("all").read_text())["runs"][0]["results"]) == 1
    saved(FOUND, name="build/tests/mpidbg-3.json")
    assert cli.main(["merge", "build"]) == 66


def test_merging_calls_no_entry_unused_that_the_suite_ran_with(capsys, monkeypatch):
    loaded(FOUND.fingerprint), saved(WARNING)
    cli.main(["merge", "--suppressions", "known", "."])
    assert "nothing matched" in capsys.readouterr().out
    monkeypatch.setenv("MPIDBG_OPTIONS", "--suppressions known")
    cli.main(["merge", "."])
    assert "nothing matched" not in capsys.readouterr().out


def test_one_command_starts_a_file_and_then_uses_it():
    command = ["merge", "--suppressions", "known", "--write-suppressions", "./known", saved(FOUND)]
    assert [cli.main(command), cli.main(command)] == [66, 0]


@pytest.mark.parametrize("other", ["--junit", "--write-suppressions"])
def test_two_options_cannot_write_one_file(other, capsys):
    Path("known").write_text("deadlock *")
    assert cli.main(["merge", "--sarif", "known", other, "./known", saved(FOUND)]) == 2
    assert "both name" in capsys.readouterr().err and Path("known").read_text() == "deadlock *"
    assert cli.main(["merge", "--sarif", os.devnull, other, os.devnull, saved(FOUND)]) == 66


def test_junit_does_not_pass_a_command_that_started_no_job():
    Reports(junit="tests.xml").write([])
    assert ElementTree.parse("tests.xml").find("testsuite/testcase/skipped") is not None


def test_the_variable_may_use_a_tilde_and_is_named_in_a_conflict(capsys, monkeypatch):
    monkeypatch.setenv("HOME", str(Path.cwd()))
    Path("look.py").touch()
    monkeypatch.setenv("MPIDBG_OPTIONS", "--report-dir ~/r --mpicc=~/cc --script ~/look.py --nans")
    given = cli.subcommand_parser("run").parse_command_line(["--", "app"])
    paths = given.report_dir, given.mpicc, *given.scripts
    assert {Path(path).parent for path in paths} == {Path.cwd()}
    assert cli.main(["run", "--level", "record", "--", "true"]) == 2
    assert "MPIDBG_OPTIONS" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--level high", "invalid choice"),
        ("--nonesuch", "unrecognized"),
        ("--json 'a", "no closing quotation"),
        ("--nans mpirun", "'mpirun' is not an option"),
    ],
)
def test_a_wrong_variable_is_named(options, cause, capsys, monkeypatch):
    monkeypatch.setenv("MPIDBG_OPTIONS", options)
    assert cli.main(["run", "--", "true"]) == 2
    error = capsys.readouterr().err
    assert error.startswith("mpidbg: MPIDBG_OPTIONS: ") and cause in error


def test_the_command_line_overrides_the_variable(monkeypatch):
    monkeypatch.setenv("MPIDBG_OPTIONS", "--level record --suppressions 'a b' --sync-sends")
    words = "--level", "watch", "--suppressions", "c", "--", "app", "--level"
    given = cli.subcommand_parser("run").parse_command_line(words)
    assert (given.level, given.suppressions, given.sync_sends) == ("watch", ["a b", "c"], True)
    assert given.command[-2:] == ["app", "--level"]


def test_sarif_names_lines_from_the_top_of_the_checkout(monkeypatch):
    top = Path.cwd()
    for folder in ".git", "build":
        Path(folder).mkdir()
    monkeypatch.chdir("build")
    here = Location(roles.FREED, Site([SEND._replace(file=f"{top}/build/../a b#.c")]))
    found = replace(FOUND, message="f[i](x) \udcff", locations=[here, *FOUND.locations])
    Reports(sarif="out").write([Job([], [found, replace(WARNING, locations=[])], ["a note"])])
    (run,) = json.loads(Path("out").read_text())["runs"]
    first, second = run["results"]
    place = first["locations"][0]["physicalLocation"]
    assert place["artifactLocation"] == {"uri": "a%20b%23.c", "uriBaseId": "SRCROOT"}
    assert place["region"]["startLine"] == 9 and "](" not in first["message"]["text"]
    elsewhere = first["relatedLocations"][0]["physicalLocation"]["artifactLocation"]
    assert elsewhere == {"uri": "file:///src/legacy/halo.cpp"}
    assert first["partialFingerprints"] == {"mpidbg/v1": found.fingerprint}
    rule = run["tool"]["driver"]["rules"][second["ruleIndex"]]
    assert (rule["id"], second["level"]) == ("request-leak", "warning")
    assert run["invocations"][0]["toolExecutionNotifications"][0]["message"]["text"] == "a note"


@pytest.mark.parametrize(("fail_on", "failures"), [("error", 1), ("warning", 2)])
def test_junit_fails_what_the_exit_status_does(fail_on, failures):
    (job,) = load_report(saved(replace(FOUND, message='<a b="&">\x1b]]>\0'), WARNING))
    job.findings.append(Finding.of(kinds.STALL, "timed out", [0], variant=variants.CUT_SHORT))
    Reports(junit="out", fail_on=fail_on).write([job])
    suite = ElementTree.parse("out").find("testsuite")
    assert [int(suite.get(key)) for key in ("tests", "failures", "errors")] == [4, failures, 1]
    failure = suite.find("testcase/failure")
    assert failure.get("message") == r'<a b="&">\x1b]]>\x00' and "halo.cpp:9" in failure.text
