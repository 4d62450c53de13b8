"""`mpidbg valgrind` on the logs of real jobs, as they were written and as they get mangled."""

import os
import random
import re
import stat
import textwrap
from pathlib import Path

import pytest

from tests.support.commands import MPIDBG
from tests.support.mpi import mpi_tool, mpirun
from tests.support.processes import run
from tests.support.programs import at, place
from tests.support.valgrind_logs import gist, read_files, read_text, set_aside

pytestmark = pytest.mark.debian

BUGS = "memory_errors.c"
OVER_TCP = ["--mca", "btl", "self,tcp", "--mca", "btl_tcp_if_include", "lo"]
RANK = "%q{OMPI_COMM_WORLD_RANK}"
VERBOSE = ["-v", "--time-stamp=yes", "--gen-suppressions=all"]
SEEDS = range(5)


@pytest.fixture(scope="module")
def logs(build, tmp_path_factory):
    """Runs each job once, for the first test that asks. Gives valgrind's files, or the output."""
    (wrappers,) = Path("/usr/lib").glob("*/valgrind/libmpiwrap-*.so")
    wrapped = ["--tag-output", "-x", f"LD_PRELOAD={wrappers}:libmpi.so.40"]
    bugs, clean = (BUGS, "survivable"), ("clean_memory.c", "communicate")
    jobs = {
        "wrapped": (bugs, wrapped, ["--track-origins=yes"]),
        "verbose": (bugs, OVER_TCP, [*VERBOSE, "--log-file=vg.%p"]),
        "xml": (bugs, OVER_TCP, ["--xml=yes", f"--xml-file=vg.{RANK}.xml"]),
        "clean": (clean, OVER_TCP, ["--show-leak-kinds=all", f"--log-file=vg.{RANK}.log"]),
        "crash": ((BUGS, "null_callback"), [], []),
    }
    done = {}

    def logs_of(name):
        if name not in done:
            (program, scenario), launcher, options = jobs[name]
            folder = tmp_path_factory.mktemp(name)
            arguments = ["--leak-check=full", *options, build(program), scenario]
            job = run(mpirun(2, "valgrind", *arguments, options=launcher), cwd=folder)
            assert job.returncode == 0 or name == "crash", job.stderr
            if not any(folder.glob("vg.*")):
                (folder / "vg.out").write_text(job.stderr)
            done[name] = sorted(folder.glob("vg.*"))
        return done[name]

    return logs_of


def leads(outcome):
    return [(f["severity"], place(f["locations"][0]), f["ranks"]) for f in outcome.findings]


def planted():
    return [
        ("error", at(BUGS, "wrote cells"), [0, 1]),
        ("error", at(BUGS, "swapped"), [0, 1]),
        ("error", at(BUGS, "sent total"), [0, 1]),
        ("error", at(BUGS, "tested flag"), [1]),
        ("warning", at(BUGS, "lost name"), [0, 1]),
    ]


def test_correct_program_has_no_finding(logs):
    outcome = read_files(*logs("clean"))
    assert (outcome.status, outcome.findings) == (0, [])
    raw = "".join(path.read_text() for path in logs("clean"))
    assert sum(set_aside(outcome).values()) == len(re.findall("loss record|Syscall param", raw))
    assert set_aside(outcome)["MPI's own leaks"] > 10


@pytest.mark.parametrize("job", ["wrapped", "verbose", "xml"])
def test_buggy_program_reduces_to_its_bugs(logs, job):
    outcome = read_files(*logs(job))
    found, wanted = leads(outcome), planted()
    if job == "verbose":  # nothing there says which process is rank 1
        found[3], wanted[3] = found[3][:2], wanted[3][:2]
    assert (outcome.status, found) == (66, wanted)
    assert outcome.places(1)["allocated"] == at(BUGS, "allocated edge")
    assert outcome.findings[1]["message"].endswith("buffer given to MPI_Sendrecv")
    assert outcome.places(2)["freed"] == at(BUGS, "freed total")
    assert outcome.places(2)["allocated"] == at(BUGS, "allocated total")


def test_origin_is_a_location(logs):
    assert read_files(*logs("wrapped")).places(3)["origin"] == at(BUGS, "allocated flag")


@pytest.mark.parametrize("job", ["verbose", "xml"])
def test_valgrinds_recount_replaces_the_first_listing(logs, job):
    assert read_files(*logs(job)).findings[0]["count"] == 4


def test_fatal_signal_folds_under_its_cause(logs):
    (finding,) = read_files(*logs("crash")).findings
    assert finding["message"] == "jump to an invalid address"
    assert "SIGSEGV" in finding["advice"]


def test_mpich_with_prefixes(build):
    program = build(BUGS, mpi="mpich")
    launcher = [mpi_tool("mpirun", "mpich"), "-prepend-rank", "-n", "2"]
    job = run([*launcher, "valgrind", "--leak-check=full", program, "survivable"])
    # On shared memory and without libmpiwrap, valgrind does not see the unset buffer leave.
    assert leads(read_text(job.stderr)) == [bug for bug in planted() if bug != planted()[1]]


def test_command_reads_standard_input_and_writes_a_private_report(logs):
    done = run([*MPIDBG, "valgrind", "--json", "r.json", "-"], input=logs("xml")[1].read_text())
    assert (done.returncode, done.stderr) == (66, "")
    assert "error: invalid write of size 4  [valgrind]  rank 1, 2 times" in done.stdout
    assert "cells[i] = i;" in done.stdout
    assert stat.S_IMODE(os.stat("r.json").st_mode) == 0o600


def by_rank(logs, job):
    """The lines of each rank, with no prefix."""
    if job != "wrapped":
        return [path.read_text().splitlines() for path in logs(job)]
    pieces = re.split(r"\[\d+,(\d)\]<stderr>:", logs(job)[0].read_text())
    pairs = list(zip(pieces[1::2], pieces[2::2]))
    return ["".join(text for tag, text in pairs if tag == rank).splitlines() for rank in "01"]


def interleaved(ranks, generator):
    queues = [iter(lines) for lines in ranks]
    turns = [rank for rank, lines in enumerate(ranks) for _ in lines]
    generator.shuffle(turns)
    return [(rank, next(queues[rank])) for rank in turns]


PREFIXES = [
    "[1,{}]<stderr>:",
    "[prterun-n1-4711@1,{}]<stderr>: ",
    "Thu Jan  8 09:06:47 2026[1,{}]<stderr>:",
    "[{}] ",
    "  {}: ",
]
OUTPUT = ["step 3: residual = 1e-9", "a < b && c", "==== done ====", "(see solver.c:12)", ""]


@pytest.mark.parametrize("job", ["wrapped", "xml"])
@pytest.mark.parametrize("prefix", PREFIXES)
def test_ranks_interleaved_with_prefixes_and_output(logs, job, prefix):
    generator = random.Random(prefix)
    lines = []
    for rank, line in interleaved(by_rank(logs, job), generator):
        lines.append(prefix.format(rank) + line)
        if generator.random() < 0.1:
            lines.append(prefix.format(generator.randrange(2)) + generator.choice(OUTPUT))
    assert gist(read_text("\r\n".join(lines))) == gist(read_files(*logs(job)))


@pytest.mark.parametrize("seed", SEEDS)
def test_tags_in_the_middle_of_lines(logs, seed):
    generator = random.Random(seed)
    pieces = [
        re.findall(rf"(?s).{{1,{generator.randint(30, 900)}}}", "\n".join(lines) + "\n")
        for lines in by_rank(logs, "wrapped")
    ]
    text = "".join(
        f"[1,{rank}]<stderr>:{line}"
        for rank, piece in interleaved(pieces, generator)
        for line in piece.splitlines(keepends=True)
    )
    assert gist(read_text(text)) == gist(read_files(*logs("wrapped")))


@pytest.mark.parametrize("job", ["wrapped", "verbose", "clean"])
@pytest.mark.parametrize("style", ["words", "columns", "filled"])
def test_quoted_and_wrapped_as_in_an_email(logs, job, style):
    generator = random.Random(job + style)
    text = "".join(f"{line}\n" for lines in by_rank(logs, job) for line in lines)
    width, quote = generator.randint(50, 78), generator.choice(["> ", ">> ", "> > "])
    if style == "columns":
        lines = re.findall(rf".{{1,{width}}}", text)
    elif style == "words":
        lines = [part for line in text.splitlines() for part in textwrap.wrap(line, width)]
    else:
        # Only valgrind's own lines, and with no break inside a mark.
        own = re.sub(r"(?m)^(==[\d:.]+) ", "\\1\0", "\n".join(re.findall(r"(?m)^==.*", text)))
        lines = [
            line.replace("\0", " ") for line in textwrap.wrap(own, width, break_long_words=False)
        ]
    quoted = (quote + line.replace("  ", " \xa0") for line in lines)
    mail = "\n".join(["On Monday, a user wrote:", *quoted, "", "Any ideas?"])
    assert gist(read_text(mail)) == gist(read_text(text))


@pytest.mark.parametrize("job", ["wrapped", "xml", "clean"])
def test_cut_off_end_invents_nothing(logs, job):
    first, second = ("\n".join(lines) + "\n" for lines in by_rank(logs, job))
    Path("vg.0").write_text(first)
    Path("vg.1").write_text(second)
    whole = [lead[:2] for lead in leads(read_files("vg.0", "vg.1"))]
    generator = random.Random(job)
    for _ in range(25):
        # Errors come early, and the rest is leaks.
        end = generator.randint(700, generator.choice([9000, len(first) - 200]))
        Path("vg.0").write_text(first[:end])
        outcome = read_files("vg.0", "vg.1")
        assert sorted(lead[:2] for lead in leads(outcome)) == sorted(whole), first[end - 900 : end]
        assert any(note.startswith("rank 0: the log ends") for note in outcome.report["notes"])


@pytest.mark.parametrize("job", ["wrapped", "xml"])
def test_damage_anywhere_leaves_the_other_log_readable(logs, job):
    generator = random.Random(job)
    first, second = ("\n".join(lines) + "\n" for lines in by_rank(logs, job))
    Path("vg.1").write_text(second)
    for _ in range(10):
        damaged = bytearray(first.encode())
        for _ in range(100):
            start = generator.randrange(len(damaged))
            damaged[start : start + generator.randrange(40)] = generator.randbytes(3)
        Path("vg.0").write_bytes(damaged)
        found = [lead[1] for lead in leads(read_files("vg.0", "vg.1"))]
        assert at(BUGS, "tested flag") in found


def test_xml_on_one_line_and_documents_in_a_row(logs):
    text = re.sub(r">\s+<", "><", "".join(path.read_text() for path in logs("xml")))
    assert gist(read_text(text.strip())) == gist(read_files(*logs("xml")))
