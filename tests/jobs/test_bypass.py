"""Libraries whose MPI calls go past the shim."""

import shutil
import signal
from pathlib import Path

import pytest

from tests.support.commands import Background, checked, mpidbg
from tests.support.mpi import IS_MPICH, PYTHON, mpirun
from tests.support.processes import run

SHARED = "-shared", "-fPIC"
COMPARED = {"deadlocks", "messages", "collectives", "requests", "buffers"}


@pytest.fixture
def hosting(build):
    def command(scenario, how, name="plugin.c", *flags, host=(), **options):
        library = build(name, *SHARED, *flags, **options)
        # Or it would have copies of Open MPI's handles, which a deep library does not see.
        return mpirun(2, build("plugin_host.c", "-fPIC", *host), scenario, library, how)

    return command


def assert_blind_for(outcome, culprit):
    outcome.assert_clean()
    assert outcome.blind.keys() >= COMPARED
    reason = f"the MPI calls of {culprit} bypass the shim"
    assert [one for one in outcome.blind["messages"] if "bypass" in one] == [reason]
    assert reason in outcome.stderr


@pytest.mark.parametrize(
    ("scenario", "how"),
    [
        ("receives", "deep"),
        ("receives", "deep lazy early"),
        ("receives", "deep dlmopen"),
        ("receives_as_it_loads", "deep lazy"),
        ("completes", "deep"),
        ("finalizes", "deep"),
    ],
)
def test_a_deep_library_is_named_and_nobody_accused(hosting, scenario, how):
    assert_blind_for(checked(hosting(scenario, how)), "plugin (opened with RTLD_DEEPBIND)")


def test_its_requests_are_not_watched(hosting):
    outcome = checked(hosting("completes", "deep"), "--level", "watch")
    assert_blind_for(outcome, "plugin (opened with RTLD_DEEPBIND)")


def test_one_that_calls_through_the_fortran_library(hosting):
    outcome = checked(hosting("receives", "deep lazy", "plugin.f90"))
    assert_blind_for(outcome, "plugin (opened with RTLD_DEEPBIND)")


def test_one_that_a_deep_library_opens_in_its_turn(build, hosting):
    command = hosting("receives", "deep", "plugin.c", "-DPLAIN", "-D_GNU_SOURCE", mpi=None)
    outcome = checked(command, env={"INNER_PLUGIN": str(build("plugin.c", *SHARED))})
    assert_blind_for(outcome, "plugin (opened with RTLD_DEEPBIND)")


def test_in_a_program_built_for_gprof(hosting):
    outcome = checked(hosting("receives", "deep", host=["-pg"]))
    assert_blind_for(outcome, "plugin (opened with RTLD_DEEPBIND)")


def test_a_call_that_is_looked_up_in_mpis_library(hosting):
    outcome = checked(hosting("looks_up_a_call", "plain"))
    assert_blind_for(outcome, "plugin_host (looked up with dlsym)")


def test_a_library_in_a_namespace_of_its_own(hosting):
    outcome = checked(hosting("only_loads", "dlmopen apart"))
    assert_blind_for(outcome, "plugin (opened with dlmopen)")


def test_a_job_that_hangs_and_is_killed(hosting):
    job = Background(hosting("hangs_for_a_while", "deep")).ready(2)
    assert mpidbg("inspect", job.pid, "--no-stacks").blind.keys() >= COMPARED
    job.process.send_signal(signal.SIGTERM)
    outcome = job.finish()
    assert outcome.kinds == [] and "plugin (opened" in outcome.blind["deadlocks"][0]


def test_a_library_that_starts_mpi_itself(hosting):
    outcome = checked(hosting("whole_job", "deep"))
    outcome.assert_clean()
    assert outcome.blind["deadlocks"] == [
        "plugin_host starts MPI through plugin, whose calls bypass the shim"
    ]


def test_ctypes_on_mpis_library():
    library = "libmpich.so.12" if IS_MPICH else "libmpi.so.40"
    code = f"import ctypes; m = ctypes.CDLL({library!r}); m.MPI_Init(0, 0); m.MPI_Finalize()"
    outcome = checked(mpirun(1, PYTHON, "-c", code))
    outcome.assert_clean()
    assert "starts MPI through _ctypes" in outcome.blind["deadlocks"][0]


@pytest.mark.parametrize(
    ("how", "flags", "options"),
    [
        ("deep", ["-DPLAIN"], {"mpi": None}),
        ("deep lazy", ["-DPLAIN", "-Wl,--no-as-needed"], {}),
        ("dlmopen apart", ["-DPLAIN"], {"mpi": None}),
        ("plain", [], {}),
    ],
)
def test_other_libraries_hide_no_message(hosting, how, flags, options):
    outcome = checked(hosting("loads_and_loses_a_message", how, "plugin.c", *flags, **options))
    assert outcome.kinds == ["unreceived-message"] and "messages" not in outcome.blind


def test_the_loader_still_goes_by_the_caller(build):
    """For its search path, and for RTLD_NEXT, which from the program leads to the shim."""
    Path("beside").mkdir()
    shutil.copy(build("plugin.c", *SHARED, "-DPLAIN", mpi=None), "beside/libplain.so")
    Path("caller.c").write_text(
        "#include <dlfcn.h>\n"
        'int main(void) { return !dlopen("libplain.so", RTLD_NOW | RTLD_DEEPBIND) +\n'
        '                        2 * !dlsym(RTLD_NEXT, "mpidbg_state"); }\n'
    )
    flags = "-D_GNU_SOURCE", "-ldl", "-Wl,--enable-new-dtags,-rpath,$ORIGIN/beside"
    assert run(["gcc", "caller.c", *flags, "-o", "caller"]).returncode == 0
    checked(["./caller"]).assert_clean()
