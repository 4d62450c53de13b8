"""What level `check` finds in buffers, and what it must let be."""

import re
import sysconfig

import pytest

from tests.support.commands import checked
from tests.support.mpi import mpirun
from tests.support.programs import at, place, scenarios, source

LIBRARIES = f"/usr/lib/{sysconfig.get_config_var('MULTIARCH')}"
MISUSES = dict(re.findall(r"// (\w+) (buffer-\w+)", source("misuses.c").read_text()))


@pytest.mark.parametrize("optimisation", ["-O0", "-O2"])
@pytest.mark.parametrize("scenario", scenarios("misuses.c"))
def test_misuse_is_one_finding_on_its_line(build, scenario, optimisation):
    program = build("misuses.c", optimisation, "-fno-optimize-sibling-calls")
    outcome = checked(mpirun(2, program, scenario))
    assert outcome.kinds == [MISUSES[scenario]], outcome.stderr
    (finding,) = outcome.findings
    assert place(finding["locations"][0]) == at("misuses.c", scenario)
    assert finding["ranks"] == [0, 1]
    fits = scenario == "oversized"
    assert (finding["severity"], outcome.status) == (("warning", 0) if fits else ("error", 66))


@pytest.mark.parametrize("level, flag", [("check", "-O0"), ("check", "-O2"), ("watch", "-O0")])
@pytest.mark.parametrize("scenario", scenarios("legal_buffers.c"))
def test_legal_buffer_is_not_accused(build, scenario, level, flag):
    checked(mpirun(2, build("legal_buffers.c", flag), scenario), "--level", level).assert_clean()


@pytest.mark.parametrize(
    ("name", "arguments", "words"),
    [
        ("misuses.c", ["bytes_as_count"], "of the variable table, which has 40 bytes"),
        ("misuses.c", ["into_the_next_local"], "of the variable counts, which has 8 bytes"),
        ("misuses.c", ["waits_deeper"], "a local variable of announce()"),
        ("early_frees.c", ["middle_of_block"], "with the buffer at byte 311108"),
        ("section_isend.f90", [], "temporary copy of this array section"),
        ("numpy_misuses.py", ["collected"], "Python collected the numpy array"),
        ("numpy_misuses.py", ["freed_by_hand"], "Wait for it before you free it."),
    ],
)
def test_the_cause_is_named(build, name, arguments, words):
    assert words in checked(mpirun(2, build(name), *arguments)).stderr


def test_a_changed_buffer_comes_with_the_command_that_finds_the_write(build):
    command = mpirun(2, build("numpy_misuses.py"), "written")
    first = checked(command)
    assert first.places()["posted"] == at("numpy_misuses.py", "posted")
    options = re.search(r"mpidbg run (.*) -- \.\.\.", first.stderr)[1].split()
    assert checked(command, *options).places()["written"] == at("numpy_misuses.py", "written")


@pytest.mark.parametrize("level", ["check", "watch"])
def test_correct_python_is_not_accused(build, level):
    command = mpirun(2, build("numpy_misuses.py"), "correct")
    checked(command, "--level", level, env={"OPENBLAS_NUM_THREADS": "2"}).assert_clean()


@pytest.mark.parametrize("level", ["check", "watch"])
@pytest.mark.parametrize("allocator", ["libjemalloc.so.2", "libtcmalloc_minimal.so.4", "asan"])
def test_other_allocators(build, allocator, level):
    flags = ["-fsanitize=address"] if allocator == "asan" else [f"{LIBRARIES}/{allocator}"]

    def outcome(name, *arguments):
        command = mpirun(2, build(name, *flags), *arguments)
        return checked(command, "--level", level, env={"ASAN_OPTIONS": "detect_leaks=0"})

    outcome("legal_frees.c", "every_completion").assert_clean()
    outcome("legal_buffers.c", "type_across_objects").assert_clean()
    outcome("ok_in_place_bottom.c").assert_clean()
    assert outcome("early_frees.c", "middle_of_block").kinds == ["buffer-free"]


@pytest.mark.parametrize("options", [(), ("--redzones",)])
@pytest.mark.parametrize("more", [(), ("closed",)])
def test_a_library_that_goes_past_our_allocator(build, options, more):
    library = build("plug_in.c", "-fPIC", "-shared")
    outcome = checked(mpirun(1, build("plug_in.c"), library, *more), *options)
    outcome.assert_clean()
    assert "RTLD_DEEPBIND" in outcome.stderr
