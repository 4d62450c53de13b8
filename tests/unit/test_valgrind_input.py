"""Where `mpidbg valgrind` gets ranks from, and what it does with bad input."""

import gzip
import os
from pathlib import Path

import pytest

from mpidbg.errors import UsageError
from mpidbg.valgrind.analysis import folding
from mpidbg.valgrind.read import log as reader
from tests.support.commands import MPIDBG
from tests.support.processes import run
from tests.support.valgrind_logs import (
    MALLOC,
    gist,
    overrun,
    read_files,
    read_text,
    report,
    set_aside,
)


def prefixed(prefix, text):
    return "".join(prefix + line for line in text.splitlines(keepends=True))


def notes(outcome):
    return "\n".join(outcome.report["notes"])


@pytest.mark.parametrize(
    ("names", "ranks"),
    [
        (["vg.2.log", "vg.10.log"], [2, 10]),
        (["vg.3"], [3]),
        (["out/1/rank.04/stderr", "out/1/rank.07/stderr"], [4, 7]),
        (["job-884211.1.100.log", "job-884211.0.101.log"], [1, 0]),
        (["vg1.log", "vg0.log"], [1, 0]),
        (["vg.100.log", "vg.101.log"], None),
        (["node0.100.log", "node1.101.log"], None),
        (["run1.log", "run2.log"], None),
        (["slurm-884211.out"], None),
    ],
)
def test_ranks_from_file_names(names, ranks):
    for position, name in enumerate(names):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(overrun(pid=100 + position))
    outcome = read_files(*names)
    by_pid = {rank["pid"]: rank["rank"] for rank in outcome.report["ranks"]}
    assert [by_pid[pid] for pid in sorted(by_pid)] == (ranks or list(range(len(names))))
    assert ("numbered in order: 0 is pid 100" in notes(outcome)) == (ranks is None)


def test_ranks_from_libmpiwraps_tagged_greeting():
    Path("vg.100").write_text(overrun())
    Path("stderr").write_text("[1,5]<stderr>:valgrind MPI wrappers   100: Active for pid 100\n")
    assert read_files("vg.100", "stderr").findings[0]["ranks"] == [5]


def test_equal_pids_on_two_nodes_are_two_ranks():
    outcome = read_text(prefixed(" 3: ", overrun()) + prefixed("12: ", overrun()))
    assert outcome.findings[0]["ranks"] == [3, 12]


@pytest.mark.parametrize(
    "text", [prefixed("7: ", overrun() + overrun(pid=101)), "step 7: " + overrun()]
)
def test_what_only_looks_like_a_label_is_no_rank(text):
    assert "numbered in order" in notes(read_text(text))


@pytest.mark.parametrize("tear", [5, 14, 40, 52])
def test_line_torn_by_another_ranks_output(tear):
    first, second = overrun(), overrun(pid=101, line=9)
    assert gist(read_text(first[:tear] + second + first[tear:])) == gist(read_text(first + second))


def test_halves_of_two_torn_lines_make_no_frame():
    """Joined, they would name main() as the caller of malloc in one of MPI's leaks."""
    lost = "64 bytes in 1 blocks are definitely lost in loss record 3 of 9"
    frames = f"{MALLOC} < PMPI_Init (pinit.c:71) < main (app.c:30)"
    first, second = (report(lost, [frames], pid=pid) for pid in (100, 101))
    tear, other_tear = first.index("main"), second.index("PMPI_Init")
    outcome = read_text(first[:tear] + second[:other_tear] + first[tear:] + second[other_tear:])
    assert outcome.findings == [] and sum(set_aside(outcome).values()) == 2


def test_the_programs_output_is_not_the_place_of_unloaded_code():
    text = report(
        "64 bytes in 1 blocks are definitely lost in loss record 3 of 9", [f"{MALLOC} < ???"]
    )
    assert read_text(text.replace("???\n", "???\n(see solver.c:12)\n")).findings == []


def test_excerpt_that_starts_after_the_first_mark():
    assert gist(read_text(overrun().removeprefix("==100== "))) == gist(read_text(overrun()))


def test_wrapped_template_names():
    name = "void Grid<std::pair<int, int> >::fill<double>(std::vector<double> const&)"
    text = report("Invalid read of size 8", [f"{name} (app.cpp:4)"])
    for position in range(text.index(name), text.index("(app.cpp")):
        if text[position] == " ":
            wrapped = prefixed("> ", f"{text[:position]}\n{text[position + 1 :]}")
            assert read_text(wrapped).findings[0]["locations"][0]["function"] == "Grid::fill"


@pytest.mark.parametrize(
    ("line", "note"),
    [
        ("Command: /usr/bin/mpirun -n 2 ./app", "valgrind ran the launcher"),
        ("More than 1000 different errors detected.  I'm not reporting any more.", "--error-limit"),
        ("   definitely lost: 400 bytes in 1 blocks", "--leak-check=full"),
        ("ERROR SUMMARY: 3 errors from 2 contexts (suppressed: 0 from 0)", "not in the log"),
        ("   at 0x4005: main (app.c:3)", "left out 1 stack"),
    ],
)
def test_gaps_in_a_log_are_said(line, note):
    assert note in notes(read_text(report(line)))


def test_empty_log_is_a_quiet_rank():
    outcome = read_text("")
    assert outcome.status == 0 and "valgrind -q found nothing" in notes(outcome)


BAD = {
    "missing": (lambda path: None, 2, "No such file"),
    "folder": (Path.mkdir, 2, "is a folder"),
    "prose": (lambda path: path.write_text("hello <error>x</error>\n"), 2, "no output of memcheck"),
    "packed": (lambda path: path.write_bytes(gzip.compress(b"==1== \n")), 2, "unpack"),
    "helgrind": (lambda path: path.write_text(report("Helgrind, a thread error")), 2, "Helgrind"),
    "huge": (lambda path: (path.touch(), os.truncate(path, 3 << 30)), 125, "larger than 2 GiB"),
}


@pytest.mark.parametrize("name", BAD)
def test_bad_log_gets_one_line_and_spares_the_others(name, capsys):
    make, status, cause = BAD[name]
    make(Path(name))
    assert read_files(name).status == status
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith(f"mpidbg: cannot read {name}: ") and cause in line
    Path("good").write_text(overrun())
    outcome = read_files(name, "good")
    assert (outcome.status, len(outcome.findings)) == (66, 1) and cause in notes(outcome)


@pytest.mark.parametrize(
    ("module", "limit", "words"),
    [(reader, "MOST_PROCESSES", "split it"), (folding, "MOST_SYMPTOMS", "left out")],
)
def test_what_came_before_a_limit_is_kept(monkeypatch, module, limit, words):
    monkeypatch.setattr(module, limit, 2)
    outcome = read_text("".join(overrun(pid=n, line=n) for n in range(1, 9)))
    assert outcome.status == 66 and len(outcome.findings) <= 3 and words in notes(outcome)


def xml(function, folder="/src", file="app.c", doctype=""):
    return (
        f'<?xml version="1.0"?>\n{doctype}\n<valgrindoutput>\n<pid>100</pid>\n<error>\n'
        "<what>Invalid read of size 4</what>\n<stack><frame><ip>0x400123</ip>\n"
        f"<fn>{function}</fn><dir>{folder}</dir><file>{file}</file><line>1</line>\n"
        "</frame></stack>\n</error>\n</valgrindoutput>\n"
    )


def test_entities_are_not_expanded():
    outcome = read_text(xml("&e;", doctype='<!DOCTYPE valgrindoutput [<!ENTITY e "expanded">]>'))
    assert outcome.status == 66 and "expanded" not in str(outcome.findings)
    assert "damaged" in notes(outcome)


@pytest.mark.parametrize(("file", "source"), [("app.c", "first line"), ("notes.txt", None)])
def test_only_source_files_are_quoted(tmp_path, file, source):
    Path(file).write_text("first line\n")
    assert read_text(xml("main", tmp_path, file)).findings[0]["locations"][0]["source"] == source


def test_mixed_xml_without_prefixes_is_said():
    start, end = xml("main").split("<error>")
    text = start + start.replace("100", "101") + f"<error>{end}" * 2
    assert "XML of several processes is mixed" in notes(read_text(text))


def test_report_never_replaces_a_log():
    Path("report.json").write_text(overrun())
    with pytest.raises(UsageError, match="would replace the log"):
        read_files("report.json")


def test_log_cannot_act_on_the_terminal():
    done = run([*MPIDBG, "valgrind", "-"], input=overrun().replace("fill", "\x1b[2Jfill"))
    assert done.returncode == 66 and "\x1b" not in done.stdout and r"\x1b[2Jfill" in done.stdout
