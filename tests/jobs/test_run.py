"""`mpidbg run` changes nothing about the user's command, and explains what it cannot do."""

import os
import pty
import re
import resource
import shlex
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from mpidbg.build.shim import shim_for
from tests.support.commands import MPIDBG, Background, checked, mpidbg
from tests.support.mpi import IS_MPICH, mpi_tool, mpirun
from tests.support.processes import idle_witness, processes_marked, run, wait_until

OTHER_MPI = "openmpi" if IS_MPICH else "mpich"


def export(name, value):
    return ["-genv", name, value] if IS_MPICH else ["-x", f"{name}={value}"]


def script(*lines, shebang="#!/bin/sh"):
    path = Path("job script.sh").absolute()
    path.write_text("\n".join([shebang, *lines, ""]))
    path.chmod(0o755)
    return [path]


def our_lines(outcome):
    return re.findall(r"^mpidbg:(?! the report is saved).*", outcome.stderr, re.MULTILINE)


def test_a_clean_job_is_untouched_and_leaves_nothing(build, state_folder):
    command = mpirun(2, build("echo.c"), options=export("GREETING", "a b"))
    done = run([*MPIDBG, "run", "--", *command], input="hello\n")
    assert (done.returncode, done.stdout, done.stderr) == (0, "read hello\ngreeting a b\n", "")
    assert [*state_folder.iterdir(), *Path().iterdir()] == []


def test_the_status_of_the_job_is_ours(build):
    assert checked(mpirun(2, build("echo.c"), 7)).status == 7
    assert checked(["sh", "-c", "kill -TERM $$"]).status == 128 + signal.SIGTERM


def test_a_program_without_mpi_may_fail():
    outcome = checked(["bash", "-c", "exit 3"])
    assert (outcome.status, outcome.findings) == (3, [])


@pytest.mark.parametrize("flags", [[], ["-fsanitize=address"], ["-fsanitize=leak"]])
def test_the_loaders_errors_and_blocks_are_left_alone(build, flags):
    Path("known").write_text("leak:libz.so\n")
    command = [str(build("loads_libraries.c", *flags))]
    env = {"LSAN_OPTIONS": "suppressions=known"}
    outcome = checked(command, env=env)
    assert (outcome.status, outcome.stdout) == (0, run(command, env).stdout), outcome.stderr


def test_programs_without_mpi_see_no_difference():
    probe = [
        "sh",
        "-c",
        "grep -E '^Sig(Ign|Blk)' /proc/self/status; ls /proc/self/fd; echo $LC_CTYPE",
    ]
    outcome = checked(probe, env={"LANG": "C", "LC_CTYPE": ""})
    assert (outcome.stdout, outcome.stderr) == (run(probe).stdout.rsplit("\n", 2)[0] + "\n\n", "")


@pytest.mark.parametrize("how", ["environment", "launcher", "script"])
def test_the_users_own_preload_is_kept(build, how):
    tool = str(build("profiler.c", "-shared", "-fPIC"))
    program = build("vector_grow.cpp")
    if how == "environment":
        outcome = checked(mpirun(2, program), env={"LD_PRELOAD": tool})
    elif how == "launcher":
        outcome = checked(mpirun(2, program, options=export("LD_PRELOAD", tool)))
    else:
        outcome = checked(mpirun(2, *script(f"export LD_PRELOAD={tool}", f"exec {program}")))
    assert outcome.stdout.count("profiler saw 1 barrier") == 2
    assert outcome.kinds == ["buffer-free"]


@pytest.mark.parametrize("shebang", ["#!/bin/sh", ""])
def test_a_script_may_start_several_jobs(build, shebang):
    jobs = mpirun(2, build("vector_grow.cpp")), mpirun(3, build("echo.c"))
    outcome = checked(script(*map(shlex.join, jobs), shebang=shebang))
    assert (outcome.status, outcome.kinds, our_lines(outcome)) == (66, ["buffer-free"], [])
    ranks = [(rank["world"], rank["rank"]) for rank in outcome.report["ranks"]]
    assert ranks == [(0, 0), (0, 1), (1, 0), (1, 1), (1, 2)]


def test_ctrl_c_reaches_the_job_once():
    counter = (
        "import signal; signal.pthread_sigmask(signal.SIG_BLOCK, {2, 10})\n"
        "print('ready', flush=True)\n"
        "while signal.sigwaitinfo({2, 10}).si_signo == 2: print('interrupt', flush=True)"
    )
    pid, terminal = pty.fork()
    if pid == 0:
        os.execv(MPIDBG[0], [*MPIDBG, "run", "--", MPIDBG[0], "-c", counter])
    screen = b""
    for awaited, keys in (b"ready", b"\x03"), (b"interrupt", b""):
        while awaited not in screen:
            screen += os.read(terminal, 100)
        os.write(terminal, keys)
    os.kill(pid, signal.SIGUSR1)  # passed on after any second interrupt would have been
    assert os.waitpid(pid, 0)[1] == 0
    with pytest.raises(OSError):
        while True:
            screen += os.read(terminal, 100)
    os.close(terminal)
    assert screen.count(b"interrupt") == 1


@pytest.mark.parametrize("own_group", [False, True])
def test_a_signal_to_the_group_reaches_the_job_once(own_group):
    """mpirun takes a second SIGTERM for "force", and the ranks then lose their checkpoint."""
    echo = (
        f"import os, signal; {own_group} and os.setpgrp()\n"
        "signal.pthread_sigmask(signal.SIG_BLOCK, {10, 12, 15}); print(0, flush=True)\n"
        "while (n := signal.sigwaitinfo({10, 12, 15}).si_signo) != 12: print(n, flush=True)"
    )
    command = [*MPIDBG, "run", "--", MPIDBG[0], "-c", echo]
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as job:
        assert job.stdout.readline() == b"0\n"
        os.kill(wait_until(lambda: idle_witness(job.pid), "it had started"), signal.SIGTERM)
        for send in os.kill, os.killpg, os.kill:
            wait_until(lambda: idle_witness(job.pid), "the last signal was dealt with")
            send(job.pid, signal.SIGTERM)
            assert job.stdout.readline() == b"15\n"
        job.send_signal(signal.SIGUSR2)
        assert (job.stdout.read(), job.wait()) == (b"", 0)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_to_us_ends_the_job_and_still_reports(build, number):
    job = Background(mpirun(2, build("overwrite_later.c"), "wait")).ready(2)
    job.process.send_signal(number)
    assert [len(rank["requests"]) for rank in job.finish().report["ranks"]] == [2, 2]
    wait_until(lambda: not processes_marked(os.environ["TEST_MARK"]), "the ranks to end")


def test_what_we_write_is_private(build, state_folder):
    job = Background(mpirun(2, build("overwrite_later.c"), "wait")).ready(2)
    run([*MPIDBG, "inspect", job.pid, "--json", "look.json"], umask=0)
    ours = [*state_folder.glob("*"), *state_folder.glob("*/*.state"), Path("look.json")]
    assert [path.stat().st_mode & 0o077 for path in ours] == [0] * 4


def test_the_next_run_removes_what_a_killed_one_left(build, state_folder):
    job = Background(mpirun(2, build("overwrite_later.c"), "wait")).ready(2)
    pids = job.rank_pids
    job.process.kill()
    checked(["true"])
    assert len(mpidbg("inspect", pids[0]).report["ranks"][0]["requests"]) == 2
    Path("go").touch()
    wait_until(lambda: not processes_marked(os.environ["TEST_MARK"]), "the job to end")
    checked(["true"])
    assert list(state_folder.iterdir()) == []


@pytest.mark.parametrize(
    ("flag", "where", "cause"),
    [("-g0", "main() at ", "without line information"), ("-s", "vector_grow+0x", "is stripped")],
)
def test_without_debug_information(build, flag, where, cause):
    outcome = checked(mpirun(2, build("vector_grow.cpp", "-g0", flag)))
    (note,) = our_lines(outcome)
    assert outcome.status == 66 and where in outcome.stderr
    assert cause in note and "-g" in note


def test_without_gdb_there_are_still_lines(build):
    outcome = checked(mpirun(2, build("vector_grow.cpp", "-O2")), env={"MPIDBG_GDB": "nonesuch"})
    assert "outbox.push_back" in outcome.findings[0]["locations"][0]["source"]


def test_a_library_keeps_its_variables_that_are_named_like_libcs_functions():
    Path("dsp.c").write_text(
        "int signal[9], sigset; int sum(void) { return (signal[1] = 3) + (sigset = 4); }"
    )
    Path("main.c").write_text("int sum(void); int main(void) { return sum() != 7; }")
    run(["sh", "-c", "gcc -shared -fPIC dsp.c -o dsp.so && gcc main.c ./dsp.so"], check=True)
    checked(["./a.out"]).assert_clean()


def test_threads_fit_under_a_limit_on_data():
    threads = (
        "import threading; threading.stack_size(1 << 18); end = threading.Barrier(200)\n"
        "for _ in range(200): threading.Thread(target=end.wait, args=[60]).start()"
    )
    limited = "sh", "-c", 'ulimit -d 1000000; exec "$@"', "sh", "env", "MALLOC_ARENA_MAX=1"
    checked([*limited, MPIDBG[0], "-c", threads]).assert_clean()


@pytest.mark.parametrize("timeout", [False, True])
def test_the_job_outlasts_a_bug_of_ours(build, timeout):
    broken = (
        "import sys; from mpidbg import cli; from mpidbg.run.supervisor import Supervisor\n"
        "Supervisor.run = lambda _: 1 / 0; sys.exit(cli.main())"
    )
    command = mpirun(2, build("both_send_first.c" if timeout else "heat.c"))
    options = ["--sync-sends", "--timeout", "1"] * timeout
    done = run([MPIDBG[0], "-c", broken, "run", *options, "--", *command])
    assert done.returncode == 125 and "The job runs on unchecked" in done.stderr
    assert timeout or "total heat" in done.stdout
    assert processes_marked(os.environ["TEST_MARK"]) == []


def test_another_mpi_runs_unharmed_and_is_named(build):
    command = mpirun(2, build("legal_frees.c"), "every_completion")
    outcome = checked(command, "--mpicc", f"mpicc.{OTHER_MPI}")
    outcome.assert_clean()
    assert "is not the MPI that the shim was built for" in our_lines(outcome)[-1]
    assert "--mpicc" in our_lines(outcome)[-1]


def test_the_programs_own_mpi_picks_the_shim(build):
    outcome = checked([build("cancel_then_free.c", mpi=OTHER_MPI)])
    assert outcome.kinds == ["buffer-free"]


def test_static_mpi_is_named(build):
    outcome = checked(mpirun(1, build("static_mpi.c")))
    assert outcome.status == 0 and "MPI linked statically" in our_lines(outcome)[0]


def test_without_mpicc_the_job_still_runs():
    outcome = checked([shutil.which("sh"), "-c", "echo ran; exit 4"], env={"PATH": "/nonexistent"})
    (note,) = our_lines(outcome)
    assert (outcome.status, outcome.stdout) == (4, "ran\n")
    assert "no mpicc" in note and "--mpicc" in note and "unchecked" in note


def test_an_unwritable_cache_and_a_compiler_without_link_time_optimisation(build):
    Path("gcc").write_text(
        f'#!/bin/sh\ncase "$*" in *-flto*) exit 1;; esac\nexec {shutil.which("gcc")} "$@"\n'
    )
    Path("gcc").chmod(0o700)
    env = {"MPIDBG_CACHE": "/proc/cache", "PATH": f"{Path.cwd()}:{os.environ['PATH']}"}
    outcome = checked(mpirun(1, build("vector_growth.cpp")), env=env)
    assert outcome.status == 66 and "set MPIDBG_CACHE" in our_lines(outcome)[0]


def test_a_cache_with_a_space_in_its_name(build):
    built = shim_for(mpi_tool("mpicc"), print).parent  # other tests' jobs change the rest
    shutil.copytree(built, Path("my cache", built.name))
    outcome = checked(mpirun(1, build("vector_growth.cpp")), env={"MPIDBG_CACHE": "my cache"})
    assert (outcome.status, our_lines(outcome)) == (66, [])


def test_nowhere_to_keep_the_state(build):
    outcome = checked(mpirun(2, build("echo.c")), env={"MPIDBG_STATE_DIR": "/proc"})
    assert outcome.status == 0 and "set MPIDBG_STATE_DIR" in our_lines(outcome)[0]


def test_storage_that_runs_out_in_mid_job(build):
    def limit_file_size():  # as a full disk does, but it needs no root
        resource.setrlimit(resource.RLIMIT_FSIZE, (24 << 20, 24 << 20))

    Path("go").touch()
    command = mpirun(1, build("pending.c"), "crowd")
    outcome = checked(command, env={"CROWD": "200000"}, preexec_fn=limit_file_size)
    outcome.assert_clean()
    assert "the state file could not grow" in outcome.stderr


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["run"], 2, "give the command"),
        (["run", "--level", "loud", "--", "true"], 2, "invalid choice"),
        (["run", "--mpicc", "nonesuch", "--", "true"], 2, "not an executable"),
        (["run", "--json", "/proc/r.json", "--", "touch", "ran"], 2, "cannot write"),
        (["run", "--", "nonesuch"], 127, "cannot run nonesuch"),
        (["run", "--", "/"], 126, "cannot run /"),
        pytest.param(["inspect"], 2, "you have no MPI job", marks=pytest.mark.alone),
        pytest.param(["inspect", "1"], 2, "not part of a running", marks=pytest.mark.alone),
        (["attach", "99999999"], 2, "there is no process"),
        (["attach", "abc"], 2, "not a pid"),
    ],
)
def test_wrong_usage(arguments, status, message):
    outcome = mpidbg(*arguments)
    assert (outcome.status, message in outcome.stderr) == (status, True), outcome.stderr
    assert not Path("ran").exists()


def test_a_closed_standard_error_costs_nothing(build):
    command = [*MPIDBG, "run", "--json", "r.json", "--", *mpirun(1, build("vector_growth.cpp"))]
    with open("/dev/full", "w") as full:
        assert subprocess.run(command, stderr=full, stdout=subprocess.DEVNULL).returncode == 66
    assert Path("r.json").exists()


def test_a_full_standard_output_gets_one_line():
    with open("/dev/full", "w") as full:
        done = subprocess.run([*MPIDBG, "gdb-script"], stdout=full, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr.count(b"\n")) == (125, 1) and b"No space" in done.stderr
