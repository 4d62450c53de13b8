"""One crash is enough: it is caught, diagnosed, and the process still dies of it."""

import json
import os
import re
import shlex
import shutil
import signal
import sys
from pathlib import Path

import pytest

import mpidbg as api
from mpidbg.read import procfs
from tests.support.commands import Background, checked, saved_reports
from tests.support.debugger import GDB
from tests.support.mpi import IS_MPICH, mpirun
from tests.support.processes import is_running_freely, processes_marked, run, wait_until
from tests.support.programs import at, open_gate, place, source

CRASHES = {
    name: (number, words)
    for name, number, words in re.findall(
        r"// ([a-z_]+) (SIG\w+) (.*)", source("crashes.c").read_text()
    )
}
EVIDENCE = {
    "null_pointer": r"SIGSEGV at address 0x8; cell = 0x0, step = 17",
    "large_array": r"huge_frame\(\) takes 33,55\d,\d+ bytes, and the stack's limit is 8 MiB",
    "thread_recursion": r"descend\(\) recurses, with frames of 2\d\d bytes, .* is 2\d\d KiB",
    "text_for_pointer": r'the pointer 0x2f305f35 is the text "5_0/"',
    "long_text_for_pointer": r'is the text "step_100"',
    "buffer_too_short": rf"byte \d+ of the buffer.*\n  posted +{at('crashes.c', 'POSTED')}",
    "failed_assertion": r"`!is_last\(\)' failed",
    "broken_heap": r"--redzones",
    "after_finalize": r"crash after MPI_Finalize",
}


def crashing(build, scenario, *options, ranks=2, **more):
    return checked(mpirun(ranks, build("crashes.c", "-w"), scenario), *options, **more)


def plain(build, *arguments):
    return [build("plain_crashes.c", "-w", "-fno-stack-protector", mpi=None), *arguments]


@pytest.mark.parametrize("scenario", CRASHES)
def test_diagnosis(build, scenario, state_folder):
    number, words = CRASHES[scenario]
    outcome = crashing(build, scenario, "--level", "record")
    assert (outcome.status, outcome.kinds, outcome.findings[0]["ranks"]) == (66, ["crash"], [1]), (
        outcome.stderr
    )
    assert words in outcome.findings[0]["message"], outcome.stderr
    assert outcome.places()["crashed"] == at("crashes.c", scenario)
    assert outcome.report["ranks"][-1]["crash"]["signal"] == number
    assert re.search(EVIDENCE.get(scenario, ""), outcome.stderr), outcome.stderr
    assert processes_marked(os.environ["TEST_MARK"]) == [] == list(state_folder.iterdir())


@pytest.mark.parametrize("number", ["SIGABRT", "SIGBUS"])
def test_level_watch_leaves_the_other_signals_their_meaning(build, number):
    scenario = next(name for name, (raised, _) in CRASHES.items() if raised == number)
    outcome = crashing(build, scenario, "--level", "watch")
    assert outcome.report["ranks"][-1]["crash"]["signal"] == number, outcome.stderr
    assert outcome.places()["crashed"] == at("crashes.c", scenario)


@pytest.mark.parametrize("level", ["check", "watch"])
def test_everything_is_recorded(build, level):
    outcome = crashing(build, "thread_recursion", "--level", level, ranks=3)
    *others, last = outcome.report["ranks"]
    assert "thread_recursion" in [frame["function"] for frame in last["threads"][0]["stack"]]
    assert (
        "depth" in last["crash"]["locals"]
        and last["threads"][0]["history"][0]["call"] == "MPI_Init"
    )
    assert any("descend(depth + 1)" in line["text"] for line in last["crash"]["source"])
    assert [rank["call"]["call"] for rank in others] == ["MPI_Barrier"] * 2
    assert (
        outcome.places()["meanwhile"] == at("crashes.c", "WAIT")
        and not outcome.report["deadlocked"]
    )


@pytest.mark.parametrize(
    "way",
    [
        "raises_again",
        "aborts",
        "exits",
        "exits_at_once",
        "aborts_the_job",
        "faults_too",
        "finalizes",
    ],
)
@pytest.mark.parametrize("own_stack", [{}, {"OWN_STACK": "1"}])
def test_a_handler_that_ends_it_does_not_hide_the_fault(build, way, own_stack):
    outcome = crashing(build, f"handler_{way}", env=own_stack)
    crash = outcome.report["ranks"][1]["crash"]
    assert (outcome.kinds, crash["signal"], crash["address"]) == (["crash"], "SIGSEGV", 20)
    assert place(crash["stack"][0]) == at("crashes.c", "HANDLED") and "handler" in crash["locals"]


@pytest.mark.parametrize("name", ["crashing.f90", "crashing.py"])
def test_the_runtimes_handler_does_not_either(build, name):
    outcome = checked(mpirun(2, build(name)))
    assert (outcome.kinds, outcome.places()["crashed"]) == (["crash"], at(name, "BUG")), (
        outcome.stderr
    )
    assert re.search("Program received signal|Fatal Python error", outcome.stderr)


@pytest.mark.parametrize(
    ("arguments", "words"), [((), "crash: uncaught C++ exception"), (("region",), " in solve() ")]
)
def test_crashes_of_optimised_cpp(build, arguments, words):
    assert words in checked([build("throwing.cpp", "-O2", "-fopenmp"), *arguments]).stderr


def test_variables_are_those_of_the_function_that_crashed(build):
    assert "; box = 0x0\n" in checked([build("inlined_crash.c", "-O2", mpi=None)]).stderr


@pytest.mark.open_mpi
@pytest.mark.parametrize("kind", ["request", "datatype", "communicator", "argument"])
def test_a_bad_argument_is_the_cause_of_a_crash_in_mpi(build, kind):
    name = "bad_argument.f90" if kind == "argument" else "bad_handles.c"
    level = "record" if kind == "argument" else "check"  # which would name it before the crash
    outcome = checked(mpirun(2, build(name), kind), "--level", level)
    assert outcome.kinds == ["crash"] and f"bad {kind} passed to MPI" in outcome.stderr, (
        outcome.stderr
    )
    assert outcome.places()["crashed"] == at(name, kind)


def test_all_ranks_at_once_fold(build):
    outcome = crashing(build, "all_at_once", ranks=4)
    (finding,) = outcome.findings
    first = min(outcome.report["ranks"], key=lambda rank: rank["crash"]["time"])["rank"]
    assert finding["ranks"] == [0, 1, 2, 3] and f"rank {first} failed first" in finding["message"]


def test_a_pointer_from_another_process_crashes_as_it_does_natively(build):
    command = mpirun(2, build("aslr_function_pointer.c"))
    outcome = checked(command)
    assert run(command).returncode != 0 and "jump through a bad pointer" in outcome.stderr
    assert outcome.places()["crashed"] == at("aslr_function_pointer.c", "BUG")
    assert outcome.report["worlds"][0]["setting"]["randomised"] is True
    checked(command, "--no-aslr").assert_clean()


def test_it_dies_of_its_own_signal_and_its_threads_stand_still(build):
    outcome = checked(["sh", "-c", '"$@"; echo $?; exit 1', "sh", *plain(build, "threads")])
    assert (outcome.status, outcome.stdout) == (66, f"{128 + signal.SIGSEGV}\n")
    assert (
        outcome.stderr.count("[crash]") == outcome.stderr.count("error: crash: null pointer") == 1
    )
    tops = {place(thread["stack"][0]) for thread in outcome.report["ranks"][0]["threads"]}
    assert tops == {at("plain_crashes.c", marker) for marker in ("FAULT", "SPIN")}


def test_the_launchers_own_crash_is_no_finding(build):
    shutil.copy(plain(build)[0], "mpirun.openmpi")
    outcome = checked(["./mpirun.openmpi", "fault"])
    assert (outcome.status, outcome.findings) == (128 + signal.SIGSEGV, [])


def test_a_helper_that_the_command_outlives_is_a_note(build):
    script = 'for i in 1 2 3 4 5 6 7; do "$@"; done; true'
    outcome = checked(["sh", "-c", script, "sh", *plain(build, "trap")], env={"MPIDBG_GDB": "none"})
    outcome.assert_clean()
    assert place(outcome.findings[0]["locations"][0]) == at("plain_crashes.c", "TRAP")
    assert "2 more processes crashed" in outcome.stderr


@pytest.mark.parametrize(("ending", "severity"), [("exit 3", "note"), ("exit $status", "error")])
def test_a_helper_is_blamed_only_for_its_own_status(build, ending, severity):
    script = f'"$@"; status=$?; until [ -e go ]; do sleep 0.05; done; {ending}'
    job = Background(["sh", "-c", script, "sh", *plain(build, "trap")])
    job.wait_for(lambda: "plain_crashes.c" in job.stderr, "the crash was told")
    open_gate()
    assert [finding["severity"] for finding in job.finish().findings] == [severity]


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="only x86-64 returns through the stack")
@pytest.mark.parametrize("text", ["0123456789abcdefreturn", "0123456789abcdefreturned and more"])
def test_an_overwritten_return_address(build, text):
    outcome = checked(plain(build, "smash", text))
    assert (
        "return to an overwritten address" in outcome.stderr
        and 'the text "return' in outcome.stderr
    )


def test_a_handler_that_hangs_on_a_broken_heap(build):
    outcome = checked(plain(build, "wedge"))
    assert outcome.places() == {"crashed": at("plain_crashes.c", "TWICE")}
    assert "hangs in its signal handler" in outcome.stderr and outcome.status == 66


def test_a_daemon_that_has_left_its_command(build, state_folder):
    outcome = checked(plain(build, "daemon"))
    assert outcome.status == 0 and "runs on" in outcome.stderr
    open_gate()
    wait_until(lambda: not processes_marked(os.environ["TEST_MARK"]), "all had ended")
    (finding,) = json.loads(saved_reports()[0].read_text())["findings"]
    assert (finding["severity"], place(finding["locations"][0])) == (
        "error",
        at("plain_crashes.c", "FAULT"),
    )
    assert list(state_folder.iterdir()) == []


@pytest.mark.parametrize("options", [[], ["--redzones"], ["--level", "watch"]])
def test_a_program_that_survives_its_faults_is_left_alone(build, options):
    program = build("survivor.c", mpi=None)
    native, outcome = run([program]), checked([program], *options)
    assert (native.returncode, outcome.status, outcome.stderr) == (0, 0, "")
    assert (outcome.stdout, outcome.findings, saved_reports()) == (native.stdout, [], [])


def test_and_so_it_is_under_valgrind(build):
    command = ["valgrind", "-q", "--tool=none", build("survivor.c", mpi=None)]
    outcome = checked(command)
    outcome.assert_clean()
    assert outcome.stdout == run(command).stdout


@pytest.mark.parametrize("obstacle", ["missing", "refused", "stuck"])
def test_without_gdb_the_shim_still_has_the_line(build, obstacle):
    Path("stuck").write_text(f"#!{sys.executable}\nimport signal\nsignal.pause()\n")
    Path("stuck").chmod(0o755)
    gdb, cause = {
        "missing": ("nonesuch", "nonesuch is not installed"),
        "refused": (str(build("no_ptrace.c")), "ptrace is refused"),
        "stuck": (os.path.abspath("stuck"), "gdb did not answer within 1 s"),
    }[obstacle]
    patience = "1" if obstacle == "stuck" else "30"
    env = {"MPIDBG_GDB": gdb, "REAL_GDB": GDB, "MPIDBG_GDB_TIMEOUT": patience}
    outcome = crashing(build, "null_function", env=env)
    assert (
        outcome.places()["crashed"] == at("crashes.c", "null_function") and cause in outcome.stderr
    )


@pytest.mark.parametrize(
    ("number", "words"), [(signal.SIGKILL, "as SIGKILL does"), (signal.SIGXCPU, "by SIGXCPU")]
)
def test_a_killed_rank_has_its_last_state_reported(build, number, words):
    job = Background(mpirun(2, build("overwrite_later.c"), "wait")).ready(2)
    job.followed(2)
    os.kill(job.rank_pids[1], number)
    outcome = job.finish()
    lost = [finding for finding in outcome.findings if finding["kind"] == "crash"]
    assert outcome.status == 66 and [finding["ranks"] for finding in lost] == [[1]], outcome.stderr
    assert words in lost[0]["message"] and lost[0]["locations"][0]["line"]
    assert outcome.report["ranks"][1]["requests"]


def test_a_launcher_that_is_told_to_end_has_lost_no_rank(build):
    job = Background(
        mpirun(2, build("slow.c"), "computing"), env={"OMPI_MCA_odls_base_sigkill_timeout": "1"}
    ).ready(1)
    job.wait_for(lambda: len(job.rank_pids) == 2, "both ranks were seen")
    assert all(map(is_running_freely, job.rank_pids))
    os.kill(next(procfs.children(job.pid)), signal.SIGTERM)
    outcome = job.finish()
    assert outcome.kinds == [], outcome.stderr


@pytest.mark.open_mpi
def test_a_rank_that_mpi_ends_for_want_of_a_launcher_is_not_accused(build):
    launch = shlex.join(map(str, mpirun(2, build("slow.c"), "computing")))
    job = Background(["sh", "-c", f"{launch}; until [ -e done ]; do sleep 0.05; done"]).ready(1)
    job.followed(2)
    first, second = job.rank_pids
    os.kill(second, signal.SIGSTOP)
    os.kill(procfs.process(first).parent, signal.SIGKILL)
    wait_until(lambda: not procfs.executable(first), "MPI to end the first")
    Path("done").touch()
    outcome = job.finish()
    assert outcome.kinds == [], outcome.stderr
    assert outcome.report["ranks"][0]["ending"] == "mpi"


@pytest.mark.open_mpi
@pytest.mark.parametrize("tolerated", ["0", "1"])
def test_a_rank_that_leaves_abruptly_is_named(build, tolerated):
    env = {
        "OMPI_MCA_orte_allowed_exit_without_sync": tolerated,
        "OMPI_MCA_odls_base_sigkill_timeout": "1",
    }
    outcome = crashing(build, "leaves_abruptly", env=env)
    assert (outcome.kinds, outcome.findings[0]["ranks"]) == (["early-exit"], [1]), outcome.stderr
    assert "called _exit()" in outcome.stderr


def test_the_crash_of_a_ranks_child_leaves_the_jobs_status(build):
    outcome = crashing(build, "child_crashes", env={"MPIDBG_GDB": "none"})
    assert (outcome.status, outcome.kinds) == (3, []) and "the rank started" in outcome.stderr


def test_fortran_values_and_structures_from_cores(build):
    checked(mpirun(2, build("crashing.f90", "-O0")), "--cores")
    rank = api.open(next(Path().glob("*.cores"))).ranks[1]
    assert (rank.eval("phase"), rank.eval("cells(2)"), rank.eval("rank")) == (1 + 2j, 5, 1)
    assert rank.eval("label") == "it's".ljust(20)
    assert IS_MPICH or (rank.internals.problem, bool(rank.internals.fifo)) == (None, True)
    with pytest.raises(api.MpidbgError, match="would change the program"):
        rank.eval("rank = 7")


def test_the_setting_is_recorded_without_secrets(build):
    env = {
        "API_TOKEN": "s3cr3t-value-42",
        "MY_NOTE": "private-42",
        "OMP_NUM_THREADS": "3",
        "UCX_KEY": "hush-42",
    }
    outcome = checked(
        plain(build, "fault", "--password=open-42", "--token", "t-42"), "--no-aslr", env=env
    )
    setting = outcome.report["worlds"][0]["setting"]
    assert not re.search(
        r"s3cr3t|(private|hush|open|t)-42", saved_reports()[0].read_text() + outcome.stderr
    )
    assert (setting["randomised"], setting["environment"]["OMP_NUM_THREADS"]) == (False, "3")
    assert (
        "MY_NOTE" in setting["environment"] and setting["cpu"] and "stack size" in setting["limits"]
    )
    assert any("libc.so" in path and build_id for path, build_id in setting["libraries"].items())


@pytest.mark.parametrize(
    ("how", "places", "words"),
    [
        (
            "freed",
            {"allocated": "ALLOCATED", "freed": "FREED"},
            "a block of 7 bytes; byte 7 was written",
        ),
        ("kept", {"allocated": "ALLOCATED"}, "seen at the end"),
        ("far", {"allocated": "FAR"}, 'bytes 40 to 103 were written, with the text "xxx'),
    ],
)
def test_redzones_name_the_line_that_allocated(build, how, places, words):
    outcome = checked(plain(build, how), "--redzones")
    assert (
        outcome.kinds == ["corruption"] + (["crash"] if how == "far" else [])
        and words in outcome.stderr
    )
    assert outcome.places() == {role: at("plain_crashes.c", mark) for role, mark in places.items()}


def test_redzones_follow_mpis_blocks_too(build):
    outcome = crashing(build, "past_mpis_block", "--redzones")
    assert outcome.kinds == ["corruption"] and "one of MPI's heap blocks" in outcome.stderr
    assert outcome.places()["allocated"] == at("crashes.c", "ALLOC_MEM")
