"""`mpidbg dump` on the states of real jobs, whole and damaged."""

import random
import re
import shutil
import struct
from pathlib import Path

from mpidbg import cli
from mpidbg.model.contract import layout, names_of
from mpidbg.read.state.raw import TABLES
from tests.support.commands import Background, mpidbg
from tests.support.mpi import mpirun

SECRET = "q7-horse-battery"
FILLED = {*TABLES} - {"actions"}  # in a job without a window


def held_job(build, *options):
    """Only the job has the secret."""
    command = mpirun(2, build("awkward_names.c"))
    job = Background(command, "--hold", *options, env={"SITE_LOGIN": SECRET})
    job.wait_for(lambda: "mpidbg attach" in job.stderr, "it was held")
    return job


def dump(*arguments):
    outcome = mpidbg("dump", *arguments)
    assert (outcome.status, outcome.stderr) == (0, "")
    return outcome.stdout


def paths_in(text):
    return [Path(path) for path in re.findall(r"^rank \d: (.*)", text, re.MULTILINE)]


def parts_in(text):
    return set(re.findall(r"^  (\w+)", text, re.MULTILINE))


def records(text):
    return [line for line in text.splitlines() if line.startswith(" ")]


def test_every_target_shows_the_same_records(build):
    job = held_job(build, "--cores")
    whole = dump(job.pid)
    first, second = paths_in(whole)
    (cores,) = Path().glob("*.cores")
    for target in job.rank_pids[1], first.parent:
        assert dump(target) == whole
    assert records(dump(cores, "-t", "requests")) == records(dump(job.pid, "-t", "requests"))
    assert dump(second) == dump(job.pid, "-r", "1") == whole[whole.index("rank 1: ") :]
    assert parts_in(whole) == {"header", *FILLED}
    for pattern in (
        r"    phase=running",
        r"    history\[\d+\] .*call=MPI_Allreduce state=returned .* op=sum .*",
        r"  requests\[1\] .*call=MPI_Recv_init state=active flags=persistent .* tag=7 .*",
        r'  comms\[3\] .* kind=intra call=MPI_Comm_dup .* name="\$SITE_LOGIN"',
        r'  datatypes\[\d+\] .* signature="MPI_INT/4\*\d " .* name="\\x1b\[2J\\"pairs\\"\\n"',
        r"    runs\[0\] length=4 stride=12 count=2 reach=16",
        r'  modules\[1\] .* path=".*/awkward_names" .*',
        r"  observations\[\d\] .*kind=given_buffer .* home=stack .*",
    ):
        assert len(re.findall(f"^{pattern}$", whole, re.MULTILINE)) >= 2, pattern
    chosen = dump(cores / "rank-0.core", "-t", "comms", "-t", "header")
    assert parts_in(chosen) == {"header", "comms"}
    assert "horse" not in whole + chosen
    assert mpidbg("dump", job.pid, "-r", "2").status == 2

    # Discovery passes over a state with this damage.
    with second.open("r+b") as file:
        file.write(b"overrun!")
    outcome = mpidbg("dump", job.pid, "-t", "requests")
    assert (
        outcome.stderr == f"mpidbg: {second}: the magic or layout number of its header is wrong\n"
    )
    assert outcome.stdout.count("MPI_Recv_init") == 2


def table_field(table, field):
    """Its offset in a state file."""
    position = list(names_of("table_id").values()).index(table)
    start = layout("header").offsets["tables"] + position * layout("table").size
    return start + layout("table").offsets[field]


def test_damage_costs_one_line_and_only_its_own_part(build, capsys):
    job = held_job(build)
    shutil.copy(paths_in(dump(job.pid, "-r", "0"))[0], "intact")
    job.process.terminate()
    job.finish()
    intact = Path("intact").read_bytes()

    def dumped(data):
        Path("state").write_bytes(data)
        arguments = cli.subcommand_parser("dump").parse_args(["state"])
        status, (text, complaints) = arguments.main(arguments), capsys.readouterr()
        assert all(line.isprintable() for line in (text + complaints).split("\n"))
        assert all(line.startswith("mpidbg: state: ") for line in complaints.splitlines())
        return status, set(text.splitlines()), complaints.splitlines()

    def overwritten(offset, data):
        return intact[:offset] + data + intact[offset + len(data) :]

    _, whole, complaints = dumped(intact)
    assert not complaints
    (requests,) = struct.unpack_from("<Q", intact, table_field("requests", "extents"))
    request, header = layout("request"), layout("header")
    for offset, words, most_lost in (
        (header.offsets["layout"], "the magic or layout number", 1),
        (header.offsets["host"], "header.host is damaged", 1),
        (table_field("requests", "used"), "table of requests has an impossible size", 1),
        (table_field("requests", "extents") + 4, "table of requests is cut off", 2),
        (requests + request.size + request.offsets["call"], "request.call is damaged", 1),
    ):
        width = 2 if "call" in words else 4
        status, lines, complaints = dumped(overwritten(offset, b"\xff" * width))
        assert (status, len(complaints)) == (0, 1) and words in complaints[0]
        assert len(whole - lines) <= most_lost and "horse" not in str(lines)

    # Without the rank's environment, nothing tells a secret from any other name.
    for offset, garbage in (
        (header.offsets["environment"], b"\xff" * 4),
        (header.offsets["environment"], bytes(8)),
        (intact.index(b"=" + SECRET.encode()), b"_"),
        (intact.index(b"=" + SECRET.encode()) + 1, b"k"),
    ):
        _, lines, complaints = dumped(overwritten(offset, garbage))
        assert len(complaints) == 1 and "withheld" in complaints[0]
        assert len(lines) >= len(whole) - 1 and "horse" not in str(lines)

    generator = random.Random(15)
    used = [offset for offset in range(0, len(intact), 4) if any(intact[offset : offset + 4])]
    for _ in range(100):
        offset = generator.choice(used[:150] if generator.random() < 0.5 else used)
        garbage = generator.choice([generator.randbytes(4), bytes([generator.randrange(256)])])
        status, lines, _ = dumped(overwritten(offset, garbage))
        assert status == 0 and len(parts_in("\n".join(lines))) >= len(FILLED)
        assert SECRET not in str(lines)
    for length in 0, 9, 2000, *generator.sample(range(len(intact)), 8):
        status, lines, complaints = dumped(intact[:length])
        assert status == (0 if length else 125)
        assert complaints or lines == whole
